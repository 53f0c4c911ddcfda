"""Run a profile's notebooks in order, skipping those that are up to date."""

import dataclasses
import json
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from ifonly.data.dataset import Dataset, load_test_labels
from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.runs.assignment import Assignment
from ifonly.runs.execution import Execution
from ifonly.runs.fingerprints import fingerprints, report_fingerprint
from ifonly.runs.folders import NOTEBOOK, REPORT, RunFolder
from ifonly.runs.live import LiveProgress
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import RunSpec
from ifonly.runs.selection import Selection
from ifonly.runs.vector_runs import has_other_vectors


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
class _Active:
    run: RunSpec
    execution: Execution
    gpu: str | None
    folder_before: tuple[int, int] | None


class Runner:
    def __init__(self, selection: Selection, dataset: Dataset, outputs: Outputs, force: bool = False) -> None:
        self._runs, self._dataset, self._outputs = selection.runs, dataset, outputs
        # Runs that --only merely brought in are not forced: remaking an ensemble should not retrain it all.
        self._forced = selection.chosen if force else frozenset()
        self._fingerprints = fingerprints(selection.runs, dataset.hash)
        self._outcomes: dict[str, Outcome] = {}

    def pending(self) -> list[RunSpec]:
        """The runs that are expected to execute."""
        current: dict[str, RunFolder] = {}
        pending: list[RunSpec] = []
        for run in self._runs:
            waits = bool(pending) if run.notebook.is_report else not set(run.needs) <= set(current)
            if not waits and (folder := self._up_to_date(run, current)):
                current[run.name] = folder
            else:
                pending.append(run)
        return pending

    def run(self, progress: LiveProgress, gpus: Sequence[str] = ()) -> list[Outcome]:
        """One run at a time; or, with several `gpus`, one on each."""
        free: list[str | None] = [*gpus] if len(gpus) > 1 else [None]
        waiting, active = list(self._runs), list[_Active]()
        try:
            while waiting or active:
                run = next(filter(self._is_ready, waiting), None)
                if run and free:
                    waiting.remove(run)
                    if outcome := self._without_running(run):
                        self._settle(outcome, progress)
                    else:
                        progress.start(run)
                        active.append(self._start(run, free.pop(0)))
                elif ended := next((job for job in active if job.execution.has_ended()), None):
                    self._settle(self._collect(ended), progress)
                    self._outputs.publish_submissions(self._dataset)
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

    @property
    def _finished(self) -> dict[str, RunFolder]:
        return {name: outcome.folder for name, outcome in self._outcomes.items() if outcome.folder}

    def _is_ready(self, run: RunSpec) -> bool:
        if run.notebook.is_report:
            return all(other.name in self._outcomes or other.notebook.is_report for other in self._runs)
        return all(name in self._outcomes for name in run.needs)

    def _settle(self, outcome: Outcome, progress: LiveProgress) -> None:
        self._outcomes[outcome.run.name] = outcome
        if outcome.folder and outcome.run.notebook.is_report:
            self._outputs.publish_report(outcome.folder)
        progress.finish(outcome.run, outcome.state.value, outcome.folder, outcome.error)

    def _fingerprint(self, run: RunSpec) -> str:
        if not run.notebook.is_report:
            return self._fingerprints[run.name]
        records = {
            folder.name: [dataclasses.asdict(part.record) for part in folder.per_subtask()]
            for folder in self._outputs.folders()
            if folder.record.subtask
        }
        try:
            labels = digest([rows.values.tolist() for rows in load_test_labels(self._dataset).values()])
        except IfonlyError as error:
            labels = str(error)  # broken test labels are for the report to fail on, not the whole profile
        return report_fingerprint(run, [records, self._dataset.hash, labels])

    def _up_to_date(self, run: RunSpec, finished: dict[str, RunFolder]) -> RunFolder | None:
        folder = self._outputs.folder(run.name)
        if folder is None or run.name in self._forced:
            return None
        record = folder.record
        # Beyond the fingerprint: a member may have failed last time, or been retrained to other predictions.
        needs = {need: finished[need].all_predictions_hash for need in run.needs if need in finished}
        lacks_weights = run.parameters.get("keep_weights") and not (
            folder.weights.is_dir() or record.restored_for
        )
        lacks_report = run.notebook.is_report and not (folder.path / REPORT).is_file()
        is_current = (
            self._fingerprint(run) in (record.fingerprint, record.restored_for) and record.needs == needs
        )
        if not is_current or lacks_weights or lacks_report:
            return None
        if not record.restored_for and has_other_vectors(run, record.choices.get("vectors")):
            return None
        return folder

    def _without_running(self, run: RunSpec) -> Outcome | None:
        if folder := self._up_to_date(run, self._finished):
            self._tidy(run, folder)
            return Outcome(run, State.SKIPPED, _relabelled(folder, run))
        if run.needs and not set(run.needs) & set(self._finished):
            return Outcome(
                run, State.FAILED, error=f"Not started: it needs {', '.join(run.needs)}, which failed."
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
        shutil.rmtree(self._outputs.checkpoints(run.name), ignore_errors=True)

    def _start(self, run: RunSpec, gpu: str | None) -> _Active:
        assignment = Assignment(
            notebook=str(run.notebook.path),
            folder=str(self._outputs.runs / run.name),
            fingerprint=self._fingerprint(run),
            started=time.time(),
            # An ensemble goes on with the members that did finish.
            needs=[need for need in run.needs if need in self._finished],
            paper_row=run.paper_row,
            substitute=run.substitute,
        )
        parameters = dict(run.parameters)
        if "data_dir" in parameters:
            parameters["data_dir"] = str(self._dataset.location)
        executed = self._outputs.unfinished_notebook(run.name)
        before = _identity(Path(assignment.folder))
        return _Active(run, Execution(assignment, parameters, executed, gpu), gpu, before)

    def _collect(self, job: _Active) -> Outcome:
        run, error = job.run, job.execution.error()
        job.execution.close()
        executed = self._outputs.unfinished_notebook(run.name)
        folder = self._outputs.folder(run.name)
        if folder is None or _identity(folder.path) == job.folder_before:
            # papermill counts sys.exit(0) in a cell as success.
            error = (
                error or "The notebook ended without saving its run: it must call run.save() or run.finish()."
            )
            return Outcome(run, State.FAILED, error=error, notebook=executed if executed.is_file() else None)
        if error is not None:
            error += " (This came after the run was saved, so it is kept. --force runs it again.)"
            return Outcome(run, State.FAILED, folder, error, executed)
        executed.replace(folder.path / NOTEBOOK)
        return Outcome(run, State.DONE, folder)


def _identity(folder: Path) -> tuple[int, int] | None:
    """Changes when the folder is replaced."""
    return (folder.stat().st_ino, folder.stat().st_mtime_ns) if folder.exists() else None


def _relabelled(folder: RunFolder, run: RunSpec) -> RunFolder:
    """A new paper_row or substitute in the profile reaches the record without retraining."""
    for part in folder.per_subtask():
        record = dataclasses.replace(part.record, paper_row=run.paper_row, substitute=run.substitute)
        if record != part.record:
            record.write(part.path)
    return RunFolder.open(folder.path)
