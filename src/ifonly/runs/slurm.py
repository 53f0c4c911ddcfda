"""`ifonly run --slurm`: execute each notebook in a Slurm job. The runner itself stays on the login node."""

import getpass
import math
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import submitit

from ifonly.errors import IfonlyError
from ifonly.runs.assignment import Assignment
from ifonly.runs.notebooks import Parameters
from ifonly.runs.parameters import parse_value, split_setting
from ifonly.runs.profiles import RunSpec
from ifonly.runs.worker import Execution, start_worker

_EXIT_FILE = "exit.txt"
_MOST_JOBS = 10  # for one run. A job that is cancelled or times out is followed by another.
_POLL_SECONDS = 5


def read_options(settings: Sequence[str]) -> dict[str, Any]:
    """Read KEY=VALUE pairs as parameters of submitit's SlurmExecutor, and check them."""
    options = {key: parse_value(text, None) for key, text in map(split_setting, settings)}
    if not isinstance(options.get("time", 0), int):
        raise IfonlyError("In --slurm, time is a whole number of minutes.")
    try:
        submitit.SlurmExecutor(tempfile.gettempdir()).update_parameters(**options)
    except (RuntimeError, ValueError) as error:
        raise IfonlyError(f"--slurm cannot be used: {error}") from None
    return options


class SlurmExecution(Execution):
    """A notebook in a Slurm job. Its files lie among the outputs, which every node must see."""

    def __init__(
        self,
        assignment: Assignment,
        run: RunSpec,
        parameters: Parameters,
        executed: Path,
        options: dict[str, Any],
    ) -> None:
        self._assignment, self._job_count = assignment, 0
        self._options = {"job_name": run.name, "time": max(60, math.ceil(4 * run.minutes))} | options
        super().__init__(assignment, run.notebook.text, parameters, executed, {}, scratch_in=executed.parent)

    def _launch(self, *_: object) -> None:
        (self._scratch / _EXIT_FILE).unlink(missing_ok=True)
        shutil.rmtree(self._scratch / "kernels", ignore_errors=True)  # A cancelled job leaves this behind.
        executor = submitit.SlurmExecutor(self._scratch)
        executor.update_parameters(**self._options)
        try:
            self._job = executor.submit(_work, self._scratch, self._assignment)
        except submitit.core.utils.FailedJobError as error:
            raise IfonlyError(f"Slurm refused the job: {error}") from None
        self._job_count += 1
        self._submitted_in = _current_period()

    def _exit_status(self) -> int | None:
        period = _current_period()
        queue = _list_jobs(period) if period > self._submitted_in else None
        if queue is None or self._job.job_id in queue:
            return None
        path = self._scratch / _EXIT_FILE
        status = int(path.read_text()) if path.is_file() else -1
        if status < 0 and self._job_count < _MOST_JOBS:  # A signal has ended it.
            self._launch()
            return None
        return status

    def error(self) -> str | None:
        if (self._exit_status() or 0) >= 0:
            return super().error()
        last_lines = (self._job.stderr() or "").strip().splitlines()[-1:]
        return " ".join([f"Slurm has ended its job {_MOST_JOBS} times.", *last_lines])

    def _stop(self) -> None:
        if not (self._scratch / _EXIT_FILE).is_file():
            self._job.cancel(check=False)


def _work(scratch: Path, assignment: Assignment) -> None:
    """This runs on the node. The time in the queue does not count as the run's."""
    variables = {"OMP_NUM_THREADS": os.environ.get("SLURM_CPUS_PER_TASK", "1")}
    with tempfile.TemporaryDirectory() as sockets:  # A network file system cannot hold sockets.
        worker = start_worker(scratch, replace(assignment, started=time.time()), variables, Path(sockets))
        status = worker.wait()
    (scratch / _EXIT_FILE).write_text(str(status))


def _current_period() -> int:
    return int(time.monotonic() / _POLL_SECONDS)


@lru_cache(maxsize=1)
def _list_jobs(period: int) -> list[str] | None:
    """List the user's jobs once in each `period`. Return None if Slurm does not answer.

    submitit would ask sacct, which fails on a cluster without accounting.
    """
    command = ["squeue", "--noheader", "--all", "--format=%i", f"--user={getpass.getuser()}"]
    listing = subprocess.run(command, capture_output=True, text=True)
    return None if listing.returncode else listing.stdout.split()
