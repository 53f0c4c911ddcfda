"""The notebook's side of a run: its data, the runs that it may read, and the folder that it writes."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ifonly import places, resuming
from ifonly.errors import IfonlyError, NoDataError
from ifonly.files import digest
from ifonly.inference.record import SUBTASK_OF_PART, write_model
from ifonly.runs import machine
from ifonly.runs.assignment import Assignment
from ifonly.runs.by_hand import find_members, propose_names
from ifonly.runs.fingerprints import hash_imported_modules, hash_package, identify_downloads
from ifonly.runs.folders import (
    REPORT,
    Contents,
    Predictions,
    RunFolder,
    RunRecord,
    on_split,
    prepare_contents,
)
from ifonly.runs.notebooks import Kernel, read_notebook, recorded
from ifonly.runs.outputs import BY_HAND, Outputs, Saveable
from ifonly.runs.parameters import check_parameters, check_run_name, parse_value, unknown
from ifonly.task.dataset import SAMPLE, Dataset, load_dataset
from ifonly.task.splits import FROZEN, Split

# A kernel goes on with the code that it has imported, whatever happens to the files.
_hash_package_once = cache(hash_package)


def start_run(
    notebook: str, namespace: dict[str, Any], subtask: int | None = None, names_data: bool = True
) -> "Run":
    """Begin a run of `notebook`, whose parameters are variables in `namespace`: pass `globals()`."""
    try:
        dataset = load_dataset(namespace.get("data_dir"))
    except NoDataError as error:
        print(f"{error}\nUntil then, this notebook uses the sample.")
        dataset = load_dataset(SAMPLE)
    if names_data:
        print(f"Data: {dataset.description}.")
    return Run(notebook, namespace, subtask, dataset, Assignment.from_environment())


class Run:
    def __init__(
        self,
        notebook: str,
        namespace: dict[str, Any],
        subtask: int | None,
        dataset: Dataset,
        assignment: Assignment | None,
    ) -> None:
        self.dataset, self.subtask = dataset, subtask
        self._given_name, self._namespace, self._assignment = notebook, namespace, assignment
        if assignment:
            self._outputs = Outputs(Path(assignment.folder).parents[1])
            self._notebook = read_notebook(Path(assignment.notebook))
            self._defaults = self._notebook.defaults
        else:
            self._outputs, kernel = Outputs.of(BY_HAND), Kernel(namespace)
            self._notebook = kernel.find_notebook(notebook)
            self._defaults = kernel.read_defaults(self._notebook)
            self._parse_text_values()
        self._parameters = {name: namespace.get(name, default) for name, default in self._defaults.items()}
        self._commit = machine.commit()  # now, since the checkout may move on during a training
        self._members = (
            [RunFolder.open(self.siblings_dir / name) for name in assignment.needs] if assignment else []
        )
        self._saved: RunFolder | None = None

        # Each version of a run has its own checkpoints, so an edit neither resumes nor deletes another's.
        name = Path(assignment.folder).name if assignment else self._notebook.name
        self._checkpoints = self._outputs.checkpoints(name, self._describe_inputs().hash_inputs())
        self._started = assignment.started if assignment else time.time()
        self._started -= resuming.seconds_before(self._checkpoints)
        resuming.keep_checkpoints_in(self._checkpoints, self._started)

    def _parse_text_values(self) -> None:
        """papermill's `-p flag false` gives the text "false", which Python would take for True."""
        for name, default in self._defaults.items():
            value = self._namespace.get(name)
            if isinstance(value, str) and isinstance(default, bool | int | float | list):
                notebook = replace(self._notebook, defaults=self._defaults)
                self._namespace |= check_parameters(notebook, {name: parse_value(value, default)})
        if self._namespace.get("run_name"):
            check_run_name(str(self._namespace["run_name"]))  # now, and not after the training

    @cached_property
    def split(self) -> Split:
        """The split that the notebook's `split` parameter names, or else the frozen one."""
        if self.subtask is None:
            raise IfonlyError(
                "This run belongs to no subtask: pass one to start_run, or use run.dataset.splits."
            )
        return self._split_of(self.subtask)

    def _split_of(self, subtask: int) -> Split:
        return self.dataset.split(subtask, str(self._parameters.get("split", FROZEN)))

    @property
    def is_by_hand(self) -> bool:
        return self._assignment is None

    @property
    def siblings_dir(self) -> Path:
        """The folder that holds this run's folder and those of its profile."""
        return self._outputs.runs

    def siblings(self) -> list[RunFolder]:
        """List the finished runs beside this one, for a report. An ensemble declares its `members`."""
        return [folder for folder in self._outputs.folders() if folder.name not in self.left_out]

    @property
    def left_out(self) -> dict[str, str]:
        """The outdated and damaged runs that a report does not show, each with its fault."""
        return self._assignment.left_out if self._assignment else {}

    def members(self, names: Sequence[str] = ()) -> list[RunFolder]:
        """List the runs to combine, or those of them in `names`.

        In a profile they are the declared needs. By hand they are the models that were run by hand, or added.
        """
        split = self._split_of(self.subtask or 1)  # a run of both subtasks has its members' first
        if self._outputs.is_by_hand and not (self._assignment and self._assignment.needs):
            self._members = find_members(self._outputs, split, names)
            return self._members
        if not self._members:
            raise IfonlyError("There are no runs to combine: list finished runs under `needs`.")
        by_name = {folder.name: folder for folder in on_split(self._members, split)}
        if strangers := [folder.name for folder in self._members if folder.name not in by_name]:
            raise IfonlyError(f"{strangers[0]} is on another subtask or split, so it cannot be a member.")
        if missing := [name for name in names if name not in by_name]:
            raise unknown("finished run on this split", missing[0], by_name)
        return [by_name[name] for name in names or by_name]

    def saved_model(self) -> Path | None:
        """Make a model of the needs' weights, which lasts until this run is saved. None stands for `base`."""
        parts = {
            part: folder.as_part()
            for part, subtask in SUBTASK_OF_PART.items()
            for need in self._members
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
        """Write one run folder that serves both subtasks."""
        return self._save({1: detection, 2: spans}, model)

    def finish(self, report: str | None = None) -> RunFolder:
        """Write the folder of a run that predicts nothing, with its HTML `report` if it made one."""
        folder = self._write(
            [Contents(self._describe(), {} if report is None else {REPORT: report.encode()})]
        )
        if report is not None:
            print(f"The report is {places.shown(folder.path / REPORT)}")
        return folder

    def _save(self, by_subtask: dict[int, Predictions], model: Saveable | None) -> RunFolder:
        record = self._describe()
        contents = [prepare_contents(record, self._split_of(key), rows) for key, rows in by_subtask.items()]
        folder = self._write(contents, model)
        zips = [places.shown(part.submission) for part in folder.per_subtask()]
        print(f"Saved the run. Its {'submissions are' if zips[1:] else 'submission is'} {' and '.join(zips)}")
        return folder

    def _write(self, contents: list[Contents], model: Saveable | None = None) -> RunFolder:
        if self._assignment:
            name = Path(self._assignment.folder).name
        else:
            names = propose_names(self._notebook, self._parameters, self._outputs)
            name = next(name for name in names if self._may_take(name, contents))
        earlier = self._outputs.folder(name)
        if earlier and model is None and _is_first_half(contents, earlier):
            self._saved = earlier
        else:
            self._saved = self._outputs.write_run(name, contents, model)
        resuming.keep_checkpoints_in(None)
        resuming.discard(self._checkpoints)
        return self._saved

    def _may_take(self, name: str, contents: list[Contents]) -> bool:
        """A name is free unless it holds other predictions, or the same ones from other inputs."""
        earlier = self._outputs.folder(name)
        if not self._outputs.loses_nothing(name, contents):
            return earlier is not None and _is_first_half(contents, earlier)
        if earlier is None or earlier.record.subtask is None:
            return True
        gains_subtask = earlier == self._saved and len(contents) > len(earlier.per_subtask())
        return gains_subtask or earlier.record.fingerprint == contents[0].record.fingerprint

    def _describe_inputs(self) -> RunRecord:
        record = RunRecord(
            self._notebook.name,
            self.subtask,
            recorded(self._parameters),
            data=self.dataset.kind,
            data_hash=self.dataset.hash,
            code=self._notebook.code_hash,
            package=_hash_package_once(),
            modules=hash_imported_modules(self._notebook.path.parent),
            needs={member.name: member.all_predictions_hash for member in self._members},
            commit=self._commit,
            notebook_path=str(self._notebook.path) if self._outputs.is_by_hand else "",
        )
        return replace(record, **self._assignment.record) if self._assignment else record

    def _describe(self) -> RunRecord:
        unsaved_cells = [] if self._assignment else self._catch_up_with_kernel()
        record = self._describe_inputs()
        if unsaved_cells:
            record = replace(record, code=digest(unsaved_cells), cells=unsaved_cells)
        return replace(
            record,
            fingerprint=(self._assignment and self._assignment.fingerprint) or record.hash_inputs(),
            seconds=round(time.time() - self._started, 1),
            hardware=machine.hardware(),
            libraries=machine.libraries(),
            downloads=identify_downloads(record.parameters),  # only now is a first download there
        )

    def _catch_up_with_kernel(self) -> list[str]:
        """Read the file and the parameters anew. Return the cells that ran, if they are not the file's."""
        kernel = Kernel(self._namespace)
        self._notebook = kernel.find_notebook(self._given_name)
        for name, default in kernel.read_defaults(self._notebook).items():
            value = self._namespace.get(name, default)
            # A notebook may reuse a parameter's name for what it builds, as in `model = build(model)`.
            if isinstance(value, str | int | float | list | tuple | dict | None):
                self._parameters[name] = value
        return [] if self._notebook.ran_as_saved(kernel.cell_hashes) else kernel.cell_hashes


def _is_first_half(contents: list[Contents], joint: RunFolder) -> bool:
    """A notebook may save subtask 1, and later both. When it is run again, the first save adds nothing."""
    new, old = contents[0].record, joint.record
    is_same = (new.fingerprint, new.predictions_hash) == (old.fingerprint, old.predictions_hash)
    return is_same and old.is_joint and len(contents) == 1
