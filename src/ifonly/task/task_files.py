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

TaskFile = tuple[int, str]  # a subtask, and "train" or "test"
TASK_FILES: list[TaskFile] = [(subtask, subset) for subtask in SUBTASKS for subset in ("train", "test")]
# The search goes deep enough for a zip unpacked into a folder of its own name, yet `--data ~` ends quickly.
_MAX_DEPTH = 4

# These match "Subtask-1/subtask1_train.csv" and "Subtask-1-master/train.csv".
_FULL_NAME = re.compile(r"(?:^|/)subtask[-_]?([12])[-_](train|test)\.csv$", re.IGNORECASE)
_NAMED_BY_FOLDER = re.compile(r"(?:^|/)subtask[-_]?([12])[^/]*/(train|test)\.csv$", re.IGNORECASE)


def standard_path(task_file: TaskFile) -> str:
    subtask, subset = task_file
    return f"Subtask-{subtask}/subtask{subtask}_{subset}.csv"


def find_tables(location: Path) -> dict[TaskFile, Table]:
    """Read the files that are in `location`, a folder or a zip. Some may be missing."""
    sources = list(_list_files(location))
    found: dict[TaskFile, list[Source]] = {}
    # Where a folder has both, subtask1_train.csv is used and not train.csv.
    for pattern in (_NAMED_BY_FOLDER, _FULL_NAME):
        matches = defaultdict(list)
        for source in sources:
            if match := pattern.search(Path(source.path, source.member or "").as_posix()):
                matches[int(match[1]), match[2].lower()].append(source)
        found.update(matches)
    return {task_file: _choose_copy(copies, subtask=task_file[0]) for task_file, copies in found.items()}


def has_labels(table: Table, subtask: int) -> bool:
    """Return False if the label columns are missing, or are empty in every row."""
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
    """Check that the copies of a file hold the same sentences, and return one with labels if there is one."""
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
        is_deepest = len(Path(folder).relative_to(location).parts) >= _MAX_DEPTH
        subfolders[:] = [] if is_deepest else sorted(filter(_is_visible, subfolders))
        for name in sorted(filter(_is_visible, names)):
            path = Path(folder, name)
            try:
                yield from _list_files(path) if path.suffix.lower() == ".zip" else [Source(path)]
            except IfonlyError:
                # A damaged zip is an error only if its name says that it holds the task's files.
                if re.search("semeval|subtask", name, re.IGNORECASE):
                    raise


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))
