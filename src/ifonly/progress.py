"""Report a long step's progress: in a bar or the runner's status file, and for a training in history.csv."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from ifonly.files import write_whole

STATUS_VARIABLE = "IFONLY_STATUS_FILE"
Item = TypeVar("Item")
_STEP_FIELDS = ("step", "epoch", "loss", "score", "kept")


@dataclass
class TrainingLog:
    """The steps of a run's trainings so far, and where they are written."""

    path: Path
    events: Path  # TensorBoard's folder
    trainings: list[list[dict[str, Any]]] = field(default_factory=list)

    def as_csv(self) -> str:
        lines = [_as_line(number, step) for number, steps in enumerate(self.trainings, 1) for step in steps]
        return ",".join(["training", *_STEP_FIELDS]) + "\n" + "".join(lines)

    def append_last_step(self) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(_as_line(len(self.trainings), self.trainings[-1][-1]))


def _as_line(training: int, step: dict[str, Any]) -> str:
    return ",".join([str(training), *(str(step[name]) for name in _STEP_FIELDS)]).replace("nan", "") + "\n"


training_log: TrainingLog | None = None  # None outside a run


def track(
    items: Iterable[Item], step: str | None, total: int, note: Callable[[], str] = str
) -> Iterator[Item]:
    """Yield `items`, showing how many of `total` are done, and `note()`. If `step` is None, show nothing."""
    if step is None:
        yield from items
    elif status_file := os.environ.get(STATUS_VARIABLE):
        # A bar here would flood the saved notebook.
        yield from _report_to(Path(status_file), items, step, total, note)
    else:
        for item in (bar := tqdm(items, desc=step, total=total, file=sys.stdout, mininterval=1, delay=1)):
            yield item
            bar.set_postfix_str(note(), refresh=False)


def _report_to(
    status_file: Path, items: Iterable[Item], step: str, total: int, note: Callable[[], str]
) -> Iterator[Item]:
    started, reported = time.monotonic(), 0.0
    try:
        for done, item in enumerate(items):
            now = time.monotonic()
            if now - reported > 0.5:
                status = {
                    "step": step,
                    "done": done,
                    "total": total,
                    "seconds": now - started,
                    "note": note(),
                }
                write_whole(status_file, json.dumps(status))
                reported = now
            yield item
    finally:
        status_file.unlink(missing_ok=True)
