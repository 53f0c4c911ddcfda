"""A run folder: the only place where runs meet."""

import dataclasses
import gzip
import io
import json
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from ifonly.columns import ID, SUBTASKS
from ifonly.errors import DamagedError, IfonlyError
from ifonly.files import digest, read_record, write_record
from ifonly.inference.record import Part
from ifonly.runs.notebooks import Parameters
from ifonly.task.dataset import Dataset
from ifonly.task.scores import METRICS, Scores
from ifonly.task.splits import Split
from ifonly.task.submissions import zip_name

FORMAT_VERSION = 2
RECORD, WEIGHTS, NOTEBOOK, REPORT = "run.json", "weights", "notebook.ipynb", "report.html"
HALVES = ("dev", "test")
OUT_OF_FOLD = "oof"
# A joint run's folder is that of subtask 1, and holds the one of subtask 2 under this name.
SECOND_SUBTASK = "subtask2"
_SINCE_VERSION_2 = ("code", "commit", "data_hash", "downloads", "variant_of", "is_joint", "weight_files")
_OPTIONAL = ("preferred",)


@dataclass(frozen=True)
class RunRecord:
    """This is the content of run.json. docs/runs.md explains each field."""

    notebook: str
    subtask: int | None
    parameters: Parameters
    fingerprint: str
    data: str
    seconds: float
    hardware: str
    libraries: dict[str, str]
    split: str = ""
    split_hash: str = ""
    trained_on_dev: bool = False
    dev_scores: Scores = field(default_factory=dict)
    predictions_hash: str = ""
    needs: dict[str, str] = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)
    paper_row: str = ""
    substitute: str = ""
    restored_for: str = ""
    code: str = ""
    commit: str = ""
    data_hash: str = ""
    downloads: dict[str, str] = field(default_factory=dict)
    variant_of: str = ""
    is_joint: bool = False
    weight_files: dict[str, int] = field(default_factory=dict)
    preferred: bool = False

    @property
    def substitutes(self) -> str:
        """Name what the profile swapped, and the vectors if they were not a full release."""
        return "; ".join(filter(None, [self.substitute, self.choices.get("substitute_vectors")]))

    def write(self, folder: Path) -> None:
        write_record(folder / RECORD, FORMAT_VERSION, dataclasses.asdict(self))


_RECORD_TYPE = TypeAdapter(RunRecord)
# These are kept for each dataset and subtask, since a split is slow to make.
_SPLIT_HASHES: dict[tuple[str, int], list[str]] = {}


@dataclass(frozen=True)
class RunFolder:
    path: Path
    record: RunRecord

    @classmethod
    def open(cls, path: Path) -> Self:
        content = read_record(path / RECORD, FORMAT_VERSION)
        is_version_1 = json.loads((path / RECORD).read_bytes())["format_version"] == 1
        may_lack = (*_OPTIONAL, *_SINCE_VERSION_2) if is_version_1 else _OPTIONAL
        for name in (entry.name for entry in dataclasses.fields(RunRecord)):
            if name not in content and name not in may_lack:
                raise DamagedError(f"{path / RECORD} lacks the field {name!r}.")
        try:
            record = _RECORD_TYPE.validate_python(content)
        except ValidationError as error:
            raise DamagedError(f"{path / RECORD} has a wrong {error.errors()[0]['loc'][0]!r}.") from None
        if record.subtask is not None and (
            record.subtask not in SUBTASKS or not set(METRICS[record.subtask]) <= set(record.dev_scores)
        ):
            raise DamagedError(f"{path / RECORD} lacks the dev scores of its subtask.")
        return cls(path, record)

    @property
    def name(self) -> str:
        return self._home.name

    @property
    def _home(self) -> Path:
        """The run's own folder, which for a joint run's second subtask is one level up."""
        is_inner = self.path.name == SECOND_SUBTASK and (self.path.parent / RECORD).is_file()
        return self.path.parent if is_inner else self.path

    def per_subtask(self) -> list["RunFolder"]:
        """List this folder and, in a joint run, that of its second subtask. Both have the run's name."""
        second = self.path / SECOND_SUBTASK
        return [self, RunFolder.open(second)] if (second / RECORD).is_file() else [self]

    @property
    def all_predictions_hash(self) -> str:
        """This changes when the predictions for any of the run's subtasks do."""
        hashes = [folder.record.predictions_hash for folder in self.per_subtask()]
        return hashes[0] if len(hashes) == 1 else digest(hashes)

    @property
    def submission(self) -> Path:
        if self.record.subtask is None:
            raise IfonlyError(f"The run {self.name} makes no predictions, so it has no submission.")
        return self.path / zip_name(self.record.subtask)

    @property
    def weights(self) -> Path:
        return self._home / WEIGHTS

    def as_part(self) -> Part:
        """Describe the run as a part of a saved model."""
        record = self.record
        return Part(self.weights, self.name, record.parameters, record.dev_scores, record.predictions_hash)

    def is_on(self, dataset: Dataset) -> bool:
        """Tell whether the run was made on `dataset`. A record of version 1 knows only its own split."""
        record = self.record
        if record.data_hash or record.subtask is None:
            return record.data_hash in ("", dataset.hash)
        key = dataset.hash, record.subtask
        if key not in _SPLIT_HASHES:
            _SPLIT_HASHES[key] = [split.hash for split in dataset.every_split(record.subtask)]
        return record.split_hash in _SPLIT_HASHES[key]

    def is_whole(self) -> bool:
        return not self.damage()

    def damage(self) -> str:
        """Say which of its files is missing or was changed. The text is empty if the run is whole."""
        if self.record.subtask is None:
            return ""
        parts = self.per_subtask()
        if len(parts) == 1 and self.record.is_joint and self.path == self._home:
            return f"{self.path / SECOND_SUBTASK / RECORD} is missing."
        for part in parts:
            tables = {half: part.path / f"{half}.csv" for half in part.tables()}
            if missing := [path for path in (*tables.values(), part.submission) if not path.is_file()]:
                return f"{missing[0]} is missing."
            texts = {half: path.read_bytes().decode(errors="replace") for half, path in tables.items()}
            if digest(texts) != part.record.predictions_hash:
                return f"The predictions in {part.path} are not those that the run saved."
            if not zipfile.is_zipfile(part.submission):
                return f"{part.submission} is not a whole zip."
        # Deleting all of the weights is a way to free the disk, and leaves the predictions good.
        if self.weights.is_dir():
            sizes = file_sizes(self.weights)
            if lost := [name for name, size in self.record.weight_files.items() if sizes.get(name) != size]:
                return f"{self.weights / lost[0]} is missing, or is not of the size that was saved."
        return ""

    def tables(self) -> list[str]:
        """List the names that `csv` and `predictions` take for this run."""
        return [*HALVES, OUT_OF_FOLD] if any(self.path.glob(f"{OUT_OF_FOLD}.csv*")) else list(HALVES)

    def csv(self, half: str) -> bytes:
        """Read the file of one of `tables()`. The reference keeps it compressed."""
        plain, packed = self.path / f"{half}.csv", self.path / f"{half}.csv.gz"
        if not plain.is_file() and not packed.is_file():
            raise IfonlyError(f"The run {self.path} has no {plain.name}.")
        return plain.read_bytes() if plain.is_file() else gzip.decompress(packed.read_bytes())

    def predictions(self, half: str) -> pd.DataFrame:
        # Text columns stay text: an id such as 007, or an empty list of candidates.
        return pd.read_csv(io.BytesIO(self.csv(half)), dtype={ID: str}, keep_default_na=False)


def file_sizes(folder: Path) -> dict[str, int]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def checked_run(path: Path) -> RunFolder:
    """Open the run at `path`, and raise DamagedError unless its files are as it saved them."""
    if not (path / RECORD).is_file():
        raise DamagedError(f"{path / RECORD} is missing.")
    folder = RunFolder.open(path)
    if damage := folder.damage():
        raise DamagedError(damage)
    return folder


def whole_run(path: Path) -> RunFolder | None:
    """Open the run at `path`. A damaged one counts as absent, so that the runner makes it again."""
    with suppress(DamagedError):
        return checked_run(path)
    return None


def run_folders(parent: Path) -> list[RunFolder]:
    """List the whole runs under `parent`, by name. Hidden folders are drafts."""
    return [folder for path in sorted(parent.glob("[!.]*")) if (folder := whole_run(path))]


def on_split(folders: Iterable[RunFolder], *splits: Split) -> list[RunFolder]:
    """Keep the runs on one of `splits`, and of a joint run the subtask that is.

    Only runs on the same split compete or vote together.
    """
    hashes = {split.hash for split in splits}
    by_path = {part.path: part for folder in folders for part in folder.per_subtask()}
    return [folder for folder in by_path.values() if folder.record.split_hash in hashes]


def best_on_dev(folders: Iterable[RunFolder]) -> RunFolder | None:
    def rank(folder: RunFolder) -> tuple[float, float, str]:
        scores = folder.record.dev_scores
        return -scores["f1"], -scores.get("exact_match", 0), folder.name

    return min(folders, key=rank, default=None)


def to_submit(folders: Sequence[RunFolder], splits: Iterable[Split]) -> RunFolder | None:
    """Pick the best run on the first of `splits` that has any: different splits never compete.

    If the profile prefers some of those runs, the others stand back.
    """
    for split in splits:
        if rivals := on_split(folders, split):
            return best_on_dev([folder for folder in rivals if folder.record.preferred] or rivals)
    return None
