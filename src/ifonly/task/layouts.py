"""Find the task's files under a folder, in any layout that the organisers published."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ifonly.columns import SUBTASKS
from ifonly.documents.tables import Source, Table, read_table, zip_members
from ifonly.errors import IfonlyError
from ifonly.task.task_files import has_labels, sentences_of

Part = tuple[int, str]
PARTS: list[Part] = [(subtask, half) for subtask in SUBTASKS for half in ("train", "test")]
# Deep enough for a zip unpacked into a folder of its own name, shallow enough for `--data ~`.
MAX_DEPTH = 4

_FULL_NAME = re.compile(r"(?:^|/)subtask[-_]?([12])[-_](train|test)\.csv$", re.IGNORECASE)
_NAMED_BY_FOLDER = re.compile(r"(?:^|/)subtask[-_]?([12])[^/]*/(train|test)\.csv$", re.IGNORECASE)


def standard_path(part: Part) -> str:
    subtask, half = part
    return f"Subtask-{subtask}/subtask{subtask}_{half}.csv"


def find_tables(location: Path) -> dict[Part, Table]:
    """Read the files that are in `location`, a folder or a zip. Some may be missing."""
    sources = list(_sources(location))
    found: dict[Part, list[Source]] = {}
    # A full name wins over a bare train.csv or test.csv.
    for pattern in (_NAMED_BY_FOLDER, _FULL_NAME):
        matches = defaultdict(list)
        for source in sources:
            name = source.path.as_posix() + (f"/{source.member}" if source.member else "")
            if match := pattern.search(name):
                matches[int(match[1]), match[2].lower()].append(source)
        found.update(matches)
    return {part: _one_of(copies, subtask=part[0]) for part, copies in found.items()}


def _one_of(copies: list[Source], subtask: int) -> Table:
    """Copies must hold the same sentences; one with labels is preferred."""
    tables = [read_table(source) for source in copies]
    for other in tables[1:]:
        if not sentences_of(other).equals(sentences_of(tables[0])):
            raise IfonlyError(
                f"{tables[0].name} and {other.name} stand for the same file but hold different sentences. "
                "Move one away, or point --data at the folder of the other."
            )
    return next((table for table in tables if has_labels(table, subtask)), tables[0])


def _sources(location: Path) -> Iterator[Source]:
    if location.is_file():
        yield from (Source(location, member) for member in zip_members(location))
        return
    for folder, subfolders, names in os.walk(location, followlinks=True):
        at_the_bottom = len(Path(folder).relative_to(location).parts) >= MAX_DEPTH
        subfolders[:] = [] if at_the_bottom else sorted(filter(_is_visible, subfolders))
        for name in sorted(filter(_is_visible, names)):
            path = Path(folder, name)
            if path.suffix.lower() != ".zip":
                yield Source(path)
                continue
            try:
                yield from _sources(path)
            except IfonlyError:
                # Someone else's broken zip is none of our business.
                if re.search("semeval|subtask", name, re.IGNORECASE):
                    raise


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))
