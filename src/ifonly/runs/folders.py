"""A run folder: the only place where runs meet."""

import dataclasses
import gzip
import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ifonly.data.columns import ID
from ifonly.data.splits import Split
from ifonly.errors import DamagedError, IfonlyError
from ifonly.evaluation.scores import Scores
from ifonly.evaluation.submissions import zip_name
from ifonly.files import digest, read_record, write_record
from ifonly.model.record import Part
from ifonly.runs.notebooks import Parameters

FORMAT_VERSION = 1
RECORD, WEIGHTS, NOTEBOOK, REPORT = "run.json", "weights", "notebook.ipynb", "report.html"
HALVES = ("dev", "test")
OUT_OF_FOLD = "oof"
# A joint run's folder is that of subtask 1, and holds the one of subtask 2 under this name.
SECOND_SUBTASK = "subtask2"


@dataclass(frozen=True)
class RunRecord:
    """The content of run.json; docs/formats.md explains each field."""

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

    @property
    def substitutes(self) -> str:
        """What the profile says that it swapped, and the vectors, if they were not a full release."""
        return "; ".join(filter(None, [self.substitute, self.choices.get("substitute_vectors")]))

    def write(self, folder: Path) -> None:
        write_record(folder / RECORD, FORMAT_VERSION, dataclasses.asdict(self))


@dataclass(frozen=True)
class RunFolder:
    path: Path
    record: RunRecord

    @classmethod
    def open(cls, path: Path) -> Self:
        content = read_record(path / RECORD, FORMAT_VERSION)
        try:
            return cls(path, RunRecord(**content))
        except TypeError as error:
            raise DamagedError(f"{path / RECORD} is damaged: {error}") from None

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
        """For a saved model."""
        record = self.record
        return Part(self.weights, self.name, record.parameters, record.dev_scores, record.predictions_hash)

    def is_whole(self) -> bool:
        """False if someone has deleted one of the predictions' files."""
        if self.record.subtask is None:
            return True
        return all(
            folder.submission.is_file() and all((folder.path / f"{half}.csv").is_file() for half in HALVES)
            for folder in self.per_subtask()
        )

    def tables(self) -> list[str]:
        """The names that `csv` and `predictions` take for this run."""
        return [*HALVES, OUT_OF_FOLD] if any(self.path.glob(f"{OUT_OF_FOLD}.csv*")) else list(HALVES)

    def csv(self, half: str) -> bytes:
        """The file of one of `tables()`. The reference keeps it compressed."""
        plain, packed = self.path / f"{half}.csv", self.path / f"{half}.csv.gz"
        if not plain.is_file() and not packed.is_file():
            raise IfonlyError(f"The run {self.path} has no {plain.name}.")
        return plain.read_bytes() if plain.is_file() else gzip.decompress(packed.read_bytes())

    def predictions(self, half: str) -> pd.DataFrame:
        # Text columns stay text: an id such as 007, or an empty list of candidates.
        return pd.read_csv(io.BytesIO(self.csv(half)), dtype={ID: str}, keep_default_na=False)


def whole_run(path: Path) -> RunFolder | None:
    """The run at `path`. A damaged one counts as absent, so that the runner makes it again."""
    with suppress(DamagedError):
        if (path / RECORD).is_file() and (folder := RunFolder.open(path)).is_whole():
            return folder
    return None


def run_folders(parent: Path) -> list[RunFolder]:
    """The whole runs under `parent`, by name. Hidden folders are drafts."""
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
    """The best run on the first of `splits` that has any: dev scores of different splits never compete."""
    return next(filter(None, (best_on_dev(on_split(folders, split)) for split in splits)), None)
