"""Say where long work keeps its checkpoints, and how often. This needs no torch, so a run can set it up."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ifonly.errors import IfonlyError
from ifonly.files import locked

_SECONDS = 180.0
_folder: Path | None = None
# These checkpoints are of work that has ended since the folder was set, and are not resumed. A reader who
# runs a cell again may have changed something that a checkpoint's name does not cover, and wants to retrain.
finished: set[Path] = set()


def folder() -> Path | None:
    """Return the folder for checkpoints, or None if none are to be kept."""
    return _folder


def keep_checkpoints_in(path: Path | None) -> None:
    global _folder
    _folder = path
    finished.clear()


@contextmanager
def checkpoints_in(path: Path) -> Iterator[None]:
    before = folder()
    keep_checkpoints_in(path)
    try:
        yield
    finally:
        keep_checkpoints_in(before)


@contextmanager
def work_beside(target: Path) -> Iterator[Path]:
    """Yield a locked folder for the checkpoints and drafts of `target`. It stays until the block succeeds."""
    work = target.with_name(f"{target.name}.unfinished")
    with locked(work, f"Another ifonly is writing to {target}."), checkpoints_in(work):
        yield work
    discard(work)


def discard(path: Path) -> None:
    """Delete a checkpoint, or a folder of them.

    Each is emptied first, since what lies in Google Drive's bin still counts against the quota.
    """
    for file in [path] if path.is_file() else list(path.rglob("*.safetensors")):
        with suppress(OSError):
            if file.stat().st_nlink == 1:  # weights that a saved model shares by a hard link must stay whole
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
