"""The notebook's side of a run: its data, the runs that it may read, and the folder that it writes."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ifonly import places, progress, resuming
from ifonly.errors import IfonlyError, NoDataError
from ifonly.files import digest, sweep
from ifonly.inference.record import SUBTASK_OF_PART, write_model
from ifonly.runs import inputs, machine, more_rows, user_code
from ifonly.runs.assignment import Assignment
from ifonly.runs.by_hand import find_members
from ifonly.runs.folders import (
    HISTORY,
    REPORT,
    TRAINED,
    Contents,
    Predictions,
    RunFolder,
    RunRecord,
    on_split,
    prepare_contents,
)
from ifonly.runs.hashing import hash_file, hash_package
from ifonly.runs.inputs import Hashes, Inputs, Request, hash_data, hash_resources, name_checkpoints
from ifonly.runs.kernel import Kernel
from ifonly.runs.notebooks import Notebook, Parameters, as_json, recorded
from ifonly.runs.original import SavedBefore, as_in_original
from ifonly.runs.outputs import Outputs, Saveable
from ifonly.runs.parameters import check_parameters, parse_value, unknown
from ifonly.runs.plan import name_by_hand
from ifonly.runs.profiles import RunSpec
from ifonly.runs.reuse import TEST_HASHES, list_test_hashes
from ifonly.runs.status import Judge
from ifonly.task.dataset import SAMPLE, Dataset, load_dataset
from ifonly.task.splits import FROZEN, Split

_MOST_KEPT_BYTES = 300e6  # Larger weights are kept only with `keep_weights`.
_FEW_ROWS = 100
# A kernel keeps the code that it has imported, whatever happens to the files.
_hash_imported_package = cache(hash_package)


def start_run(
    notebook: str, namespace: dict[str, Any], subtask: int | None = None, names_data: bool = True
) -> "Run":
    """Begin a run of `notebook`, whose parameters are variables in `namespace`: pass `globals()`."""
    try:
        dataset = load_dataset(namespace.get("data_dir"))
    except NoDataError as error:
        print(f"{error}\nUntil then, this notebook uses the sample.")
        dataset = load_dataset(SAMPLE)
    assignment = Assignment.from_environment()
    if assignment and assignment.new_test:
        dataset = dataset.with_test_file(*assignment.new_test)
    if names_data:
        print(f"Data: {dataset.description}.")
    return Run(notebook, namespace, subtask, dataset, assignment)


class Run:
    """The runner gives a notebook its `assignment`. In Jupyter, the notebook works one out for itself."""

    def __init__(
        self,
        notebook: str,
        namespace: dict[str, Any],
        subtask: int | None,
        dataset: Dataset,
        assignment: Assignment | None,
    ) -> None:
        self.dataset, self.subtask = dataset, subtask
        self._given_name, self._namespace, self._kernel = notebook, namespace, Kernel(namespace)
        self._is_in_jupyter = assignment is None
        self._outputs = Outputs(Path(assignment.folder).parents[1]) if assignment else Outputs.of()
        self._assignment = assignment or self._assign_in_jupyter(is_saving=False)
        self._members = [RunFolder.open(self.siblings_dir / name) for name in self._assignment.needs]
        self._commit = machine.commit()  # now, since the checkout may change during a training
        self._first_parameters = self._assignment.parameters
        self._first_resources = hash_resources(self._first_parameters)
        user_code.start_tracking()
        self._tables_read = more_rows.hashes_read
        self._tables_read.clear()
        if (
            dataset.is_table and self._outputs.is_by_hand
        ):  # `ifonly list` loads no data for runs made by hand.
            self._tables_read[dataset.location] = hash_file(dataset.location)
        self._original = (
            RunFolder.open(Path(self._assignment.original)) if self._assignment.original else None
        )
        resuming.kept_weights = self._kept = resuming.KeptWeights(
            math.inf if namespace.get("keep_weights") else _MOST_KEPT_BYTES,
            self._original.trained_files if self._original else [],
        )
        progress.training_log = self._log = progress.TrainingLog(
            self._outputs.unfinished_history(self._name), self._outputs.root / "tensorboard" / self._name
        )
        resuming.shared_folder = (
            Path(self._assignment.shared_folder) if self._assignment.shared_folder else None
        )

        # Each version of a run has its own checkpoints, so an edit neither resumes nor deletes another's.
        version = name_checkpoints(self._name, self._describe_inputs().hashes)
        self._checkpoints = self._outputs.unfinished / f"{version}.{digest(self._hash_modules())}.checkpoints"
        sweep(self._checkpoints)
        self._started = self._assignment.started - resuming.seconds_before(self._checkpoints)
        resuming.keep_checkpoints_in(self._checkpoints, self._started)

    @cached_property
    def split(self) -> Split:
        """The split that the notebook's `split` parameter names, or else the frozen one."""
        if self.subtask is None:
            raise IfonlyError(
                "This run belongs to no subtask: pass one to start_run, or use run.dataset.splits."
            )
        return self._split_of(self.subtask)

    @property
    def is_by_hand(self) -> bool:
        """Whether a person runs the cells, in Jupyter or with papermill, and not `ifonly run`."""
        return self._is_in_jupyter

    @property
    def has_folds(self) -> bool:
        """Whether the run is part of a cross-validation. For an ensemble, that means `ifonly run --folds`."""
        request = Inputs.from_dict(self._assignment.inputs).request
        return bool(request and request.folds)

    @property
    def siblings_dir(self) -> Path:
        """The folder that holds this run's folder and those of its profile."""
        return self._outputs.runs

    @property
    def not_current(self) -> dict[str, str]:
        """The outdated and damaged runs beside this one, each with the reason."""
        return Judge(self._outputs).not_current() if self._is_in_jupyter else self._assignment.not_current

    @property
    def left_out(self) -> dict[str, str]:
        """The runs that `siblings` leaves out. A profile leaves out all that are not current."""
        return {} if self._outputs.is_by_hand else self.not_current

    def to_score(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return held-out `rows`, or only the first few if this run loads kept weights for a new test file.

        That saves time. `save` then takes the choices and held-out predictions from the original run.
        """
        self._kept.must_load = bool(self._original and self._original.trained_files)
        return rows.head(_FEW_ROWS) if self._kept.must_load else rows

    def siblings(self) -> list[RunFolder]:
        """List the finished runs beside this one, for a report. An ensemble declares its `members`."""
        left_out = self.left_out
        return self._warn_if_outdated([run for run in self._outputs.folders() if run.name not in left_out])

    def members(self, names: Sequence[str] = ()) -> list[RunFolder]:
        """List the runs to combine, or those of them in `names`.

        In a profile they are the declared needs. By hand they are the models that were run by hand, or added.
        """
        split, needs = self._split_of(self.subtask or 1), self._assignment.needs
        if self._outputs.is_by_hand and not needs:
            self._members = find_members(self._outputs, split, names, self._name, self._notebook_name)
            return self._warn_if_outdated(self._members)
        if not needs:
            raise IfonlyError("There are no runs to combine: list finished runs under `needs`.")
        by_name = {folder.name: folder for folder in on_split(self._members, split)}
        if others := [name for name in needs if name not in by_name]:
            raise IfonlyError(f"{others[0]} is on another subtask or split, so it cannot be a member.")
        found = {name: [need for need in needs if name in (need, *needs[need])] for name in names or needs}
        # The runner has checked the parameter `members`. A run that it names is missing only if it failed.
        checked = self._assignment.parameters.get("members") or ()
        if missing := [name for name in found if not found[name] and name not in checked]:
            raise unknown("finished run on this split", missing[0], by_name)
        chosen = dict.fromkeys(need for group in found.values() for need in group) if names else needs
        return self._warn_if_outdated([by_name[need] for need in chosen])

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
        if self._is_in_jupyter:
            self._assignment = self._assign_in_jupyter(is_saving=False)
        folder = self._write(
            [Contents(self._describe(), {} if report is None else {REPORT: report.encode()})]
        )
        if report is not None:
            print(f"The report is {places.shown(folder.path / REPORT)}")
        return folder

    @property
    def _name(self) -> str:
        return Path(self._assignment.folder).name

    @property
    def _notebook_name(self) -> str:
        return Path(self._assignment.notebook).stem

    def _split_of(self, subtask: int) -> Split:
        return self.dataset.split(subtask, str(self._assignment.parameters.get("split", FROZEN)))

    def _warn_if_outdated(self, folders: list[RunFolder]) -> list[RunFolder]:
        not_current = self.not_current
        for name in [folder.name for folder in folders if folder.name in not_current]:
            print(f"Warning: {name} is used, although it is {not_current[name]}.")
        return folders

    def _save(self, by_subtask: dict[int, Predictions], model: Saveable | None) -> RunFolder:
        if self._is_in_jupyter:
            self._assignment = self._assign_in_jupyter(is_saving=True)
        record, trained = self._describe(), self._kept.saved
        if self._original and self._kept.has_loaded:
            for original in self._original.per_subtask():
                if (subtask := original.record.subtask) in by_subtask:
                    split = self._split_of(subtask)
                    by_subtask[subtask] = as_in_original(by_subtask[subtask], original, split)
            # The notebook's model lacks the original's choices, such as its threshold.
            model = SavedBefore(self._original.weights) if self._original.weights.is_dir() else None
            training = self._original.record
            record = replace(record, seconds=training.seconds, hardware=training.hardware)
            trained = [path.read_bytes() for path in self._original.trained_files]
        contents = [prepare_contents(record, self._split_of(key), rows) for key, rows in by_subtask.items()]
        if trained and all(trained) and not self.dataset.new_test:
            contents[0].files[TEST_HASHES] = list_test_hashes(self.dataset)
            for number, weights in enumerate(trained, start=1):
                contents[0].files[f"{TRAINED}/{number:03}.safetensors"] = weights
        if history := self._read_history():
            contents[0].files[HISTORY] = history
        folder = self._write(contents, model)
        zips = [places.shown(part.submission) for part in folder.per_subtask()]
        print(f"Saved the run. Its {'submissions are' if zips[1:] else 'submission is'} {' and '.join(zips)}")
        if folder.inputs.cells:
            print(
                "It is marked as outdated, since the cells that ran are not those of the saved notebook. "
                "Save the notebook. If `ifonly list` still marks it, restart the kernel and run all cells."
            )
        return folder

    def _read_history(self) -> bytes:
        if self._original and self._kept.has_loaded:
            path = self._original.path / HISTORY
            return path.read_bytes() if path.is_file() else b""
        return self._log.as_csv().encode() if self._log.trainings else b""

    def _write(self, contents: list[Contents], model: Saveable | None = None) -> RunFolder:
        earlier = self._outputs.earlier_versions(self._name)
        with self._outputs.locked(self._name) if self._is_in_jupyter else nullcontext():  # The runner has it.
            folder = self._outputs.write_run(self._name, contents, self._describe_inputs(), model)
        for path in set(self._outputs.earlier_versions(self._name)) - set(earlier):
            print(f"The earlier version of {self._name} is now {places.shown(path)}")
        resuming.keep_checkpoints_in(None)
        resuming.discard(self._checkpoints)
        self._log.path.unlink(missing_ok=True)
        with suppress(OSError):
            self._outputs.unfinished.rmdir()
        return folder

    def _describe(self) -> RunRecord:
        return RunRecord(
            self._notebook_name,
            self.subtask,
            self._assignment.parameters,
            data=self.dataset.kind,
            data_hash=self.dataset.hash,
            needs={member.name: member.all_predictions_hash for member in self._members},
            seconds=round(time.time() - self._started, 1),
            hardware=machine.hardware(),
            libraries=machine.libraries(),
            commit=self._commit,
            **self._assignment.profile_fields,
        )

    def _describe_inputs(self) -> Inputs:
        """Complete the assigned hashes with those of what this kernel has really read."""
        assigned, parameters = Inputs.from_dict(self._assignment.inputs), self._assignment.parameters
        # A backbone that was not here at the start has been downloaded by now.
        resources = hash_resources(parameters) | {
            key: value
            for key, value in self._first_resources.items()
            if self._first_parameters.get(key) == parameters.get(key)
        }
        table = Path(str(parameters.get(inputs.MORE_ROWS))).expanduser().resolve()
        if table in self._tables_read:
            resources[inputs.MORE_ROWS] = self._tables_read[table]
        resources |= {f"{inputs.TABLE}{path}": value for path, value in self._tables_read.items()}
        read = hash_data(self.dataset) | {inputs.PACKAGE: _hash_imported_package()}
        read |= {inputs.RUN + member.name: member.all_predictions_hash for member in self._members}
        hashes = assigned.hashes | resources | read | self._hash_modules()
        return replace(assigned, hashes=hashes, keep_weights=bool(self._namespace.get("keep_weights")))

    def _hash_modules(self) -> Hashes:
        hashes = user_code.hash_user_code(Path(self._assignment.notebook).parent, self._kernel.history)
        return {inputs.MODULE + name: value for name, value in hashes.items()}

    def _assign_in_jupyter(self, is_saving: bool) -> Assignment:
        """Describe the run as a profile of one run, from the cells that ran and the variables' values."""
        notebook = self._kernel.find_notebook(self._given_name)
        values = self._read_parameters(notebook)
        if is_saving:
            self._kernel.check_before_saving(notebook, ["data_dir", *recorded(values)])
        defaults = notebook.defaults if notebook.is_bundled else self._kernel.read_parameters_cell(notebook)
        name, settings = name_by_hand(replace(notebook, defaults=defaults), values)
        parameters = recorded(values)
        run = RunSpec(
            name, notebook, parameters, Request(str(notebook.path), notebook.name, as_json(settings))
        )
        described = Inputs(Judge(self._outputs).expected_inputs(run), run.request)
        if (cells := self._kernel.list_cells(notebook)) and not notebook.ran_as_saved(cells):
            described = replace(
                described, hashes=described.hashes | {inputs.CODE: digest(cells)}, cells=cells
            )
        folder = str(self._outputs.runs / name)
        return Assignment(str(notebook.path), folder, time.time(), parameters, inputs=described.as_dict())

    def _read_parameters(self, notebook: Notebook) -> Parameters:
        """Return each parameter's value, as the user has set it."""
        defaults, variables = self._kernel.read_defaults(notebook), self._kernel.read_values()
        values = {name: variables.get(name, default) for name, default in defaults.items()}
        if inputs.VECTORS in values:  # The record must say "trained" if that was used in their place.
            values[inputs.VECTORS] = self._namespace.get(inputs.VECTORS, values[inputs.VECTORS])
        for name, text in values.items():
            # papermill's `-p flag false` gives the text "false", which Python would take for True.
            is_typed = isinstance(defaults[name], bool | int | float | list)
            if isinstance(text, str) and (is_typed or (defaults[name] is None and text in ("true", "false"))):
                parsed = {name: parse_value(text, defaults[name])}
                self._namespace[name] = check_parameters(replace(notebook, defaults=defaults), parsed)[name]
                values[name] = self._namespace[name]
        return values
