"""Tell which runs are current, by comparing the hashes that each has stored with those of its inputs now."""

import dataclasses
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from graphlib import TopologicalSorter
from pathlib import Path

from ifonly.errors import DamagedError, IfonlyError, NoDataError
from ifonly.files import digest
from ifonly.runs import inputs
from ifonly.runs.folders import REPORT, RunFolder, RunRecord, find_whole_run, open_whole_run
from ifonly.runs.hashing import REPORT_CODE, hash_code_file, hash_file, hash_package
from ifonly.runs.inputs import (
    Hashes,
    Inputs,
    Request,
    find_changes,
    hash_data,
    hash_parameters,
    hash_resources,
)
from ifonly.runs.outputs import Outputs
from ifonly.runs.plan import list_all_runs
from ifonly.runs.profiles import BY_HAND, Profile, RunSpec, load_profile
from ifonly.task.dataset import Dataset, load_dataset, load_test_labels


class State(StrEnum):
    CURRENT = "current"
    OUTDATED = "outdated"
    DAMAGED = "damaged"
    ABSENT = "absent"


@dataclass(frozen=True)
class RunStatus:
    name: str
    state: State
    reason: str = ""
    folder: RunFolder | None = None  # None if it is absent or damaged
    # True for a current run, and for a run by hand that is outdated only because it uses an outdated run.
    needs_no_rerun: bool = False

    @property
    def current_folder(self) -> RunFolder | None:
        return self.folder if self.state is State.CURRENT else None

    def __str__(self) -> str:
        return f"{self.state}: {self.reason}" if self.reason else str(self.state)


class Judge:
    """Gives the status of each run in `outputs`.

    A run that is `planned` is compared with that plan, and any other with its own stored request.
    Without a `profile`, that is loaded from the request too. Without a `dataset`, the data is not compared.
    """

    def __init__(
        self,
        outputs: Outputs,
        profile: Profile | None = None,
        dataset: Dataset | None = None,
        planned: Iterable[RunSpec] = (),
    ) -> None:
        self.outputs, self._dataset = outputs, dataset
        self._profile = None if outputs.is_by_hand else profile
        self._planned = {run.name: run for run in planned}
        self._profiles: dict[str, Profile | None] = {}
        self.clear_cache()

    def clear_cache(self) -> None:
        self._statuses: dict[str, RunStatus] = {}
        self._package = hash_package()

    def status(self, name: str) -> RunStatus:
        if name not in self._statuses:
            # A placeholder that breaks dependency cycles.
            self._statuses[name] = RunStatus(name, State.ABSENT)
            self._statuses[name] = self._find_status(name)
        return self._statuses[name]

    def statuses(self) -> list[RunStatus]:
        return [self.status(name) for name in self.outputs.names()]

    def competing(self) -> list[RunFolder]:
        """List the current runs that predict. They compete for the submissions, and appear in the report."""
        return [status.folder for status in self._predicting() if status.folder and status.current_folder]

    def not_current(self) -> dict[str, str]:
        """Name the outdated and damaged runs that would otherwise compete, each with the reason."""
        return {status.name: str(status) for status in self._predicting() if not status.current_folder}

    def usable_need(self, name: str, is_fold: bool = False) -> RunFolder | None:
        """Return a run that another may read. It must be current, unless it is a member by hand."""
        status = self.status(name)
        if not self.outputs.is_by_hand:
            return status.current_folder
        return status.folder if status.needs_no_rerun or not is_fold else None

    def expected_inputs(self, run: RunSpec, folder: RunFolder | None = None) -> Hashes:
        """Hash the inputs that `run` has now. Some of them are known only from the `folder` that it wrote."""
        stored = folder.inputs if folder else Inputs()
        is_saved_since = stored.cells and run.notebook.ran_as_saved(stored.cells)
        hashes = {
            **hash_parameters(run.parameters),
            inputs.CODE: stored.hashes[inputs.CODE] if is_saved_since else run.notebook.code_hash,
            inputs.PACKAGE: self._package,
            inputs.NEEDS: digest([run.needs, self._describe_listed_needs(run)]),
            **(hash_data(self._dataset) if self._dataset else {}),
            **hash_resources(run.parameters),
        }
        for key in stored.hashes:
            if key.startswith(inputs.MODULE):
                hashes[key] = hash_code_file(run.notebook.path.parent / key.removeprefix(inputs.MODULE))
            elif key.startswith(inputs.TABLE) and (found := hash_file(Path(key.removeprefix(inputs.TABLE)))):
                hashes[key] = found
        for name in self._list_needs(run, folder):
            # A cross-validated run stays current without its folds, which the reference does not keep.
            if not (run.is_average and self.status(name).state is State.ABSENT):
                need = self.usable_need(name, run.is_average)
                hashes[inputs.RUN + name] = need.all_predictions_hash if need else ""
        if run.notebook.is_report:
            hashes[inputs.REPORTED] = self._hash_reported()
        return hashes

    def look_in_history(self, name: str) -> RunFolder | None:
        """Find an earlier version that is current, if the newest is not. It then gives the run's status."""
        for path in [] if self.status(name).needs_no_rerun else self.outputs.earlier_versions(name):
            with suppress(DamagedError):
                status = self._compare(name, RunFolder.open(path))
                if status.needs_no_rerun and find_whole_run(path):
                    self._statuses[name] = status
                    return status.folder
        return None

    def accept(self, names: Iterable[str], dry_run: bool = False) -> list[RunStatus]:
        """Count the outdated runs among `names` as current from now on. Return the statuses that they had."""
        accepted = []
        for name in self._put_in_order(names):
            self._statuses.pop(name, None)  # A run that it needs may just have been accepted.
            folder = self._find_version_to_accept(name)
            run = self.find_run(name, folder) if folder else None
            changes = self.find_changes(run, folder) if run and folder else {}
            if not (run and folder and _is_acceptable(changes)):
                continue
            status = RunStatus(name, State.OUTDATED, ", and ".join(changes.values()), folder)
            accepted.append(status)
            notes = [*folder.inputs.accepted, f"{date.today()}: {status.reason}"]
            new = replace(folder.inputs, request=run.request_with_needs, cells=[], accepted=notes)
            hashes = self.expected_inputs(run, replace(folder, inputs=new))
            if not dry_run:
                with self.outputs.locked(name):
                    replace(new, hashes=hashes).write(folder.path)
                    folder = self.outputs.bring_back(name, folder)
            self._statuses[name] = RunStatus(name, State.CURRENT, folder=folder, needs_no_rerun=True)
        return accepted

    def may_accept(self, name: str) -> bool:
        folder = self.status(name).folder
        run = self.find_run(name, folder) if folder and not self._is_on_other_data(folder) else None
        return bool(run and folder and _is_acceptable(self.find_changes(run, folder)))

    def _put_in_order(self, names: Iterable[str]) -> list[str]:
        """Order `names` so that each comes after those of them that it needs."""
        needs = {name: folder.record.needs if (folder := self.status(name).folder) else {} for name in names}
        return [name for name in TopologicalSorter(needs).static_order() if name in needs]

    def _find_version_to_accept(self, name: str) -> RunFolder | None:
        """Return the newest version on this data, unless some version is current without being accepted."""
        newest = self.status(name).folder
        if newest is None or self.status(name).needs_no_rerun or self.look_in_history(name):
            return None
        versions = filter(None, map(find_whole_run, [newest.path, *self.outputs.earlier_versions(name)]))
        return next((version for version in versions if not self._is_on_other_data(version)), None)

    def _find_status(self, name: str) -> RunStatus:
        if not (self.outputs.runs / name).is_dir():
            return RunStatus(name, State.ABSENT)
        try:
            return self._compare(name, open_whole_run(self.outputs.runs / name))
        except DamagedError as error:
            return RunStatus(name, State.DAMAGED, str(error))

    def _compare(self, name: str, folder: RunFolder) -> RunStatus:
        run = self.find_run(name, folder)
        if self._is_on_other_data(folder):
            reason = inputs.OTHER_DATA
        elif run is not None:
            reason = next(iter(self.find_changes(run, folder).values()), "")
            reason = reason or ("its page is missing" if _lacks_report(run, folder) else "")
        elif folder.record.is_added:
            reason = ""
        elif folder.inputs.request is None:
            reason = inputs.EARLIER_VERSION
        elif self._profile:
            reason = "it is no longer in the profile"
        else:
            reason = "its notebook or profile is gone or unreadable"
        if reason:
            return RunStatus(name, State.OUTDATED, reason, folder)
        needs = [need for need in folder.record.needs if self.status(need).state is State.OUTDATED]
        if needs and self.outputs.is_by_hand:
            return RunStatus(
                name, State.OUTDATED, f"it uses {needs[0]}, which is outdated", folder, needs_no_rerun=True
            )
        return RunStatus(name, State.CURRENT, folder=folder, needs_no_rerun=True)

    def find_changes(self, run: RunSpec, folder: RunFolder) -> dict[str, str]:
        recorded, expected = hash_recorded_inputs(folder.record, run), self.expected_inputs(run, folder)
        if inputs.CODE not in folder.inputs.hashes:
            return find_changes(recorded, expected) | {inputs.CODE: inputs.EARLIER_VERSION}
        return find_changes(recorded | folder.inputs.hashes, expected)

    def find_run(self, name: str, folder: RunFolder) -> RunSpec | None:
        """Return the run that would make `folder` again, or None if nothing would."""
        request = folder.inputs.request
        if name in self._planned:
            return self._planned[name]
        if request is None:  # It is from an earlier release, so only its name says what it is.
            listed_runs = list_all_runs(self._profile) if self._profile and self._profile.find(name) else []
            return next((run for run in listed_runs if run.name == name), None)
        profile = self._find_profile(request)
        listed = profile.find(request.run) if profile else None
        if listed is None or listed.name != request.run or (listed.folds and not request.folds):
            return None
        run = replace(listed, request=request, needs=request.needs, is_average=folder.record.is_pooled)
        return run.with_settings(name, request.settings)

    def _find_profile(self, request: Request) -> Profile | None:
        if self._profile and not request.is_by_hand:  # `--with` copies runs made by hand into a profile.
            return self._profile
        if (source := request.profile) not in self._profiles:
            self._profiles[source] = None
            with suppress(IfonlyError):
                self._profiles[source] = load_profile(source)
        return self._profiles[source]

    def _describe_listed_needs(self, run: RunSpec) -> list[list[str]]:
        """List the needs as the profile has them, before any flag has renamed them."""
        profile = None if self.outputs.is_by_hand else self._find_profile(run.request)
        listed = profile.find(run.request.run) if profile else None
        if profile is None or listed is None:
            return []
        return [[name, *(need.names if (need := profile.find(name)) else [])] for name in listed.needs]

    def _list_needs(self, run: RunSpec, folder: RunFolder | None) -> list[str]:
        """By hand, a notebook may have found more runs to read than it was given."""
        found = folder.record.needs if folder and self.outputs.is_by_hand else ()
        return list(dict.fromkeys([*run.needs, *found]))

    def _is_on_other_data(self, folder: RunFolder) -> bool:
        return self._dataset is not None and not folder.is_on(self._dataset)

    def _predicting(self) -> list[RunStatus]:
        statuses = []
        for name in self.outputs.names():
            with suppress(DamagedError):
                # A run without predictions is not judged here, since a report's status depends on this list.
                if RunFolder.open(self.outputs.runs / name).record.subtask is None:
                    continue
            if not (name in self._planned and self._planned[name].notebook.is_report):
                statuses.append(self.status(name))
        return statuses

    def _hash_reported(self) -> str:
        """Hash what a report shows: every run's record and status, the test labels, and ifonly's plots."""
        records = {
            status.name: [
                status.state,
                *(dataclasses.asdict(part.record) for part in status.folder.per_subtask()),
            ]
            for status in self._predicting()
            if status.folder
        }
        labels = {}
        with suppress(IfonlyError):  # Broken test labels should fail the report, and not the whole profile.
            labels = load_test_labels(self._dataset) if self._dataset else {}
        gold = [rows.values.tolist() for rows in labels.values()]
        return digest([records, sorted(self.not_current()), gold, hash_package(REPORT_CODE)])


def hash_recorded_inputs(record: RunRecord, run: RunSpec) -> Hashes:
    """Hash the inputs that run.json shows. A parameter that the notebook gained later was at its default."""
    hashes = hash_parameters(run.notebook.defaults | record.parameters)
    hashes |= {inputs.RUN + name: record.needs.get(name, "") for name in run.needs}
    return hashes | ({inputs.NEEDS: ""} if run.needs and record.needs.keys() - set(run.needs) else {})


def _is_acceptable(changes: dict[str, str]) -> bool:
    return bool(changes) and not any(key.startswith(inputs.NEVER_ACCEPTED) for key in changes)


def _lacks_report(run: RunSpec, folder: RunFolder) -> bool:
    return run.notebook.is_report and not (folder.path / REPORT).is_file()


def run_statuses(profile: str | None, data: str | None = None, out: Path | None = None) -> list[RunStatus]:
    """Judge each run folder of `profile`, or without one, each run that was made by hand."""
    loaded = load_profile(profile) if profile and profile != BY_HAND else Profile(BY_HAND, [])
    outputs = Outputs.of(loaded.name, out)
    dataset = None  # Runs made by hand need not share their data, and the task's files need not be here.
    if data or not outputs.is_by_hand:
        with suppress(NoDataError):
            dataset = load_dataset(data or loaded.data, may_download=False)
    return Judge(outputs, loaded, dataset).statuses()
