"""The notebook's side of a run: its data, the runs that it may read, and the folder that it writes."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from ifonly import places, resuming
from ifonly.columns import ID, PREDICTED_COLUMNS, PROBABILITY
from ifonly.documents.tables import Table
from ifonly.errors import IfonlyError, NoDataError
from ifonly.files import digest, staged_folder
from ifonly.inference.candidates import BOUNDARIES, NO_CONSEQUENT
from ifonly.inference.record import SUBTASK_OF_PART, default_model, write_model
from ifonly.runs import downloads, machine
from ifonly.runs.assignment import Assignment
from ifonly.runs.deciding_code import code_of
from ifonly.runs.fingerprints import fingerprint_of
from ifonly.runs.folders import (
    OUT_OF_FOLD,
    REPORT,
    SECOND_SUBTASK,
    WEIGHTS,
    RunFolder,
    RunRecord,
    file_sizes,
    on_split,
    run_folders,
)
from ifonly.runs.naming import slug
from ifonly.runs.notebooks import Notebook, find_notebook, read_notebook, recorded
from ifonly.runs.outputs import Outputs
from ifonly.runs.schema import unknown
from ifonly.task.dataset import SAMPLE, Dataset, load_dataset
from ifonly.task.scores import score
from ifonly.task.splits import FROZEN, Split
from ifonly.task.submissions import checked_csv, submission_zip, zip_name

# What an ensemble needs of its members, beside the submission's columns.
_BELIEF_COLUMNS = {1: [PROBABILITY], 2: [*BOUNDARIES, NO_CONSEQUENT]}
_FIRST_NOTEBOOK = {1: "04_transformer", 2: "09_spans_qa"}


class Saveable(Protocol):
    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Predictions:
    """These are a run's results on one subtask. `Run.save` explains the fields."""

    dev: pd.DataFrame
    test: pd.DataFrame
    choices: dict[str, Any] | None = None
    out_of_fold: tuple[pd.DataFrame, pd.DataFrame] | None = None


def start_run(
    notebook: str, namespace: Mapping[str, Any], subtask: int | None = None, names_data: bool = True
) -> "Run":
    """Begin a run of `notebook`, whose parameters are variables in `namespace`: pass `globals()`."""
    assignment = Assignment.from_environment()
    source = read_notebook(Path(assignment.notebook)) if assignment else _open_in_jupyter(notebook)
    data_dir = namespace.get("data_dir")
    try:
        dataset = load_dataset(data_dir)
    except NoDataError as error:
        print(f"{error}\nUntil then, this notebook uses the sample.")
        dataset = load_dataset(SAMPLE)
    if names_data:
        print(f"Data: {dataset.description}.")
    return Run(source, namespace, subtask, dataset, assignment)


class Run:
    def __init__(
        self,
        notebook: Notebook,
        namespace: Mapping[str, Any],
        subtask: int | None,
        dataset: Dataset,
        assignment: Assignment | None,
    ) -> None:
        self.dataset, self.subtask = dataset, subtask
        self._notebook, self._namespace, self._assignment = notebook, namespace, assignment
        self._started = assignment.started if assignment else time.time()
        self._scheme = namespace.get("split", FROZEN) if "split" in notebook.defaults else FROZEN
        self._commit = machine.commit()  # now, since the checkout may move on during a training
        self._members: list[RunFolder] = []
        self._checkpoints = self._keep_checkpoints()

    @cached_property
    def split(self) -> Split:
        """This is the split that the notebook's `split` parameter names, or else the frozen one."""
        if self.subtask is None:
            raise IfonlyError(
                "This run belongs to no subtask: pass one to start_run, or use run.dataset.splits."
            )
        return self.dataset.split(self.subtask, self._scheme)

    @property
    def is_by_hand(self) -> bool:
        return self._assignment is None

    @property
    def siblings_dir(self) -> Path:
        """This folder holds this run's folder and those of its profile."""
        if self._assignment:
            return Path(self._assignment.folder).parent
        return places.outputs_dir() / "interactive" / "runs"

    def siblings(self) -> list[RunFolder]:
        """List the finished runs beside this one, for a report. An ensemble declares its `members`."""
        return [folder for folder in run_folders(self.siblings_dir) if folder.name not in self.left_out]

    @property
    def left_out(self) -> dict[str, str]:
        """These are the outdated and damaged runs that a report does not show, each with its fault."""
        return self._assignment.left_out if self._assignment else {}

    def members(self, names: Sequence[str] = ()) -> list[RunFolder]:
        """List the runs to combine, or those of them in `names`.

        Under the runner they are the declared needs. By hand they are the models that were run by hand.
        """
        if self._assignment:
            offered = [RunFolder.open(self.siblings_dir / name) for name in self._assignment.needs]
            usable = on_split(offered, self.split)
            if strangers := [folder.name for folder in offered if not on_split([folder], self.split)]:
                raise IfonlyError(f"{strangers[0]} is on another subtask or split, so it cannot be a member.")
        else:
            offered = on_split(self.siblings(), self.split)
            usable = [folder for folder in offered if not folder.record.needs]
        if not usable:
            remedy = "list finished runs under `needs`" if self._assignment else "run {}.ipynb first"
            raise IfonlyError(
                f"There are no runs on this data to combine in {places.shown(self.siblings_dir)}: "
                f"{remedy.format(_FIRST_NOTEBOOK[self.split.subtask])}."
            )
        by_name = {folder.name: folder for folder in usable}
        if missing := [name for name in names if name not in by_name]:
            raise unknown("finished run on this split", missing[0], by_name)
        self._members = [by_name[name] for name in names] or usable
        return self._members

    def saved_model(self) -> Path | None:
        """Return a model's folder, if there is one. It lasts until this run is saved.

        Under the runner it is made of the needs' weights. By hand it is the one that `ifonly predict` uses.
        """
        if not self._assignment:
            with suppress(IfonlyError):
                return default_model()
            return None
        needs = [RunFolder.open(self.siblings_dir / name) for name in self._assignment.needs]
        parts = {
            part: folder.as_part()
            for part, subtask in SUBTASK_OF_PART.items()
            for need in needs
            for folder in need.per_subtask()
            if folder.record.subtask == subtask and folder.weights.is_dir()
        }
        if "detector" not in parts:
            return None
        write_model(self._checkpoints / "model", parts, self.dataset.kind)
        return self._checkpoints / "model"

    def save(
        self,
        dev: pd.DataFrame,
        test: pd.DataFrame,
        model: Saveable | None = None,
        choices: dict[str, Any] | None = None,
        out_of_fold: tuple[pd.DataFrame, pd.DataFrame] | None = None,
    ) -> RunFolder:
        """Check the predictions, one row per sentence in the split's order, and write the run folder.

        `choices` records what was chosen on dev, such as a threshold. `model` is saved if it is given.
        A run on a fold passes `out_of_fold`: the fold's rows, and its predictions for them.
        """
        return self._save({self.split.subtask: Predictions(dev, test, choices, out_of_fold)}, model)

    def save_joint(
        self, detection: Predictions, spans: Predictions, model: Saveable | None = None
    ) -> RunFolder:
        """Write one run folder that serves both subtasks, each on its frozen split."""
        return self._save({1: detection, 2: spans}, model)

    def _save(self, by_subtask: dict[int, Predictions], model: Saveable | None) -> RunFolder:
        path = self._describe()[0]
        with staged_folder(path) as draft:
            if model is not None:
                model.save(draft / WEIGHTS)
            about = {"is_joint": len(by_subtask) > 1, "weight_files": file_sizes(draft / WEIGHTS)}
            records = [
                self._write_predictions(draft / place, subtask, predictions, about)
                for place, (subtask, predictions) in zip(
                    ("", SECOND_SUBTASK), by_subtask.items(), strict=False
                )
            ]
        self._drop_checkpoints()
        folder = RunFolder(path, records[0])
        zips = [places.shown(part.submission) for part in folder.per_subtask()]
        print(f"Saved the run. Its {'submissions are' if zips[1:] else 'submission is'} {' and '.join(zips)}")
        return folder

    def _write_predictions(
        self, folder: Path, subtask: int, predictions: Predictions, about: dict[str, Any]
    ) -> RunRecord:
        split = self.dataset.split(subtask, self._scheme)
        tables = {
            "dev": _table(subtask, split.dev, predictions.dev, "dev"),
            "test": _table(subtask, split.test, predictions.test, "test"),
        }
        if predictions.out_of_fold is not None:
            tables[OUT_OF_FOLD] = _table(subtask, *predictions.out_of_fold, "out-of-fold")
        texts = {half: table.to_csv(index=False, lineterminator="\n") for half, table in tables.items()}
        _, record = self._describe(
            subtask=subtask,
            split=f"{len(split.train)}/{len(split.dev)}",
            split_hash=split.hash,
            dev_scores=score(subtask, split.dev, tables["dev"]),
            predictions_hash=digest(texts),
            choices=predictions.choices or {},
            **about,
        )
        record.write(folder)
        for half, text in texts.items():
            (folder / f"{half}.csv").write_bytes(text.encode())
        (folder / zip_name(subtask)).write_bytes(submission_zip(subtask, split.test, tables["test"]))
        return record

    def finish(self, report: str | None = None) -> RunFolder:
        """Write the folder of a run that predicts nothing, with its HTML `report` if it made one."""
        path, record = self._describe()
        with staged_folder(path) as draft:
            if report is not None:
                (draft / REPORT).write_text(report, encoding="utf-8")
            record.write(draft)
        self._drop_checkpoints()
        if report is not None:
            print(f"The report is {places.shown(path / REPORT)}")
        return RunFolder(path, record)

    def _keep_checkpoints(self) -> Path:
        """Choose the folder for checkpoints, and delete those of any other version of the run."""
        assignment = self._assignment or self._by_hand(self._parameters())
        folder = Outputs(self.siblings_dir.parent).checkpoints(Path(assignment.folder).name)
        for other in folder.glob("*"):
            if other.name != assignment.fingerprint:
                resuming.discard(other)
        self._started -= resuming.seconds_before(folder / assignment.fingerprint)
        resuming.keep_checkpoints_in(folder / assignment.fingerprint, self._started)
        return folder

    def _drop_checkpoints(self) -> None:
        resuming.keep_checkpoints_in(None)
        resuming.discard(self._checkpoints)

    def _parameters(self) -> dict[str, Any]:
        """Read the parameters as they are now, since a reader may have changed one."""
        values = {
            name: self._namespace.get(name, default) for name, default in self._notebook.defaults.items()
        }
        return json.loads(json.dumps(recorded(values), default=str))

    def _describe(self, **results: Any) -> tuple[Path, RunRecord]:
        """Return the run's folder and its record."""
        parameters = self._parameters()
        assignment = self._assignment or self._by_hand(parameters)
        path = Path(assignment.folder)
        needs = [RunFolder.open(path.parent / name) for name in assignment.needs]
        return path, RunRecord(
            notebook=self._notebook.name,
            parameters=parameters,
            fingerprint=assignment.fingerprint,
            data=self.dataset.kind,
            seconds=round(time.time() - self._started, 1),
            hardware=machine.hardware(),
            libraries=machine.libraries(),
            needs={need.name: need.all_predictions_hash for need in needs},
            paper_row=assignment.paper_row,
            substitute=assignment.substitute,
            code=assignment.code,
            commit=self._commit,
            data_hash=self.dataset.hash,
            downloads=downloads.identities(parameters),
            variant_of=assignment.variant_of,
            preferred=assignment.preferred,
            **{"subtask": self.subtask, **results},
        )

    def _by_hand(self, parameters: dict[str, Any]) -> Assignment:
        # The hash covers every value, not just those that differ from the defaults: editing the
        # parameters cell changes the defaults too.
        values = digest([parameters, self.dataset.hash])[:6]
        name = "-".join(
            filter(
                None,
                [
                    self._notebook.name,
                    slug(parameters.get("backbone") or parameters.get("vectors", "")),
                    values,
                ],
            )
        )
        needs = [member.record.fingerprint for member in self._members]
        code = code_of(self._notebook)
        return Assignment(
            notebook=str(self._notebook.path),
            folder=str(self.siblings_dir / name),
            fingerprint=fingerprint_of(code, parameters, self.dataset.hash, needs),
            started=self._started,
            needs=[member.name for member in self._members],
            code=code.hash,
        )


def _open_in_jupyter(name: str) -> Notebook:
    """Read the file that Jupyter has open, which may be a renamed copy, or else the notebook `name`."""
    opened = Path(os.environ.get("JPY_SESSION_NAME", ""))
    if opened.suffix == ".ipynb" and opened.is_file():
        try:
            return read_notebook(opened)
        except IfonlyError:
            pass  # a scratch notebook that calls start_run for its data
    return find_notebook(name, beside=Path.cwd())


def _table(subtask: int, rows: pd.DataFrame, predictions: pd.DataFrame, half: str) -> pd.DataFrame:
    name = f"The table of {half} predictions"
    if len(predictions) != len(rows):
        raise IfonlyError(f"{name} has {len(predictions)} rows, but there are {len(rows)} sentences.")
    columns = [*PREDICTED_COLUMNS[subtask], *_BELIEF_COLUMNS[subtask]]
    Table(name, predictions).require(columns)
    if subtask == 1 and not predictions[PROBABILITY].between(0, 1).all():
        raise IfonlyError(f"{name} has a probability that is not between 0 and 1.")
    table = predictions if ID in predictions else predictions.assign(**{ID: rows[ID].values})
    checked_csv(subtask, rows, table, name)
    return table[[ID, *columns]]
