"""Show which run is going, how far it is, and how long is left."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ifonly.runs.execution import Status
from ifonly.runs.folders import RunFolder
from ifonly.runs.profiles import RunSpec

# A log file gets a line this often instead of a bar.
_SECONDS_BETWEEN_LINES = 60


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


class LiveProgress:
    def __init__(self, console: Console, count: int, pending: list[RunSpec]) -> None:
        self._console, self._count = console, count
        self._estimates = {run.name: run.minutes * 60 for run in pending}
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(24),
            TextColumn("{task.fields[left]}"),
        )
        self._bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._overall = self._bars.add_task("all runs", total=None, left="")
        self._step = self._bars.add_task("", total=None, left="")
        self._began = self._run_began = self._last_line = time.monotonic()
        self._running = ""

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bars.stop()

    def start(self, run: RunSpec, number: int) -> None:
        self._running, self._run_began, self._last_line = run.name, time.monotonic(), time.monotonic()
        self._bars.update(self._overall, description=f"run {number} of {self._count}: {run.name}")
        if not self._console.is_terminal:
            self._console.print(f"[{number}/{self._count}] {run.name}: running {run.notebook.name}")

    def update(self, status: Status) -> None:
        now = time.monotonic()
        step, share, step_left = "running the notebook", None, 0.0
        if status and status["done"]:
            step, share = status["step"], status["done"] / status["total"]
            step_left = status["seconds"] * (1 - share) / share
        # The profile's estimates, unless the step's own pace says that this run will take longer.
        later = sum(seconds for name, seconds in self._estimates.items() if name != self._running)
        left = later + max(step_left, self._estimates.get(self._running, 0) - (now - self._run_began), 1)
        step_text = "" if share is None else f"{share:.0%}, {duration(step_left)} left"
        elapsed = now - self._began
        self._bars.update(
            self._overall, completed=elapsed, total=elapsed + left, left=f"about {duration(left)} left in all"
        )
        self._bars.update(self._step, description=f"  {step}", completed=share or 0, total=1, left=step_text)
        if not self._console.is_terminal and share and now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._console.print(f"    {step}: {step_text}; about {duration(left)} left in all")
            self._last_line = now

    def finish(self, run: RunSpec, number: int, state: str, folder: RunFolder | None, error: str) -> None:
        self._estimates.pop(run.name, None)
        line = f"[{number}/{self._count}] {run.name}: {state}"
        if run.name == self._running:
            line += f" in {duration(time.monotonic() - self._run_began)}"
        if folder and folder.record.dev_scores:
            line += f", dev F1 {100 * folder.record.dev_scores['f1']:.1f}"
        self._console.print(f"{line}. {error}" if error else line, style="red" if error else None)
