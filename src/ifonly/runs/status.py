"""Judge run folders: which are current, and why each of the others is not."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from pathlib import Path

from ifonly.errors import DamagedError, IfonlyError, NoDataError
from ifonly.files import digest
from ifonly.runs.fingerprints import hash_file, hash_package, identify_downloads
from ifonly.runs.folders import RunFolder, RunRecord, open_whole_run
from ifonly.runs.folds import FOLD_IN_NAME
from ifonly.runs.notebooks import Parameters, find_notebook, recorded
from ifonly.runs.outputs import BY_HAND, Outputs
from ifonly.runs.parameters import LONGEST_SUFFIX
from ifonly.runs.profiles import Profile, RunSpec, load_profile
from ifonly.runs.vector_runs import TRAINED_NAME, has_other_vectors, vectors_of, with_available_vectors
from ifonly.task.dataset import Dataset, load_dataset

ABOUT_ACCEPT = "If you know that the change affects no prediction, press Ctrl-C, and add --accept."
_VECTORS = "file of word vectors"


class Freshness(StrEnum):
    CURRENT = "current"
    OUTDATED = "outdated"
    DAMAGED = "damaged"
    ABSENT = "absent"


@dataclass(frozen=True)
class RunStatus:
    name: str
    state: Freshness
    reason: str = ""
    folder: RunFolder | None = None  # None if it is absent or damaged

    @property
    def current_folder(self) -> RunFolder | None:
        return self.folder if self.state is Freshness.CURRENT else None

    def __str__(self) -> str:
        return f"{self.state}: {self.reason}" if self.reason else str(self.state)


class Judge:
    """`runs` are all that the profile lists, and those that flags have added to them.

    Without a `dataset`, each run is taken to be on the right data.
    """

    def __init__(self, runs: Iterable[RunSpec], dataset: Dataset | None, outputs: Outputs) -> None:
        self._runs, self._dataset, self._outputs = {run.name: run for run in runs}, dataset, outputs
        self.package = hash_package()
        self._statuses: dict[str, RunStatus] = {}

    def forget(self) -> None:
        """Look at the folders anew, after one was written."""
        self._statuses.clear()

    def status(self, name: str) -> RunStatus:
        if name not in self._statuses:
            # This stands meanwhile, so that two folders which name each other as needs cannot loop.
            self._statuses[name] = RunStatus(name, Freshness.ABSENT)
            self._statuses[name] = self._judge(name)
        return self._statuses[name]

    def competing(self) -> list[RunFolder]:
        """List the current runs that predict. They compete for the submissions, and appear in the report."""
        folders = [self.status(name).current_folder for name in self._outputs.names()]
        return [folder for folder in folders if folder and folder.record.subtask]

    def left_out(self) -> dict[str, str]:
        """Name the outdated and damaged runs that would otherwise compete, each with its fault."""
        return {
            status.name: str(status)
            for status in map(self.status, self._outputs.names())
            if not status.current_folder
            and (status.folder is None or status.folder.record.subtask)
            and not (status.name in self._runs and self._runs[status.name].notebook.is_report)
        }

    def usable_needs(self, run: RunSpec) -> list[RunFolder]:
        """List the needs that are current. By hand, runs of earlier code are there to be combined too."""
        takes_outdated = self._outputs.is_by_hand and not run.is_pooled
        statuses = map(self.status, run.needs)
        return [
            status.folder
            for status in statuses
            if status.folder and (takes_outdated or status.current_folder)
        ]

    def accept(self, name: str, dry_run: bool = False) -> list[RunStatus]:
        """Count an outdated run and its needs as current from now on. Return the statuses that they had."""
        status = self.status(name)
        folder = status.folder
        if folder is None or self._is_on_other_data(folder) or not (run := self._find_run(folder)):
            return []
        if status.current_folder:
            return []
        self._statuses[name] = RunStatus(name, Freshness.CURRENT, folder=folder)
        needs = run.needs if run.is_pooled or not self._outputs.is_by_hand else ()
        accepted = [earlier for need in needs for earlier in self.accept(need, dry_run)]
        if not dry_run:
            folder.update_record(
                accepted=[*folder.record.accepted, f"{date.today()}: {status.reason}"],
                accepted_for=_hash_with_downloads(self.as_of_today(folder, run)),
            )
        return [*accepted, status]

    def as_of_today(self, folder: RunFolder, run: RunSpec) -> RunRecord:
        """Return the folder's record with the inputs that `run` would have if it ran now."""
        record = folder.record
        needs = {need.name: need.all_predictions_hash for need in self.usable_needs(run)}
        today = replace(record, parameters=recorded(run.parameters), package=self.package, needs=needs)
        if run.is_pooled and needs:
            return today  # its folds answer for the rest
        if run.is_pooled and record.restored_for:
            # The reference keeps no folds, so a pool from there answers for itself.
            today = replace(today, needs=record.needs)
        # A finished run needs its downloads no longer, so one that is now absent is no change.
        present = identify_downloads(run.parameters) if record.downloads else {}
        downloads = {name: present.get(name, used) for name, used in record.downloads.items()}
        with suppress(IfonlyError):
            if not record.restored_for and has_other_vectors(run, record.choices.get("vectors")):
                downloads[_VECTORS] = "another"
        return replace(
            today,
            code=record.code if run.notebook.ran_as_saved(record.cells) else run.notebook.code_hash,
            modules={name: hash_file(run.notebook.path.parent / name) for name in record.modules},
            downloads=downloads,
        )

    def _judge(self, name: str) -> RunStatus:
        path = self._outputs.place_of(name, self._dataset) if self._dataset else self._outputs.runs / name
        if not path.is_dir():
            return RunStatus(name, Freshness.ABSENT)
        try:
            folder = open_whole_run(path)
        except DamagedError as error:
            return RunStatus(name, Freshness.DAMAGED, str(error))
        change = self._find_change(folder)
        return RunStatus(name, Freshness.OUTDATED if change else Freshness.CURRENT, change, folder)

    def _is_on_other_data(self, folder: RunFolder) -> bool:
        return self._dataset is not None and not folder.is_on(self._dataset)

    def _find_change(self, folder: RunFolder) -> str:
        record, run = folder.record, self._find_run(folder)
        if self._is_on_other_data(folder):
            return "it was made on other data"
        if record.is_added and folder.name not in self._runs:
            return ""
        if run is None:
            return "its notebook is gone" if self._outputs.is_by_hand else "it is no longer in the profile"
        if run.notebook.is_report:
            return ""  # it has a fingerprint of its own, which the runner checks
        today = self.as_of_today(folder, run)
        if record.restored_for == today.hash_inputs() or record.accepted_for == _hash_with_downloads(today):
            return ""
        if not has_parameters_of(record, run):
            return "its parameters have changed"
        if not record.package:
            return "it was made by an earlier version of ifonly"
        if record.code != today.code:
            return "its code has changed"
        if edited := [name for name in record.modules if record.modules[name] != today.modules[name]]:
            return f"the module {edited[0]} has changed"
        if other := [name for name in today.downloads if record.downloads.get(name) != today.downloads[name]]:
            return f"its {other[0]} has changed"
        if record.package != today.package:
            return "ifonly's own code has changed"
        return (
            "a run that it needs has changed"
            if list(record.needs.items()) != list(today.needs.items())
            else ""
        )

    def _find_run(self, folder: RunFolder) -> RunSpec | None:
        """Find what would make `folder` again. One that is not listed has its own parameters and needs."""
        record, run = folder.record, self._runs.get(folder.name)
        if run and (run.needs or not self._outputs.is_by_hand):
            return run
        if run:  # by hand, a notebook may have found members for itself
            return replace(run, needs=tuple(record.needs))
        origins = [run for run in self._runs.values() if _is_variant(folder, run)]
        notebook = origins[0].notebook if origins else None
        if self._outputs.is_by_hand:
            with suppress(IfonlyError):
                notebook = find_notebook(record.notebook, beside=Path(record.notebook_path).parent)
        if notebook is None:
            return None
        parameters = notebook.defaults | record.parameters
        if not self._outputs.is_by_hand:
            parameters |= _find_inherited(folder.name, origins)
        return RunSpec(folder.name, notebook, parameters, tuple(record.needs), is_pooled=record.is_pooled)


def has_parameters_of(record: RunRecord, run: RunSpec) -> bool:
    """A parameter that the notebook has gained since the run was at its default."""
    then = recorded(run.notebook.defaults) | record.parameters
    return all(then.get(name) == value for name, value in recorded(run.parameters).items())


def _hash_with_downloads(record: RunRecord) -> str:
    return digest([record.hash_inputs(), record.downloads])


def _is_variant(folder: RunFolder, run: RunSpec) -> bool:
    """Tell whether a flag made `folder` from `run`. A record of version 1 shows that only by its name."""
    if folder.record.notebook != run.notebook.name:
        return False
    names = {run.name, run.listed_as or run.name}
    if folder.record.code:
        return folder.record.variant_of in names
    if isinstance(vectors := vectors_of(run), str):
        names |= {name.replace(vectors, stand_in) for name in names for stand_in in ("vectors", TRAINED_NAME)}
    return any(folder.name.startswith(f"{name}+") for name in names)


def _find_inherited(name: str, origins: Iterable[RunSpec]) -> Parameters:
    """Return what a variant takes from the profile: the parameters that its name does not set."""
    for run in origins:
        changes = name.removeprefix(FOLD_IN_NAME.sub("", run.name))
        # A name that was cut short, or given by run_name, does not tell.
        if not run.is_variant and changes.startswith("+") and len(changes) <= LONGEST_SUFFIX:
            own = {"fold", "members", *re.findall(r"\+(\w+)=", changes)}
            return {key: value for key, value in run.parameters.items() if key not in own}
    return {}


def list_runs_here(profile: Profile, outputs: Outputs) -> list[RunSpec]:
    """List the profile's runs as they are named in `outputs`, where some may have gone without vectors."""
    # Asking which word vectors can be had may take seconds, so ask only if a run went without.
    if any(TRAINED_NAME in name for name in outputs.names()):
        return with_available_vectors(profile.runs, outputs.folder)[0]
    return profile.runs


def run_statuses(profile: str | None, data: str | None = None, out: Path | None = None) -> list[RunStatus]:
    """Judge each run folder of `profile`, or without one, each run that was made by hand."""
    loaded = load_profile(profile) if profile and profile != BY_HAND else Profile(BY_HAND, [])
    outputs = Outputs.of(loaded.name, out)
    dataset = None  # runs by hand need share no data, and the task's files need not be here
    if data or not outputs.is_by_hand:
        with suppress(NoDataError):
            dataset = load_dataset(data or loaded.data, may_download=False)
    judge = Judge(list_runs_here(loaded, outputs), dataset, outputs)
    return [judge.status(name) for name in outputs.names()]
