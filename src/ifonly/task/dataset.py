"""Load the data as every run sees it: split, and without the test labels."""

import os
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.columns import ID, SENTENCE, SUBTASKS
from ifonly.errors import IfonlyError, NoDataError
from ifonly.files import digest
from ifonly.inference.record import DESCRIPTIONS
from ifonly.tables.sources import only_file, zip_members
from ifonly.tables.table import Table, read_table
from ifonly.task.own_table import split_table
from ifonly.task.splits import FROZEN, SCHEMES, Split, make_split
from ifonly.task.task_files import (
    TASK_FILES,
    TaskFile,
    find_tables,
    has_labels,
    parse_gold,
    parse_sentences,
    standard_path,
)

SAMPLE = "sample"
CHECK_PREFIX, _CHECK_ROWS = "ifonly-check-", 200
# The task and the sample are recognised by their hashes, in any folder, with or without test labels.
_KINDS = {"7a058fd30bcf1e00": "task", "9b9c44389edccd14": "sample"}


@dataclass(frozen=True)
class Dataset:
    location: Path
    splits: dict[int, Split]  # each labelled subtask's default split, which is called frozen
    labelled: dict[int, pd.DataFrame]  # train and dev together
    is_table: bool = False
    new_test: tuple[str, int] | None = None  # the arguments of `with_test_file`, if that made this dataset

    def split(self, subtask: int, scheme: str = FROZEN) -> Split:
        if subtask not in self.splits:
            raise IfonlyError(f"{self.location} has too few labels for subtask {subtask}, or none.")
        if scheme == FROZEN:
            return self.splits[subtask]
        return make_split(subtask, self.labelled[subtask], self.splits[subtask].test, scheme)

    def every_split(self, subtask: int) -> list[Split]:
        """Return the subtask's split under each scheme, the frozen one first; none if it has no labels."""
        return [self.split(subtask, scheme) for scheme in SCHEMES if subtask in self.splits]

    def with_test_file(self, path: Path | str, subtask: int) -> "Dataset":
        """Replace a subtask's test rows. The other keeps only a few, since a joint run predicts both.

        The first of the old rows follow the new ones, so that a model's predictions can be checked on them.
        """
        old = self.splits[subtask].test.head(_CHECK_ROWS)
        rows = parse_sentences(read_table(only_file(Path(path))))
        rows = pd.concat([rows, old.assign(**{ID: CHECK_PREFIX + old[ID]})], ignore_index=True)
        splits = {
            number: replace(split, test=rows if number == subtask else split.test.head(8))
            for number, split in self.splits.items()
        }
        return replace(self, splits=splits, new_test=(str(Path(path).resolve()), subtask))

    @property
    def hash(self) -> str:
        return digest([split.hash for split in self.splits.values()])

    @cached_property
    def labelled_hash(self) -> str:
        return digest([rows.to_numpy().tolist() for rows in self.labelled.values()])

    @property
    def kind(self) -> str:
        """Return "task", "sample", "table" or "other"."""
        return "table" if self.is_table else _KINDS.get(self.hash, "other")

    @property
    def description(self) -> str:
        return DESCRIPTIONS[self.kind]


def load_dataset(data_dir: str | Path | None = None, may_download: bool = True) -> Dataset:
    """Load `data_dir`, or else IFONLY_DATA, or else inputs/, into which missing files are downloaded.

    The data is a folder or a zip with the task's files, or one labelled table.
    "sample" names the bundled sample.
    """
    named = data_dir or os.environ.get("IFONLY_DATA")
    location = places.SAMPLE if named == SAMPLE else Path(named or places.inputs_dir()).expanduser().resolve()
    if named and not location.exists():
        raise IfonlyError(f"The data {location} does not exist.")
    if location.is_file() and (location.suffix.lower() != ".zip" or len(zip_members(location)) == 1):
        splits = {
            subtask: replace(split, test=split.test[[ID, SENTENCE]])
            for subtask, split in split_table(location, say=lambda note: print(note, file=sys.stderr)).items()
        }
        labelled = {
            subtask: pd.concat([split.train, split.dev], ignore_index=True)
            for subtask, split in splits.items()
        }
        return Dataset(location, splits, labelled, is_table=True)
    tables = _read_task_files(location, bool(named), may_download)
    labelled = {subtask: parse_gold(tables[subtask, "train"], subtask) for subtask in SUBTASKS}
    splits = {
        subtask: make_split(subtask, rows, parse_sentences(tables[subtask, "test"]))
        for subtask, rows in labelled.items()
    }
    return Dataset(location, splits, labelled)


def load_test_labels(dataset: Dataset) -> dict[int, pd.DataFrame]:
    """Load the test rows of each subtask whose file has labels. Use them only to report a final result."""
    if dataset.is_table:
        splits = split_table(dataset.location, say=lambda note: None)  # load_dataset printed the notes
        return {subtask: split.test for subtask, split in splits.items()}
    tables = find_tables(dataset.location)
    return {
        subtask: parse_gold(tables[subtask, "test"], subtask)
        for subtask in SUBTASKS
        if has_labels(tables[subtask, "test"], subtask)
    }


def _read_task_files(location: Path, is_named: bool, may_download: bool) -> dict[TaskFile, Table]:
    tables = find_tables(location)
    missing = [task_file for task_file in TASK_FILES if task_file not in tables]
    if not missing:
        return tables
    if is_named:
        raise IfonlyError(
            f"{location} lacks {', '.join(map(standard_path, missing))}. "
            "The layouts of GitHub, Zenodo and CodaLab are all found, zipped or not."
        )
    if not may_download:
        raise NoDataError(f"The task's data is not in {location}.")
    from ifonly.task.download import download  # `ifonly score` may be installed without its libraries

    download(missing, location)
    return find_tables(location)
