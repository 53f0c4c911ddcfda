"""Kill `smoke` at random moments, and check that it ends with the zips of an undisturbed run.

python benchmarks/kill_smoke.py
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

RUN_ALL = Path(__file__).resolve().parents[1] / "run_all.sh"
SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)


def start(out: Path) -> subprocess.Popen[bytes]:
    # Smoke's trainings last seconds, so at the usual interval none would leave a checkpoint.
    environment = os.environ | {"IFONLY_CHECKPOINT_SECONDS": "3"}
    return subprocess.Popen([RUN_ALL, "smoke", "--out", out], env=environment, stdout=subprocess.DEVNULL)


def finish(out: Path) -> None:
    if start(out).wait() != 0:
        sys.exit(f"smoke failed. To see why: ./run_all.sh smoke --out {out}")


def list_surviving_children(runner: subprocess.Popen[bytes], number: signal.Signals) -> list[psutil.Process]:
    """Signal the runner alone, and return those of its children that are alive ten seconds later."""
    children = psutil.Process(runner.pid).children(recursive=True)
    runner.send_signal(number)
    runner.wait()
    deadline = time.monotonic() + 10
    while (children := list(filter(is_alive, children))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return children


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def results(out: Path) -> dict[Path, bytes]:
    """Read every run's zip and predictions, and both submissions."""
    patterns = ("submissions/*.zip", "runs/*/*.zip", "runs/*/*.csv")
    return {
        path.relative_to(out): path.read_bytes() for glob in patterns for path in out.glob(f"smoke/{glob}")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as folder:
        undisturbed, disturbed = Path(folder) / "undisturbed", Path(folder) / "disturbed"
        started = time.monotonic()
        finish(undisturbed)
        seconds = time.monotonic() - started
        print(f"Undisturbed: {seconds:.0f} s", flush=True)
        for kill in range(1, options.kills + 1):
            # Together the waits come to about one run, so the kills are spread over all of it.
            wait, number = rng.uniform(0.3, 1.7) * seconds / options.kills, rng.choice(SIGNALS)
            runner = start(disturbed)
            with suppress(subprocess.TimeoutExpired):
                sys.exit(
                    f"smoke ended with status {runner.wait(wait)} before kill {kill}. Try another --seed."
                )
            if alive := list_surviving_children(runner, number):
                sys.exit(f"After {number.name}, these are still running: {alive}")
            done = len(list(disturbed.glob("smoke/runs/[!.]*")))
            saved = len(list(disturbed.rglob("*.checkpoints/*.pt")))
            print(
                f"{kill}: {number.name} after {wait:.0f} s, with {done} runs and {saved} checkpoints",
                flush=True,
            )
        finish(disturbed)
        expected, found = results(undisturbed), results(disturbed)
        if differing := [str(path) for path in expected | found if expected.get(path) != found.get(path)]:
            sys.exit(f"These differ: {', '.join(differing)}")
        if leftovers := [*disturbed.rglob("*.partial"), *disturbed.rglob("*unfinished")]:
            sys.exit(f"Left behind: {leftovers}")
        print(f"All {len(expected)} zips and prediction files are the same, and nothing is left behind.")


if __name__ == "__main__":
    main()
