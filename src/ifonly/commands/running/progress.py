"""Show which run is going, how far it is, and how long is left."""

import os
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from ifonly.runs.profiles import RunSpec
from ifonly.runs.runner import Outcome
from ifonly.runs.worker import Status

# A log file or a notebook gets a line this often instead of a bar.
_SECONDS_BETWEEN_LINES = 60


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 72 * 3600 else f"{seconds / 86400:.0f} days"


def _can_redraw(console: Console) -> bool:
    """Say whether bars can be redrawn in place. A notebook's cell takes colours, but keeps every line."""
    return console.is_terminal and console.file.isatty() and "JPY_PARENT_PID" not in os.environ


class LiveProgress:
    def __init__(
        self, console: Console, runs: list[RunSpec], pending: list[RunSpec], parallel_runs: int = 1
    ) -> None:
        self._console, self._parallel_runs = console, parallel_runs
        self._labels = {
            run.name: f"[{number}/{len(runs)}] {run.name}" for number, run in enumerate(runs, start=1)
        }
        self._estimates = {run.name: run.minutes * 60 for run in pending}
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            TextColumn("{task.fields[left]}", markup=False),
        )
        self._has_bars, self._has_estimates = _can_redraw(console), bool(pending)
        self._bars = Progress(*columns, console=console, transient=True, disable=not self._has_bars)
        self._overall = self._bars.add_task("all runs", total=None, left="", visible=self._has_estimates)
        self._running: dict[str, tuple[TaskID, float]] = {}  # each run's bar, and when it began
        self._began = self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_bars:
            self._bars.stop()

    def say(self, notice: str) -> None:
        self._console.print(notice, style="yellow")

    def start(self, run: RunSpec) -> None:
        self._last_line = time.monotonic()
        self._running[run.name] = (
            self._bars.add_task(self._labels[run.name], total=1, left=""),
            self._last_line,
        )
        if not self._has_bars:
            self._console.print(f"{self._labels[run.name]}: running {run.notebook.name}")

    def update(self, statuses: dict[str, Status]) -> None:
        now, lines = time.monotonic(), []
        left_by_run = dict(self._estimates)
        for name, status in statuses.items():
            (bar, began), text, share, step_left = self._running[name], "", 0.0, 0.0
            if status and status["done"]:
                share = status["done"] / status["total"]
                step_left = status["seconds"] * (1 - share) / share
                text = f"{status['step']} {share:.0%}, {duration(step_left)} left"
                text += f"; {status['note']}" if status["note"] else ""
                lines.append(f"    {name}: {text}")
            self._bars.update(bar, completed=share, left=text or f"running for {duration(now - began)}")
            # Use the profile's estimate, unless the step's speed so far says that this run will take longer.
            left_by_run[name] = max(step_left, self._estimates.get(name, 0) - (now - began), 1)
        # The jobs share the runs, but one run is never split between them.
        left = max([sum(left_by_run.values()) / self._parallel_runs, *left_by_run.values()])
        elapsed = now - self._began
        self._bars.update(
            self._overall, completed=elapsed, total=elapsed + left, left=f"about {duration(left)} left"
        )
        if lines and not self._has_bars and now - self._last_line > _SECONDS_BETWEEN_LINES:
            overall = f"; about {duration(left)} left in all" if self._has_estimates else ""
            self._console.print("\n".join(lines) + overall)
            self._last_line = now

    def finish(self, outcome: Outcome) -> None:
        run, folder, error = outcome.run, outcome.folder, outcome.error
        self._estimates.pop(run.name, None)
        line = f"{self._labels[run.name]}: {outcome.result}"
        if run.name in self._running:
            bar, began = self._running.pop(run.name)
            self._bars.remove_task(bar)
            line += f" in {duration(time.monotonic() - began)}"
        if folder and folder.record.dev_scores:
            records = [part.record for part in folder.per_subtask()]
            scores = [f"{100 * one.dev_scores['f1']:.1f} in subtask {one.subtask}" for one in records]
            line += f", dev F1 {' and '.join(scores)}"
        self._console.print(f"{line}. {error}" if error else line, style="red" if error else None)
