"""Load the data as every run sees it: split, and without the test labels."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.columns import SUBTASKS
from ifonly.documents.tables import Table
from ifonly.errors import IfonlyError, NoDataError
from ifonly.files import digest
from ifonly.task.layouts import PARTS, Part, find_tables, standard_path
from ifonly.task.splits import FROZEN, SCHEMES, Split, make_split
from ifonly.task.task_files import has_labels, labelled_rows, sentences_of

SAMPLE = "sample"
DESCRIPTIONS = {
    "task": "the SemEval-2020 Task 5 data",
    "sample": "the bundled, model-labelled sample (not the task's data)",
    "other": "files that differ from the task's official release",
}
# Data is known by its content, so a copy is recognised wherever it lies, with or without test labels.
_KINDS = {"7a058fd30bcf1e00": "task", "9b9c44389edccd14": "sample"}


@dataclass(frozen=True)
class Dataset:
    location: Path
    splits: dict[int, Split]  # the frozen split of each subtask
    labelled: dict[int, pd.DataFrame]  # the whole training files

    def split(self, subtask: int, scheme: str = FROZEN) -> Split:
        frozen = self.splits[subtask]
        return (
            frozen if scheme == FROZEN else make_split(subtask, self.labelled[subtask], frozen.test, scheme)
        )

    def every_split(self, subtask: int) -> list[Split]:
        """Return the subtask's split under each scheme, with the frozen one first."""
        return [self.split(subtask, scheme) for scheme in SCHEMES]

    @property
    def hash(self) -> str:
        return digest([self.splits[subtask].hash for subtask in SUBTASKS])

    @property
    def kind(self) -> str:
        """Say which data this is, as a key of DESCRIPTIONS."""
        return _KINDS.get(self.hash, "other")

    @property
    def description(self) -> str:
        return DESCRIPTIONS[self.kind]


def load_dataset(data_dir: str | Path | None = None, may_download: bool = True) -> Dataset:
    """Load `data_dir`, else IFONLY_DATA, else inputs/, else a download. "sample" is the bundled sample."""
    location, tables = _locate(data_dir or os.environ.get("IFONLY_DATA"), may_download)
    labelled = {subtask: labelled_rows(tables[subtask, "train"], subtask) for subtask in SUBTASKS}
    splits = {
        subtask: make_split(subtask, rows, sentences_of(tables[subtask, "test"]))
        for subtask, rows in labelled.items()
    }
    return Dataset(location, splits, labelled)


def load_test_labels(dataset: Dataset) -> dict[int, pd.DataFrame]:
    """Load the test rows of each subtask whose file has labels. Use them only to report a final result."""
    tables = find_tables(dataset.location)
    return {
        subtask: labelled_rows(tables[subtask, "test"], subtask)
        for subtask in SUBTASKS
        if has_labels(tables[subtask, "test"], subtask)
    }


def _locate(named: str | Path | None, may_download: bool) -> tuple[Path, dict[Part, Table]]:
    if named:
        location = places.SAMPLE if named == SAMPLE else Path(named).expanduser().resolve()
        if not location.exists():
            raise IfonlyError(f"The data folder {location} does not exist.")
    else:
        location = places.inputs_dir()
    tables = find_tables(location)
    missing = [part for part in PARTS if part not in tables]
    if missing and named:
        raise IfonlyError(
            f"{location} lacks {', '.join(map(standard_path, missing))}. "
            "The layouts of GitHub, Zenodo and CodaLab are all found, zipped or not."
        )
    if missing and not may_download:
        raise NoDataError(f"The task's data is not in {location}.")
    if missing:
        from ifonly.task.download import download  # pooch is slow to import, and needed once

        download(missing, location)
        tables = find_tables(location)
    return location, tables
