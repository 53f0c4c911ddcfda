"""Say where long work keeps its checkpoints, and how often. This needs no torch, so a run can set it up."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ifonly.errors import IfonlyError
from ifonly.files import locked, write_whole

_SECONDS = 180.0
_CLOCK = "seconds.txt"
_folder: Path | None = None
_started: float | None = None  # when the run would have begun, had it never been stopped
# These checkpoints are of work that has ended since the folder was set, and are not resumed. A reader who
# runs a cell again may have changed something that a checkpoint's name does not cover, and wants to retrain.
finished: set[Path] = set()


def folder() -> Path | None:
    """Return the folder for checkpoints, or None if none are to be kept."""
    return _folder


def keep_checkpoints_in(path: Path | None, started: float | None = None) -> None:
    """With the time at which the work `started`, each checkpoint also notes how long it has taken."""
    global _folder, _started
    _folder, _started = path, started
    finished.clear()


def note_seconds() -> None:
    if _folder and _started is not None:
        write_whole(_folder / _CLOCK, f"{time.time() - _started:.1f}")


def seconds_before(path: Path) -> float:
    """Return how long the work in `path` had taken at its last checkpoint."""
    try:
        return float((path / _CLOCK).read_bytes())
    except (OSError, ValueError):
        return 0.0


@contextmanager
def checkpoints_in(path: Path) -> Iterator[None]:
    before = _folder, _started
    keep_checkpoints_in(path)
    try:
        yield
    finally:
        keep_checkpoints_in(*before)


@contextmanager
def work_beside(target: Path) -> Iterator[Path]:
    """Yield a locked folder for the checkpoints and drafts of `target`. It stays until the block succeeds."""
    # The work lies one level down, so that anything else in a folder of that name is safe.
    work = target.with_name(f"{target.name}.unfinished") / "ifonly-work"
    with locked(work, f"Another ifonly is writing to {target}.", option="name"), checkpoints_in(work):
        yield work
    discard(work)
    with suppress(OSError):
        work.parent.rmdir()


def discard(path: Path) -> None:
    """Delete a checkpoint, or a folder of them.

    Each is emptied first, since what lies in Google Drive's bin still counts against the quota.
    """
    for file in [path] if path.is_file() else [*path.rglob("*.pt"), *path.rglob("*.safetensors")]:
        with suppress(OSError):
            # Weights that a saved model shares by a link must stay whole.
            if file.stat().st_nlink == 1 and not file.is_symlink():
                os.truncate(file, 0)
            file.unlink()
    shutil.rmtree(path, ignore_errors=True)


def interval() -> float:
    """Return the seconds between checkpoints."""
    value = os.environ.get("IFONLY_CHECKPOINT_SECONDS") or _SECONDS
    try:
        return float(value)
    except ValueError:
        raise IfonlyError(f"IFONLY_CHECKPOINT_SECONDS is {value!r}, which is not a number.") from None
