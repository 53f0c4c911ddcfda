"""Find the task's four files in any layout that the organisers published, and check their rows."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ifonly.columns import GOLD_COLUMNS, GOLD_LABEL, ID, OFFSETS, SENTENCE, SUBTASKS
from ifonly.columns import LONE_OFFSETS as LONE_OFFSETS  # public, for the notebooks
from ifonly.columns import ROLES as ROLES  # public, for the notebooks
from ifonly.errors import IfonlyError
from ifonly.tables.sources import Source, zip_members
from ifonly.tables.spans import check_spans
from ifonly.tables.table import Table, read_table

Part = tuple[int, str]  # a subtask, and "train" or "test"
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
    sources = list(_list_files(location))
    found: dict[Part, list[Source]] = {}
    # A full name wins over a bare train.csv or test.csv.
    for pattern in (_NAMED_BY_FOLDER, _FULL_NAME):
        matches = defaultdict(list)
        for source in sources:
            if match := pattern.search(Path(source.path, source.member or "").as_posix()):
                matches[int(match[1]), match[2].lower()].append(source)
        found.update(matches)
    return {part: _choose_copy(copies, subtask=part[0]) for part, copies in found.items()}


def has_labels(table: Table, subtask: int) -> bool:
    """Label columns that are missing, or there but empty throughout, both mean no labels."""
    present = [column for column in GOLD_COLUMNS[subtask] if column in table.cells.columns]
    return any(table.cells[column].str.strip().ne("").any() for column in present)


def parse_sentences(table: Table) -> pd.DataFrame:
    """Return the ids and sentences, and nothing else."""
    table.require([ID, SENTENCE])
    for row, sentence in table.cells[SENTENCE].items():
        # Two characters are the shortest legal antecedent.
        if len(sentence.strip()) < 2:
            raise table.fault(row, f"the sentence is {sentence!r}, which is too short to be one")
    return pd.DataFrame({ID: table.ids(ID), SENTENCE: table.cells[SENTENCE]}).reset_index(drop=True)


def parse_gold(table: Table, subtask: int) -> pd.DataFrame:
    """Return the ids, the sentences, and the label or the four offsets."""
    table.require(GOLD_COLUMNS[subtask])
    rows = parse_sentences(table).set_axis(table.cells.index)
    if subtask == 1:
        rows[GOLD_LABEL] = table.labels(GOLD_LABEL)
    else:
        for column in OFFSETS:
            rows[column] = table.integers(column)
        for row, sentence, *offsets in rows[[SENTENCE, *OFFSETS]].itertuples():
            check_spans(table, row, sentence, tuple(offsets))
    return rows.reset_index(drop=True)


def _choose_copy(copies: list[Source], subtask: int) -> Table:
    """Copies must hold the same sentences; one with labels is preferred."""
    tables = [read_table(source) for source in copies]
    for other in tables[1:]:
        if not parse_sentences(other).equals(parse_sentences(tables[0])):
            raise IfonlyError(
                f"{tables[0].name} and {other.name} stand for the same file but hold different sentences. "
                "Move one away, or point --data at the folder of the other."
            )
    return next((table for table in tables if has_labels(table, subtask)), tables[0])


def _list_files(location: Path) -> Iterator[Source]:
    if location.is_file():
        yield from (Source(location, member) for member in zip_members(location))
        return
    for folder, subfolders, names in os.walk(location, followlinks=True):
        at_the_bottom = len(Path(folder).relative_to(location).parts) >= MAX_DEPTH
        subfolders[:] = [] if at_the_bottom else sorted(filter(_is_visible, subfolders))
        for name in sorted(filter(_is_visible, names)):
            path = Path(folder, name)
            try:
                yield from _list_files(path) if path.suffix.lower() == ".zip" else [Source(path)]
            except IfonlyError:
                # Someone else's broken zip is none of our business.
                if re.search("semeval|subtask", name, re.IGNORECASE):
                    raise


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))
