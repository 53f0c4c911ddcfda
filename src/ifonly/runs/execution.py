"""A notebook running in a worker process."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ifonly.progress import STATUS_VARIABLE
from ifonly.runs.assignment import Assignment
from ifonly.runs.notebooks import Parameters

JOB_FILE, ERROR_FILE = "job.json", "error.txt"
_STATUS_FILE, _LOG_FILE = "status.json", "log.txt"
# What `progress.track` last wrote: step, done, total and seconds. None between steps.
Status = dict[str, Any] | None


def kill_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()


class Execution:
    """This starts at once, and saves the notebook with its outputs as `executed`. It must be closed."""

    def __init__(
        self, assignment: Assignment, parameters: Parameters, executed: Path, gpu: str | None
    ) -> None:
        executed.parent.mkdir(parents=True, exist_ok=True)
        self._scratch = scratch = Path(tempfile.mkdtemp(prefix="ifonly-"))
        job = {"notebook": assignment.notebook, "executed": str(executed), "parameters": parameters}
        (scratch / JOB_FILE).write_text(json.dumps(job | {"runner": os.getpid()}))
        environment = (
            os.environ | assignment.as_environment() | {STATUS_VARIABLE: str(scratch / _STATUS_FILE)}
        )
        if gpu is not None:
            environment["CUDA_VISIBLE_DEVICES"] = gpu
        # Plots must land in the notebook, whatever backend the caller's shell asks for.
        environment.pop("MPLBACKEND", None)
        # -P keeps the working directory off the path, where a folder could shadow a package.
        command = [sys.executable, "-P", "-m", "ifonly.runs.worker", str(scratch)]
        with (scratch / _LOG_FILE).open("wb") as log:
            self._worker = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def has_ended(self) -> bool:
        return self._worker.poll() is not None

    def status(self) -> Status:
        try:
            return json.loads((self._scratch / _STATUS_FILE).read_bytes())
        except FileNotFoundError:
            return None

    def error(self) -> str | None:
        """Say why the notebook failed, or return None if it did not. It must have ended."""
        if self._worker.returncode == 0:
            return None
        if (path := self._scratch / ERROR_FILE).is_file() and path.stat().st_size:
            return path.read_text(encoding="utf-8")
        last_lines = (self._scratch / _LOG_FILE).read_text(errors="replace").strip().splitlines()[-1:]
        return " ".join([f"papermill ended with status {self._worker.returncode}.", *last_lines])

    def close(self) -> None:
        """After an interruption too, this leaves no kernel training in the background."""
        if not self.has_ended():
            kill_children(self._worker.pid)
            self._worker.kill()
            self._worker.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)
