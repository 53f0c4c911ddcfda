"""Cross-validate a run of `smoke` on a real Slurm, cancel one job on the way, and compare with a local run.

    python benchmarks/slurm.py [--only minilm]

It starts a Slurm of its own on the loopback address, and stops it at the end. It must run as root,
and needs Debian's packages slurmctld, slurmd, slurm-client and munge.
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

CONFIGURATION = """ClusterName=ifonly
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=test Nodes={host} Default=YES
"""


def ask(*command: str) -> list[str]:
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def wait_until(condition: Callable[[], object], what: str, seconds: int = 600) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Failed: {what} did not happen within {seconds} seconds.")
        time.sleep(0.2)


@contextmanager
def local_slurm(folder: Path) -> Iterator[None]:
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
    (folder / "munge.key").touch(mode=0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    files = [
        f"--{name}={folder}/munge.{name.split('-')[0]}"
        for name in ("socket", "key-file", "pid-file", "seed-file")
    ]
    with ExitStack() as at_end:
        for command in (["munged", "--foreground", "--force", *files], ["slurmctld", "-D"], ["slurmd", "-D"]):
            daemon = at_end.enter_context(
                subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            )
            at_end.callback(daemon.terminate)
            wait_until((folder / "munge.socket").exists, "munge's start", 30)
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%t") == ["idle"], "Slurm's start", 60)
        yield


def read_predictions(out: Path) -> dict[Path, bytes]:
    return {path.relative_to(out): path.read_bytes() for path in out.glob("smoke/runs/*/*.csv")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="minilm", help="a run of smoke that trains with training.train")
    name = parser.parse_args().only
    os.environ |= {"IFONLY_CHECKPOINT_SECONDS": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "ifonly", "run", "smoke", "--only", name, "--folds", "--out"]
    with tempfile.TemporaryDirectory() as scratch, local_slurm(Path(scratch)):
        on_slurm, local = Path(scratch, "on-slurm"), Path(scratch, "local")
        with_slurm = [*command, str(on_slurm), "--slurm", "partition=test"]
        with subprocess.Popen(with_slurm) as runner:
            wait_until(lambda: ask("squeue", "--noheader", "--states=running"), "a job's start")
            runner.terminate()
        wait_until(lambda: not ask("squeue", "--noheader"), "the end of an interrupted command's jobs", 60)

        with subprocess.Popen(with_slurm) as runner:
            fold = f"{name}+fold=2"
            wait_until(lambda: any(on_slurm.glob(f"smoke/unfinished/{fold}.*/[!.]*.pt")), "a checkpoint")
            subprocess.run(["scancel", f"--name={fold}"], check=True)
        if runner.returncode or not (on_slurm / f"smoke/runs/{name}+cv").is_dir():
            sys.exit(f"Failed: there is no {name}+cv.")
        if (
            "Going on from a checkpoint, after"
            not in (on_slurm / f"smoke/runs/{fold}/notebook.ipynb").read_text()
        ):
            sys.exit(f"Failed: {fold} did not resume from its checkpoint.")
        subprocess.run([*command, str(local)], check=True)
        if read_predictions(on_slurm) != read_predictions(local):
            sys.exit("Failed: the predictions differ from those of the local run.")
    print("Passed: interrupting cancelled the jobs, a cancelled job resumed, and the predictions agree.")


if __name__ == "__main__":
    main()
