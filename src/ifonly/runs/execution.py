"""Start a notebook in a worker process, watch it, and clean up after it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ifonly.progress import STATUS_VARIABLE
from ifonly.runs.assignment import Assignment
from ifonly.runs.notebooks import Parameters

JOB_FILE, ERROR_FILE = "job.json", "error.txt"
# What `progress.track` last wrote: step, done, total and seconds. None between steps.
Status = dict[str, Any] | None


def execute(
    assignment: Assignment, parameters: Parameters, executed: Path, on_status: Callable[[Status], None]
) -> str | None:
    """Run the notebook, saving it with its outputs as `executed`. Returns its error, or None."""
    executed.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="ifonly-") as name:
        scratch = Path(name)
        status_file, log_file = scratch / "status.json", scratch / "log.txt"
        job = {"notebook": assignment.notebook, "executed": str(executed), "parameters": parameters}
        (scratch / JOB_FILE).write_text(json.dumps(job))
        environment = os.environ | assignment.as_environment() | {STATUS_VARIABLE: str(status_file)}
        # Plots must land in the notebook, whatever backend the caller's shell asks for.
        environment.pop("MPLBACKEND", None)
        with log_file.open("wb") as log:
            # -P keeps the working directory off the path, where a folder could shadow a package.
            command = [sys.executable, "-P", "-m", "ifonly.runs.worker", name]
            worker = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            while not _has_ended(worker):
                on_status(_read_status(status_file))
        finally:
            _kill_with_kernel(worker)
        if worker.returncode == 0:
            return None
        if (scratch / ERROR_FILE).is_file():
            return (scratch / ERROR_FILE).read_text(encoding="utf-8")
        last_lines = log_file.read_text(errors="replace").strip().splitlines()[-1:]
        return " ".join([f"papermill ended with status {worker.returncode}.", *last_lines])


def _has_ended(worker: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        worker.wait(timeout=0.5)
    return worker.returncode is not None


def _read_status(status_file: Path) -> Status:
    try:
        return json.loads(status_file.read_bytes())
    except FileNotFoundError:
        return None


def _kill_with_kernel(worker: subprocess.Popen[bytes]) -> None:
    """After an interruption, leave no kernel training in the background."""
    if worker.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(worker.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        worker.kill()
        worker.wait()
