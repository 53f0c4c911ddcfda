"""Write files and folders so that they are whole or absent, and read versioned records."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ifonly.errors import DamagedError, IfonlyError


def digest(content: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def write_whole(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _hidden_sibling(path, "partial")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `target` only if the block succeeds."""
    draft = _hidden_sibling(target, "partial")
    draft.mkdir(parents=True)
    try:
        yield draft
        previous = _hidden_sibling(target, "previous")
        if target.exists():
            target.rename(previous)
        draft.rename(target)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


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
