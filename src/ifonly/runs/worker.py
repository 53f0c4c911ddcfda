"""Execute a notebook with papermill, in a process of its own that ends when the runner does."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ifonly import errors
from ifonly.progress import STATUS_VARIABLE
from ifonly.runs.assignment import Assignment
from ifonly.runs.notebooks import Parameters

_JOB_FILE, _ERROR_FILE, _STATUS_FILE, _LOG_FILE = "job.json", "error.txt", "status.json", "log.txt"
_COPY = "notebook.ipynb"
_LONGEST_SOCKET_PATH = 100  # bytes, which leaves room for its number on macOS and Linux
# What `progress.track` last wrote: step, done, total, seconds and note. None between steps.
Status = dict[str, Any] | None
# jsonschema and papermill would spend seconds of every run on importing these. The kernel still has them.
_UNUSED_EXTRAS = ("rfc3987_syntax", "pyarrow")
# At its default of collecting garbage every 700 objects, Python takes seconds longer to import torch.
# As in Jupyter, a notebook can import the modules that lie beside it.
_START_KERNEL = (
    "import gc, sys; gc.set_threshold(20_000); sys.path.append({notebook_folder!r}); "
    "from ifonly.runs.user_code import start_tracking; start_tracking(); "
    "from ipykernel.kernelapp import launch_new_instance; launch_new_instance()"
)


def _kill_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()


class Execution:
    """A running notebook. It runs `text` at once, and saves the result as `executed`. It must be closed."""

    def __init__(
        self,
        assignment: Assignment,
        text: str,
        parameters: Parameters,
        executed: Path,
        variables: dict[str, str],
        scratch_in: Path | None = None,
    ) -> None:
        executed.parent.mkdir(parents=True, exist_ok=True)
        self._scratch = scratch = Path(tempfile.mkdtemp(prefix="ifonly-", dir=scratch_in))
        job = {"notebook": assignment.notebook, "executed": str(executed), "parameters": parameters}
        (scratch / _COPY).write_text(text, encoding="utf-8")
        (scratch / _JOB_FILE).write_text(json.dumps(job))
        self._launch(assignment, variables)

    def has_ended(self) -> bool:
        return self._exit_status() is not None

    def status(self) -> Status:
        try:
            return json.loads((self._scratch / _STATUS_FILE).read_bytes())
        except OSError:
            return None

    def error(self) -> str | None:
        """Say why the notebook failed, or return None if it did not. It must have ended."""
        if (status := self._exit_status()) == 0:
            return None
        if (path := self._scratch / _ERROR_FILE).is_file() and path.stat().st_size:
            return path.read_text(encoding="utf-8")
        last_lines = (self._scratch / _LOG_FILE).read_text(errors="replace").strip().splitlines()[-1:]
        return " ".join([f"papermill ended with status {status}.", *last_lines])

    def close(self) -> None:
        """After an interruption too, this leaves no kernel training in the background."""
        self._stop()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _launch(self, assignment: Assignment, variables: dict[str, str]) -> None:
        self._worker = start_worker(self._scratch, assignment, variables, sockets=self._scratch)

    def _exit_status(self) -> int | None:
        return self._worker.poll()

    def _stop(self) -> None:
        if not self.has_ended():
            _kill_children(self._worker.pid)
            self._worker.kill()
            self._worker.wait()


def start_worker(
    scratch: Path, assignment: Assignment, variables: dict[str, str], sockets: Path
) -> subprocess.Popen[bytes]:
    """Start `main` in a process that ends when this one does."""
    environment = os.environ | variables | assignment.as_environment()
    environment[STATUS_VARIABLE] = str(scratch / _STATUS_FILE)
    # Plots must land in the notebook, whatever backend the caller's shell asks for.
    environment.pop("MPLBACKEND", None)
    # -P keeps the working directory off the path, where a folder could shadow a package.
    command = [sys.executable, "-P", "-m", "ifonly.runs.worker", str(scratch), str(sockets), str(os.getpid())]
    with (scratch / _LOG_FILE).open("wb") as log:
        return subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def main(scratch: Path, socket_folder: Path, runner: int) -> int:
    for name in _UNUSED_EXTRAS:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    import papermill
    from nbclient.exceptions import DeadKernelError
    from traitlets.config import Config

    job = json.loads((scratch / _JOB_FILE).read_bytes())
    threading.Thread(target=_end_with_runner, args=(runner, socket_folder), daemon=True).start()
    _use_this_python_as_kernel(scratch, Path(job["notebook"]).parent)
    # papermill takes its paths for format strings.
    source, target = (
        path.replace("{", "{{").replace("}", "}}") for path in (str(scratch / _COPY), job["executed"])
    )
    # Runs that start together can pick the same free port. Sockets in the run's own folder cannot clash.
    sockets = {"transport": "ipc", "ip": str(socket_folder / "kernel")}
    can_use_sockets = os.name == "posix" and len(os.fsencode(sockets["ip"])) <= _LONGEST_SOCKET_PATH
    config = Config(KernelManager=sockets if can_use_sockets else {})
    try:
        papermill.execute_notebook(
            source, target, job["parameters"], kernel_name="python3", progress_bar=False, config=config
        )
    except papermill.PapermillExecutionError as error:
        cause = _explain_cell_error(error.ename, error.evalue)
    except DeadKernelError:
        cause = f"The kernel died, most likely for lack of memory. {errors.NO_MEMORY}"
    except OSError as error:  # papermill saves the notebook after every cell
        cause = errors.explained(error) or ""
    else:
        return 0
    (scratch / _ERROR_FILE).write_text(cause, encoding="utf-8")
    return 1


def _explain_cell_error(kind: str, message: str) -> str:
    if isinstance(getattr(errors, kind, None), type):  # One of ifonly's errors, whose message is complete.
        return message
    advice = errors.remedy(f"{kind}: {message}")
    return f"{advice} The cause: {message or kind}" if advice else f"{kind}: {message}"


def _end_with_runner(runner: int, to_delete: Path) -> None:
    """A runner that gets SIGKILL cannot stop its kernel, which would go on training in the background."""
    wait_for_end_of(runner)
    _kill_children(os.getpid())
    shutil.rmtree(to_delete, ignore_errors=True)
    os._exit(1)


def wait_for_end_of(pid: int) -> None:
    """The process need not be our parent: on Windows, the parent is a virtual environment's launcher."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)


def _use_this_python_as_kernel(scratch: Path, notebook_folder: Path) -> None:
    """The user's own `python3` kernel may belong to another environment, so put ours first."""
    start = _START_KERNEL.format(notebook_folder=str(notebook_folder))
    spec = {"argv": [sys.executable, "-P", "-c", start, "-f", "{connection_file}"]}
    folder = scratch / "kernels" / "python3"
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec | {"display_name": "Python 3", "language": "python"}))
    os.environ["JUPYTER_PATH"] = str(scratch)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
