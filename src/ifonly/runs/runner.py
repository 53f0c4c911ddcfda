"""Run a profile's notebooks in order, skipping those that are up to date."""

import dataclasses
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from ifonly import places, resuming
from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.runs.assignment import Assignment
from ifonly.runs.fingerprints import hash_file, hash_package
from ifonly.runs.folders import NOTEBOOK, REPORT, RunFolder
from ifonly.runs.folds import pool_folds
from ifonly.runs.live import LiveProgress
from ifonly.runs.notebooks import recorded
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import RunSpec
from ifonly.runs.selection import Selection
from ifonly.runs.status import Judge
from ifonly.runs.worker import Execution
from ifonly.task.dataset import Dataset, load_test_labels


class State(Enum):
    DONE = "done"
    SKIPPED = "up to date"
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    run: RunSpec
    state: State
    folder: RunFolder | None = None
    error: str = ""
    notebook: Path | None = None  # the executed notebook of a failed run


@dataclass(frozen=True)
class _Job:
    run: RunSpec
    execution: Execution
    gpu: str | None
    folder_before: tuple[int, int] | None


class Runner:
    def __init__(
        self, selection: Selection, judge: Judge, dataset: Dataset, outputs: Outputs, force: bool = False
    ) -> None:
        self._runs, self._judge, self._dataset, self._outputs = selection.runs, judge, dataset, outputs
        # Runs that --only merely brought in are not forced: remaking an ensemble should not retrain it all.
        self._forced = selection.chosen if force else frozenset()
        self._outcomes: dict[str, Outcome] = {}

    def plan(self) -> list[RunSpec]:
        """List the runs that are expected to execute."""
        pending: list[RunSpec] = []
        for run in self._runs:
            if any(_waits_for(run, other) for other in pending) or not self._find_up_to_date(run):
                pending.append(run)
        return pending

    def run(self, progress: LiveProgress, gpus: Sequence[str] = ()) -> list[Outcome]:
        """Execute one run at a time, or with several `gpus`, one on each."""
        free: list[str | None] = [*gpus] if len(gpus) > 1 else [None]
        waiting, active = list(self._runs), list[_Job]()
        for name, displaced in self._outputs.bring_back(self._dataset).items():
            progress.say(
                f"The run {name} on this data is back from {places.shown(self._outputs.other_data)}."
            )
            _say_where(progress, name, displaced)
        self._judge.forget()
        try:
            while waiting or active:
                run = next(filter(self._is_ready, waiting), None)
                if run and free:
                    waiting.remove(run)
                    if outcome := self._skip_or_refuse(run):
                        self._settle(outcome, progress)
                        continue
                    _say_where(progress, run.name, self._outputs.set_aside(run.name, self._dataset))
                    if run.is_pooled:
                        self._settle(self._pool(run), progress)
                    else:
                        progress.start(run)
                        active.append(self._start(run, free.pop(0)))
                elif ended := next((job for job in active if job.execution.has_ended()), None):
                    self._settle(self._collect(ended), progress)
                    if not self._outputs.is_by_hand:
                        self._outputs.publish_submissions(self._dataset, self._judge.competing())
                    active.remove(ended)
                    free.append(ended.gpu)
                else:
                    progress.update({job.run.name: job.execution.status() for job in active})
                    time.sleep(0.25)
        finally:
            for job in active:
                job.execution.close()
            with suppress(OSError):
                self._outputs.unfinished.rmdir()
        return [self._outcomes[run.name] for run in self._runs]

    def _is_ready(self, run: RunSpec) -> bool:
        return all(other.name in self._outcomes for other in self._runs if _waits_for(run, other))

    def _settle(self, outcome: Outcome, progress: LiveProgress) -> None:
        self._outcomes[outcome.run.name] = outcome
        if outcome.folder and (outcome.folder.path / REPORT).is_file() and outcome.run.notebook.is_report:
            self._outputs.publish_report(outcome.folder)
        progress.finish(outcome.run, outcome.state.value, outcome.folder, outcome.error)

    def _find_up_to_date(self, run: RunSpec) -> RunFolder | None:
        folder = self._judge.status(run.name).current_folder
        if folder is None or run.name in self._forced or lacks_weights(run, folder):
            return None
        if run.notebook.may_be_joint and len(folder.per_subtask()) < len(self._dataset.splits):
            # It may have been stopped between saving subtask 1 and saving both.
            return None if self._outputs.unfinished_notebook(run.name).exists() else folder
        if run.notebook.is_report:
            is_whole = (folder.path / REPORT).is_file()
            return folder if is_whole and folder.record.fingerprint == self._hash_report(run) else None
        return folder

    def _hash_report(self, run: RunSpec) -> str:
        """A report is cheap and is all prose and plots, so any change to it or to ifonly rebuilds it."""
        folders = self._outputs.folders() if self._outputs.is_by_hand else self._judge.competing()
        records = {
            folder.name: [dataclasses.asdict(part.record) for part in folder.per_subtask()]
            for folder in folders
            if folder.record.subtask
        }
        try:
            labels = digest([rows.values.tolist() for rows in load_test_labels(self._dataset).values()])
        except IfonlyError as error:
            labels = str(error)  # broken test labels are for the report to fail on, not the whole profile
        code = [hash_file(run.notebook.path), hash_package(without=()), recorded(run.parameters)]
        return digest([code, records, sorted(self._judge.left_out()), self._dataset.hash, labels])

    def _skip_or_refuse(self, run: RunSpec) -> Outcome | None:
        if folder := self._find_up_to_date(run):
            self._tidy(run, folder)
            if (relabelled := folder.update_record(**_labels(run))) != folder:
                self._judge.forget()
            return Outcome(run, State.SKIPPED, relabelled)
        usable = [need.name for need in self._judge.usable_needs(run)]
        # An ensemble goes on with the members that did finish, but a pool takes all of its folds.
        if (failed := [need for need in run.needs if need not in usable]) and (run.is_pooled or not usable):
            return Outcome(
                run, State.FAILED, error=f"Not started: it needs {', '.join(failed)}, which failed."
            )
        return None

    def _tidy(self, run: RunSpec, folder: RunFolder) -> None:
        """Finish the chores of a runner that was stopped just after this run was saved."""
        executed = self._outputs.unfinished_notebook(run.name)
        if executed.is_file() and not (folder.path / NOTEBOOK).exists():
            with suppress(ValueError):  # cut off while it was being written
                json.loads(executed.read_bytes())
                executed.replace(folder.path / NOTEBOOK)
        executed.unlink(missing_ok=True)
        resuming.discard(self._outputs.checkpoints(run.name, folder.record.fingerprint))

    def _known_fields(self, run: RunSpec) -> dict[str, Any]:
        """The code is hashed before it runs, so that an edit in the meantime outdates the run."""
        code = {"code": run.notebook.code_hash, "package": self._judge.package}
        return code | _labels(run) | {"variant_of": run.listed_as if run.is_variant else ""}

    def _pool(self, run: RunSpec) -> Outcome:
        fields = self._known_fields(run) | {"parameters": recorded(run.parameters)}
        try:
            contents = pool_folds(self._judge.usable_needs(run), self._dataset, fields)
        except IfonlyError as error:
            return Outcome(run, State.FAILED, error=str(error))
        folder = self._outputs.write_run(run.name, contents)
        self._judge.forget()
        return Outcome(run, State.DONE, folder)

    def _start(self, run: RunSpec, gpu: str | None) -> _Job:
        is_report, folder = run.notebook.is_report, self._outputs.runs / run.name
        assignment = Assignment(
            notebook=str(run.notebook.path),
            folder=str(folder),
            fingerprint=self._hash_report(run) if is_report else "",
            started=time.time(),
            needs=[need.name for need in self._judge.usable_needs(run)],
            record=self._known_fields(run),
            left_out=self._judge.left_out() if is_report and not self._outputs.is_by_hand else {},
            data=str(self._dataset.location),
        )
        parameters = dict(run.parameters)
        if "data_dir" in parameters:
            parameters["data_dir"] = assignment.data
        executed, before = self._outputs.unfinished_notebook(run.name), _identify(folder)
        return _Job(run, Execution(assignment, parameters, executed, gpu), gpu, before)

    def _collect(self, job: _Job) -> Outcome:
        run, error = job.run, job.execution.error()
        job.execution.close()
        self._judge.forget()
        executed = self._outputs.unfinished_notebook(run.name)
        folder = self._outputs.folder(run.name)
        if folder is None or _identify(folder.path) == job.folder_before:
            # papermill counts sys.exit(0) in a cell as success.
            error = (
                error or "The notebook ended without saving its run: it must call run.save() or run.finish()."
            )
            # After --force the earlier folder may be as good as ever. It then competes, and is a member.
            earlier = self._judge.status(run.name).current_folder
            kept = earlier if earlier and earlier.record.subtask else None
            error += " (Its earlier result is not outdated, and still counts.)" if kept else ""
            return Outcome(run, State.FAILED, kept, error, executed if executed.is_file() else None)
        if error is not None:
            error += " (This came after the run was saved, so it is kept. --force runs it again.)"
            return Outcome(run, State.FAILED, folder, error, executed)
        executed.replace(folder.path / NOTEBOOK)
        return Outcome(run, State.DONE, folder)


def lacks_weights(run: RunSpec, folder: RunFolder) -> bool:
    needs_none = run.is_pooled or folder.record.restored_for
    return bool(run.parameters.get("keep_weights")) and not needs_none and not folder.weights.is_dir()


def _waits_for(run: RunSpec, other: RunSpec) -> bool:
    return other.name in run.needs or (run.notebook.is_report and not other.notebook.is_report)


def _labels(run: RunSpec) -> dict[str, Any]:
    """What the profile says of a run apart from its recipe, which reaches the record without retraining."""
    return {"paper_row": run.paper_row, "substitute": run.substitute, "preferred": run.preferred}


def _say_where(progress: LiveProgress, name: str, place: Path | None) -> None:
    if place:
        progress.say(
            f"The run {name} on other data is kept in {places.shown(place)}. That data brings it back."
        )


def _identify(folder: Path) -> tuple[int, int] | None:
    """This changes when the folder is replaced."""
    return (folder.stat().st_ino, folder.stat().st_mtime_ns) if folder.exists() else None
