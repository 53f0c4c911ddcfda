"""Write files and folders so that they are whole or absent, and read versioned records."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ifonly.errors import DamagedError, IfonlyError

_LOCK_WAIT = 3  # seconds: a writer that was just stopped is gone by then
_DRAFT_NAME = re.compile("[0-9a-f]{12}")


def digest(content: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def write_whole(path: Path, content: bytes | str) -> None:
    with staged_file(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = _hidden_sibling(target, "partial")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(target)  # the name that the user knows
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `target` only if the block succeeds."""
    draft = _hidden_sibling(target, "partial")
    draft.mkdir(parents=True)
    try:
        yield draft
        # Named after the target, so that `sweep` can put it back if we are killed between the renames.
        previous = target.with_name(f".{target.name}.previous")
        shutil.rmtree(previous, ignore_errors=True)
        if target.exists():
            target.rename(previous)
        draft.rename(target)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked(folder: Path, refusal: str) -> Iterator[None]:
    """Be the only writer in `folder`, and first clear away what a killed one left there."""
    from filelock import FileLock, Timeout  # slow to import

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=_LOCK_WAIT)
    except Timeout:
        raise IfonlyError(f"{refusal} Wait, or use another --out.") from None
    try:
        sweep(folder)
        yield
    finally:
        lock.release()


def sweep(folder: Path) -> None:
    """Remove the drafts under `folder`, and undo a half-made replacement. Nothing may be writing there."""
    for path in sorted(folder.rglob(".*.previous")):
        target = path.with_name(path.name[1:].removesuffix(".previous"))
        if path.exists() and not target.exists() and not _DRAFT_NAME.fullmatch(target.name):
            path.rename(target)
        shutil.rmtree(path, ignore_errors=True)
    for path in sorted(folder.rglob(".*.partial")):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def link_or_copy(source: str, target: str) -> None:
    """A hard link spares a second copy of the weights. It is safe as nothing is rewritten in place."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def write_record(path: Path, version: int, record: dict[str, Any]) -> None:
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


def _hidden_sibling(path: Path, suffix: str) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}.{suffix}")
