"""Decide where long work keeps its checkpoints, and how often it saves them. This needs no torch."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ifonly.errors import IfonlyError
from ifonly.files import digest, locked, write_whole

_DEFAULT_INTERVAL = 180.0
_SECONDS_FILE = "seconds.txt"
_folder: Path | None = None
_started: float | None = None  # when the run would have begun, had it never been stopped
# Checkpoints of work that has finished since the folder was set. They are not resumed: a user who runs a
# cell again wants to retrain, and may have changed something that a checkpoint's name does not cover.
finished: set[Path] = set()


@dataclass
class KeptWeights:
    """What a run's trainings have learnt, in their order. `training.train` adds to it, or loads from it."""

    most_bytes: float
    to_load: list[Path] = field(default_factory=list)
    saved: list[bytes] = field(default_factory=list)  # An item is empty if its weights were too large.
    has_loaded: bool = False
    must_load: bool = False  # The notebook has left out held-out rows that a training would need.


kept_weights: KeptWeights | None = None  # None outside a run
shared_folder: Path | None = None  # where the runs of one command share their frozen layers' output


def folder() -> Path | None:
    """Return the folder for checkpoints, or None if none are to be kept."""
    return _folder and _storage(_folder)


def _storage(path: Path) -> Path:
    """Return where the checkpoints of `path` are stored: in `path` itself, except on Kaggle.

    Kaggle's working folder holds 20 GB, and a large model's checkpoints take 12 GB for each GPU.
    """
    if "KAGGLE_KERNEL_RUN_TYPE" not in os.environ:
        return path
    return Path(tempfile.gettempdir(), "ifonly-checkpoints", digest(str(path.resolve())))


def keep_checkpoints_in(path: Path | None, started: float | None = None) -> None:
    """Set the folder. Given when the work `started`, each checkpoint also records how long it has taken."""
    global _folder, _started
    _folder, _started = path, started
    finished.clear()


def record_seconds() -> None:
    if _folder and _started is not None:
        write_whole(_storage(_folder) / _SECONDS_FILE, f"{time.time() - _started:.1f}")


def seconds_before(path: Path) -> float:
    """Return how long the work in `path` had taken at its last checkpoint."""
    try:
        return float((_storage(path) / _SECONDS_FILE).read_bytes())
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
    # It is a subfolder, so that a user's own files in a folder of that name are never deleted.
    work = target.with_name(f"{target.name}.unfinished") / "ifonly-work"
    with locked(work, f"Another ifonly is writing to {target}.", option="name"), checkpoints_in(work):
        yield work
    discard(work)
    with suppress(OSError):
        work.parent.rmdir()


def discard(path: Path) -> None:
    """Delete a checkpoint, or a folder of them.

    Each is emptied first, because a file in Google Drive's bin still counts against the quota.
    """
    for place in {path, _storage(path)}:
        for file in [place] if place.is_file() else [*place.rglob("*.pt"), *place.rglob("*.safetensors")]:
            with suppress(OSError):
                # Weights that a saved model shares by a link must not be emptied.
                if file.stat().st_nlink == 1 and not file.is_symlink():
                    os.truncate(file, 0)
                file.unlink()
        shutil.rmtree(place, ignore_errors=True)


def interval() -> float:
    """Return the seconds between checkpoints."""
    value = os.environ.get("IFONLY_CHECKPOINT_SECONDS") or _DEFAULT_INTERVAL
    try:
        return float(value)
    except ValueError:
        raise IfonlyError(f"IFONLY_CHECKPOINT_SECONDS is {value!r}, which is not a number.") from None
