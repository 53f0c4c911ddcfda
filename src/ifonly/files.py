"""Write files and folders atomically, and read versioned records.

Each is written as a draft, under a temporary name beside its target, and then renamed.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ifonly.errors import DamagedError, IfonlyError

# The name of the input that is being read, so that a warning can say which one it is about.
being_read: ContextVar[str | None] = ContextVar("being_read", default=None)

_LOCK_WAIT = 3  # Seconds to wait for a lock, which is enough for a stopped command to exit.
_DRAFTS = f".{'[0-9a-f]' * 12}.partial"  # Only ifonly's own drafts match this pattern.


def digest(content: Any) -> str:
    """Compute a short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def write_whole(path: Path, content: bytes | str) -> None:
    """Write a file atomically, so that no reader sees a part of it."""
    with staged_file(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_beside(target)
    try:
        if target.is_file():
            draft.touch(mode=0o600)  # The file that it will replace may be private.
        yield draft
        replace_file(draft, target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(target)  # This is the name that the user knows.
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def replace_file(draft: Path, target: Path) -> None:
    """Move `draft` to `target`. It takes over the permissions, group and owner of a file that is there."""
    if target.is_file():
        earlier = target.stat()
        # Only root can give a file away, and some file systems have no permissions at all.
        for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)) if hasattr(os, "chown") else ():
            with suppress(OSError):
                os.chown(draft, owner, group)
        with suppress(OSError):
            shutil.copymode(target, draft)
    draft.replace(target)


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `target` only if the block succeeds."""
    draft = _draft_beside(target)
    draft.mkdir(parents=True)
    try:
        yield draft
        # It is named after the target, so that `sweep` can restore it after a kill between the renames.
        previous = target.with_name(f".{target.name}.previous")
        shutil.rmtree(previous, ignore_errors=True)
        if target.exists():
            target.rename(previous)
        draft.rename(target)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked(folder: Path, refusal: str, option: str = "--out") -> Iterator[None]:
    """Lock `folder` and `sweep` it. If another command has the lock, raise an error with `refusal`."""
    from filelock import FileLock, Timeout  # It is slow to import.

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=_LOCK_WAIT)
    except Timeout:
        raise IfonlyError(f"{refusal} Wait, or use another {option}.") from None
    try:
        sweep(folder)
        yield
    finally:
        lock.release()


def sweep(folder: Path, is_recursive: bool = True) -> None:
    """Remove the drafts that a killed command left in `folder`, and undo its unfinished replacements."""
    find = folder.rglob if is_recursive else folder.glob
    for path in sorted(find(".*.previous/")):
        target = path.with_name(path.name[1:].removesuffix(".previous"))
        if path.exists() and not target.exists():
            path.rename(target)
        shutil.rmtree(path, ignore_errors=True)
    for path in sorted(find(_DRAFTS)):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def link_or_copy(source: str, target: str) -> None:
    """Make a hard link if possible, to save space. That is safe, since no file is rewritten in place."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def new_file_mode() -> int:
    """Return the permissions that the umask gives a new file."""
    umask = os.umask(0o077)  # It can only be read by setting it.
    os.umask(umask)
    return 0o666 & ~umask


def apply_umask_to_weights(folder: Path) -> None:
    """Give the weights in `folder` a new file's permissions. safetensors lets only their owner read them."""
    for path in folder.rglob("*.safetensors"):
        with suppress(OSError):  # Some file systems have no permissions.
            path.chmod(new_file_mode())


def write_record(path: Path, version: int, record: dict[str, Any]) -> None:
    """Write `record` as JSON, marked with the `version` of its format."""
    write_whole(path, json.dumps({"format_version": version, **record}, indent=2) + "\n")


def read_record(path: Path, version: int) -> dict[str, Any]:
    """Read what `write_record` wrote, refusing a format newer than `version`."""
    try:
        record = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise IfonlyError(f"{path.parent} has no {path.name}.") from None
    except ValueError as error:
        raise DamagedError(f"{path} is damaged: {error}") from None
    found = record.pop("format_version", None) if isinstance(record, dict) else None
    if not isinstance(found, int):
        raise DamagedError(f"{path} has no format_version, so ifonly did not write it.")
    if found > version:
        raise IfonlyError(f"{path} is in format {found}; this ifonly reads up to {version}. Upgrade ifonly.")
    return record


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
