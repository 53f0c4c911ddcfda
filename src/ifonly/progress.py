"""Show the progress of a long step: as a bar in Jupyter, or else in a status file for the runner's bar."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from ifonly.files import write_whole

STATUS_VARIABLE = "IFONLY_STATUS_FILE"
Item = TypeVar("Item")


def track(items: Iterable[Item], step: str | None, total: int) -> Iterator[Item]:
    """Yield `items`, showing how many of `total` are done. If `step` is None, show nothing."""
    if step is None:
        yield from items
    elif status_file := os.environ.get(STATUS_VARIABLE):
        # A bar here would flood the saved notebook.
        yield from _report_to(Path(status_file), items, step, total)
    else:
        yield from tqdm(items, desc=step, total=total, file=sys.stdout, mininterval=1, delay=1)


def _report_to(status_file: Path, items: Iterable[Item], step: str, total: int) -> Iterator[Item]:
    started, reported = time.monotonic(), 0.0
    try:
        for done, item in enumerate(items):
            now = time.monotonic()
            if now - reported > 0.5:
                status = {"step": step, "done": done, "total": total, "seconds": now - started}
                write_whole(status_file, json.dumps(status))
                reported = now
            yield item
    finally:
        status_file.unlink(missing_ok=True)
