"""Read and check a run folder. Runs pass results to each other only through their folders."""

import dataclasses
import gzip
import io
import json
import statistics
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from ifonly.columns import ID, OFFSETS, PRED_LABEL, PREDICTED_COLUMNS, PROBABILITY, SUBTASKS
from ifonly.errors import DamagedError, IfonlyError
from ifonly.files import digest, read_record, write_record
from ifonly.inference.candidates import BOUNDARIES, NO_CONSEQUENT, Candidates, to_columns
from ifonly.inference.record import Part
from ifonly.runs.inputs import FORMAT_VERSION as INPUTS_VERSION
from ifonly.runs.inputs import INPUTS, INPUTS_TYPE, MODULE, Inputs
from ifonly.runs.notebooks import Parameters
from ifonly.task.dataset import Dataset
from ifonly.task.scores import METRICS, Scores, score
from ifonly.task.splits import FOLDS, SCHEMES, Split, without_fold
from ifonly.task.submissions import submission_zip, validate_predictions, zip_name

FORMAT_VERSION = 4
RECORD, WEIGHTS, NOTEBOOK, REPORT = "run.json", "weights", "notebook.ipynb", "report.html"
TRAINED = "trained"  # the folder with a file of weights for each of the run's trainings
HISTORY = "history.csv"
OUT_OF_FOLD = "oof"
# A joint run's folder is that of subtask 1, and holds the one of subtask 2 under this name.
SECOND_SUBTASK = "subtask2"
ADDED = "added"  # in place of a notebook's name, in a run whose predictions were made elsewhere
SHARED_GPU = "; shared with other runs"  # ends a record's hardware, if several runs used one GPU at once
# A record of each version has all of RunRecord's fields up to this one. Its other fields are not read.
_LAST_FIELD = {1: "substitute", 2: "weight_files", 3: "is_pooled", 4: "is_pooled"}
# What an ensemble needs from its members, beside the submission's columns.
_PROBABILITY_COLUMNS = {1: [PROBABILITY], 2: [*BOUNDARIES, NO_CONSEQUENT]}


@dataclass(frozen=True)
class RunRecord:
    """A run's record, as stored in run.json. docs/runs.md explains each field."""

    notebook: str
    subtask: int | None = None
    parameters: Parameters = field(default_factory=dict)
    data: str = ""
    seconds: float = 0.0
    hardware: str = ""
    libraries: dict[str, str] = field(default_factory=dict)
    split: str = ""
    split_hash: str = ""
    dev_scores: Scores = field(default_factory=dict)
    predictions_hash: str = ""
    needs: dict[str, str] = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)
    paper_row: str = ""
    substitute: str = ""
    commit: str = ""
    data_hash: str = ""
    is_joint: bool = False
    weight_files: dict[str, int] = field(default_factory=dict)
    preferred: bool = False
    oof_scores: Scores = field(default_factory=dict)
    fold_f1s: list[float] = field(default_factory=list)
    is_pooled: bool = False  # whether this is a cross-validated run, averaged over its folds

    @property
    def is_added(self) -> bool:
        return self.notebook == ADDED and not self.hardware

    @property
    def is_timed(self) -> bool:
        """Say whether `seconds` can be compared: the hardware is known, and no other run used its GPU."""
        return bool(self.hardware) and not self.hardware.endswith(SHARED_GPU)

    @property
    def substitutes(self) -> str:
        """Say how the run differs from its paper: in its recipe, or by cut-down word vectors."""
        return "; ".join(filter(None, [self.substitute, self.choices.get("substitute_vectors")]))

    @property
    def oof_in_words(self) -> str:
        if not self.oof_scores:
            return ""
        spread, chosen = statistics.stdev(self.fold_f1s), self.choices.get("fold_chose")
        words = f"out-of-fold F1 {100 * self.oof_scores['f1']:.1f} (SD {100 * spread:.1f} over the folds)"
        return f"{words}, which is optimistic, as each fold also chose {chosen}" if chosen else words

    def write(self, folder: Path) -> None:
        write_record(folder / RECORD, FORMAT_VERSION, dataclasses.asdict(self))


_RECORD_TYPE = TypeAdapter(RunRecord)


def _read_json(path: Path, version: int, adapter: TypeAdapter[Any]) -> Any:
    try:
        return adapter.validate_python(read_record(path, version))
    except ValidationError as error:
        raise DamagedError(f"{path} has a wrong {error.errors()[0]['loc'][0]!r}.") from None


@dataclass(frozen=True)
class RunFolder:
    path: Path
    record: RunRecord
    inputs: Inputs = field(default_factory=Inputs)

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / RECORD).is_file():
            raise DamagedError(f"{path / RECORD} is missing.")
        record = _read_json(path / RECORD, FORMAT_VERSION, _RECORD_TYPE)
        stored = json.loads((path / RECORD).read_bytes())
        names = [entry.name for entry in dataclasses.fields(RunRecord)]
        required = names[: names.index(_LAST_FIELD[max(1, stored["format_version"])]) + 1]
        if missing := [name for name in required if name not in stored]:
            raise DamagedError(f"{path / RECORD} lacks the field {missing[0]!r}.")
        if record.subtask is not None and (
            record.subtask not in SUBTASKS or not set(METRICS[record.subtask]) <= set(record.dev_scores)
        ):
            raise DamagedError(f"{path / RECORD} lacks the dev scores of its subtask.")
        if not (path / INPUTS).is_file():
            # An earlier release named the user's modules here. --accept then goes on tracking them.
            return cls(path, record, Inputs({MODULE + name: "" for name in stored.get("modules", ())}))
        return cls(path, record, _read_json(path / INPUTS, INPUTS_VERSION, INPUTS_TYPE))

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
        if not (second / RECORD).is_file():
            return [self]
        return [self, dataclasses.replace(RunFolder.open(second), inputs=self.inputs)]

    def update_record(self, **fields: Any) -> "RunFolder":
        """Change fields of run.json, in both subtasks of a joint run. The file keeps its version."""
        for part in self.per_subtask():
            if dataclasses.replace(part.record, **fields) != part.record:
                stored = json.loads((part.path / RECORD).read_bytes()) | fields
                write_record(part.path / RECORD, stored.pop("format_version"), stored)
        return RunFolder.open(self.path)

    @property
    def all_predictions_hash(self) -> str:
        """This changes when the predictions for any of the run's subtasks do."""
        hashes = [folder.record.predictions_hash for folder in self.per_subtask()]
        return hashes[0] if len(hashes) == 1 else digest(hashes)

    @property
    def is_cross_validated(self) -> bool:
        """Whether `predictions("oof")` has every row of the split's train, in its order."""
        return bool(self.record.oof_scores)

    @property
    def submission(self) -> Path:
        if self.record.subtask is None:
            raise IfonlyError(f"The run {self.name} makes no predictions, so it has no submission.")
        return self.path / zip_name(self.record.subtask)

    @property
    def weights(self) -> Path:
        return self._home / WEIGHTS

    @property
    def trained_files(self) -> list[Path]:
        return sorted(self._home.glob(f"{TRAINED}/*.safetensors"))

    def as_part(self) -> Part:
        """Describe the run as a part of a saved model."""
        record = self.record
        return Part(self.weights, self.name, record.parameters, record.dev_scores, record.predictions_hash)

    def is_on(self, dataset: Dataset) -> bool:
        """Tell whether the run was made on `dataset`. A record of version 1 knows only its own split."""
        record = self.record
        if record.data_hash or record.subtask is None:
            return record.data_hash in ("", dataset.hash)
        return self.find_split(dataset) is not None

    def find_split(self, dataset: Dataset) -> Split | None:
        subtask = self.record.subtask
        if subtask is None or subtask not in dataset.splits:
            return None
        splits = (dataset.split(subtask, scheme) for scheme in SCHEMES)
        return next((split for split in splits if split.hash == self.record.split_hash), None)

    def check_predictions(self) -> None:
        """Raise DamagedError unless this subtask's tables are those that the run saved."""
        texts = {subset: self.csv(subset).decode(errors="replace") for subset in self.tables()}
        if digest(texts) != self.record.predictions_hash:
            raise DamagedError(f"The predictions in {self.path} are not those that the run saved.")

    def tables(self) -> list[str]:
        """List the names that `csv` and `predictions` take for this run."""
        return ["dev", "test", OUT_OF_FOLD] if any(self.path.glob(f"{OUT_OF_FOLD}.csv*")) else ["dev", "test"]

    def csv(self, subset: str) -> bytes:
        """Read the file of one of `tables()`. The reference keeps it compressed."""
        plain, packed = self.path / f"{subset}.csv", self.path / f"{subset}.csv.gz"
        if not plain.is_file() and not packed.is_file():
            raise DamagedError(f"{plain} is missing.")
        return plain.read_bytes() if plain.is_file() else gzip.decompress(packed.read_bytes())

    def predictions(self, subset: str) -> pd.DataFrame:
        # Text columns stay text: an id such as 007, or a list of candidates.
        as_text = dict.fromkeys([ID, *BOUNDARIES], str)
        return pd.read_csv(io.BytesIO(self.csv(subset)), dtype=as_text, keep_default_na=False)


@dataclass(frozen=True)
class Predictions:
    """A run's results on one subtask. `Run.save` explains the fields."""

    dev: pd.DataFrame
    test: pd.DataFrame
    choices: dict[str, Any] | None = None
    out_of_fold: tuple[pd.DataFrame, pd.DataFrame] | None = None


@dataclass(frozen=True)
class Contents:
    """What a run's folder will hold for one subtask: its record, and its other files by name."""

    record: RunRecord
    files: dict[str, bytes]


def prepare_contents(record: RunRecord, split: Split, predictions: Predictions) -> Contents:
    """Check and score `predictions`, and complete `record` with the result."""
    subtask = split.subtask
    tables = {
        "dev": _check_table(subtask, split.dev, predictions.dev, "dev"),
        "test": _check_table(subtask, split.test, predictions.test, "test"),
    }
    if predictions.out_of_fold is not None:
        tables[OUT_OF_FOLD] = oof = _check_table(subtask, *predictions.out_of_fold, "out-of-fold")
        if oof[ID].tolist() == split.train[ID].tolist():
            folds = [without_fold(split.train, fold)[1] for fold in range(1, FOLDS + 1)]
            f1s = [score(subtask, rows, oof[oof[ID].isin(rows[ID])])["f1"] for rows in folds]
            record = dataclasses.replace(record, oof_scores=score(subtask, split.train, oof), fold_f1s=f1s)
    texts = {subset: table.to_csv(index=False, lineterminator="\n") for subset, table in tables.items()}
    record = dataclasses.replace(
        record,
        subtask=subtask,
        split=f"{len(split.train)}/{len(split.dev)}",
        split_hash=split.hash,
        dev_scores=score(subtask, split.dev, tables["dev"]),
        predictions_hash=digest(texts),
        choices=predictions.choices or {},
    )
    files = {f"{subset}.csv": text.encode() for subset, text in texts.items()}
    return Contents(record, files | {zip_name(subtask): submission_zip(subtask, split.test, tables["test"])})


def _check_table(subtask: int, rows: pd.DataFrame, predictions: pd.DataFrame, subset: str) -> pd.DataFrame:
    name = f"The table of {subset} predictions"
    if len(predictions) != len(rows):
        raise IfonlyError(f"{name} has {len(predictions)} rows, but there are {len(rows)} sentences.")
    table = predictions.reset_index(drop=True)
    table = table if ID in table else table.assign(**{ID: rows[ID].values})
    validate_predictions(subtask, rows, table, name)
    columns = _PROBABILITY_COLUMNS[subtask]
    # A method without probabilities, such as a rule, gets a probability of 0 or 1.
    if subtask == 1 and PROBABILITY not in table:
        table[PROBABILITY] = table[PRED_LABEL].astype(float)
    if subtask == 2 and not set(columns) & set(table):
        offsets = table[OFFSETS].astype(int).values.tolist()
        table = table.join(to_columns([Candidates.certain(tuple(row)) for row in offsets]))
    if missing := [column for column in columns if column not in table]:
        raise IfonlyError(f"{name} lacks the column {missing[0]}.")
    if subtask == 1 and not table[PROBABILITY].between(0, 1).all():
        raise IfonlyError(f"{name} has a probability that is not between 0 and 1.")
    return table[[ID, *PREDICTED_COLUMNS[subtask], *columns]].assign(**{ID: rows[ID].values})


def file_sizes(folder: Path) -> dict[str, int]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def open_whole_run(path: Path) -> RunFolder:
    """Open the run at `path`, and raise DamagedError unless its files are as it saved them."""
    folder = RunFolder.open(path)
    if folder.record.subtask is None:
        return folder
    parts = folder.per_subtask()
    if folder.record.is_joint and len(parts) == 1:
        raise DamagedError(f"{path / SECOND_SUBTASK / RECORD} is missing.")
    for part in parts:
        part.check_predictions()
        if not zipfile.is_zipfile(part.submission):
            raise DamagedError(f"{part.submission} is missing, or is not a whole zip.")
    # A user may delete all of the weights to free the disk. The predictions are still valid then.
    if folder.weights.is_dir():
        sizes = file_sizes(folder.weights)
        if lost := [name for name, size in folder.record.weight_files.items() if sizes.get(name) != size]:
            raise DamagedError(
                f"{folder.weights / lost[0]} is missing, or is not of the size that was saved."
            )
    return folder


def find_whole_run(path: Path) -> RunFolder | None:
    with suppress(DamagedError):
        return open_whole_run(path)
    return None


def on_split(folders: Iterable[RunFolder], *splits: Split) -> list[RunFolder]:
    """Keep the runs on one of `splits`, and of a joint run the subtask that is.

    Only runs on the same split compete or vote together.
    """
    hashes = {split.hash for split in splits}
    by_path = {part.path: part for folder in folders for part in folder.per_subtask()}
    return [folder for folder in by_path.values() if folder.record.split_hash in hashes]


def without_averaged_folds(folders: Sequence[RunFolder]) -> list[RunFolder]:
    """Leave out the five folds of each cross-validated run, NAME+cv, that is among `folders`."""
    folds = {name for folder in folders if folder.record.is_pooled for name in folder.record.needs}
    return [folder for folder in folders if folder.name not in folds]


def best_on_dev(folders: Iterable[RunFolder]) -> RunFolder | None:
    def rank(folder: RunFolder) -> tuple[float, float, str]:
        scores = folder.record.dev_scores
        return -scores["f1"], -scores.get("exact_match", 0), folder.name

    return min(folders, key=rank, default=None)


def to_submit(folders: Sequence[RunFolder], splits: Iterable[Split]) -> RunFolder | None:
    """Pick the best run on the first of `splits` that has any: different splits never compete.

    If the profile marks some of those runs as preferred, only they are considered.
    """
    for split in splits:
        if candidates := on_split(without_averaged_folds(folders), split):
            return best_on_dev([folder for folder in candidates if folder.record.preferred] or candidates)
    return None
