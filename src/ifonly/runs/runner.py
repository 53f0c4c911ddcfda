"""Run a profile's notebooks in order, skipping those that are up to date."""

import dataclasses
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from ifonly import places, resuming
from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.runs.assignment import Assignment
from ifonly.runs.execution import Execution
from ifonly.runs.fingerprints import report_fingerprint
from ifonly.runs.folders import NOTEBOOK, REPORT, RunFolder
from ifonly.runs.live import LiveProgress
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import RunSpec
from ifonly.runs.selection import Selection
from ifonly.runs.standing import DAMAGED, Judge, Standings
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
class _Active:
    run: RunSpec
    execution: Execution
    gpu: str | None
    folder_before: tuple[int, int] | None


class Runner:
    """`listed` holds the whole profile's runs, since those outside the selection compete too."""

    def __init__(
        self,
        selection: Selection,
        dataset: Dataset,
        outputs: Outputs,
        force: bool = False,
        listed: Sequence[RunSpec] = (),
    ) -> None:
        self._runs, self._dataset, self._outputs = selection.runs, dataset, outputs
        # Runs that --only merely brought in are not forced: remaking an ensemble should not retrain it all.
        self._forced = selection.chosen if force else frozenset()
        self._judge = Judge([*listed, *selection.runs], dataset, outputs)
        self._outcomes: dict[str, Outcome] = {}

    def standings(self) -> Standings:
        return self._judge.standings()

    def pending(self) -> list[RunSpec]:
        """List the runs that are expected to execute."""
        return self.plan()[0]

    def plan(self) -> tuple[list[RunSpec], dict[str, str]]:
        """List the runs that are expected to execute, and the faults of the folders that they have."""
        current: dict[str, RunFolder] = {}
        pending: list[RunSpec] = []
        faults: dict[str, str] = {}
        for run in self._runs:
            waits = bool(pending) if run.notebook.is_report else not set(run.needs) <= set(current)
            if not waits and (folder := self._up_to_date(run, current)):
                current[run.name] = folder
                continue
            pending.append(run)
            verdict = self._judge.verdict(run.name, current)
            if isinstance(verdict, RunFolder):
                if _lacks_weights(run, verdict):
                    faults[run.name] = "without its weights"
            elif verdict.startswith(DAMAGED) or (verdict and not waits):
                faults[run.name] = verdict
        return pending, faults

    def run(self, progress: LiveProgress, gpus: Sequence[str] = ()) -> list[Outcome]:
        """Execute one run at a time, or with several `gpus`, one on each."""
        free: list[str | None] = [*gpus] if len(gpus) > 1 else [None]
        waiting, active = list(self._runs), list[_Active]()
        for name, displaced in self._outputs.bring_back(self._dataset).items():
            progress.say(
                f"The run {name} on this data is back from {places.shown(self._outputs.other_data)}."
            )
            _say_where(progress, name, displaced)
        try:
            while waiting or active:
                run = next(filter(self._is_ready, waiting), None)
                if run and free:
                    waiting.remove(run)
                    if outcome := self._without_running(run):
                        self._settle(outcome, progress)
                    else:
                        _say_where(progress, run.name, self._outputs.set_aside(run.name, self._dataset))
                        progress.start(run)
                        active.append(self._start(run, free.pop(0)))
                elif ended := next((job for job in active if job.execution.has_ended()), None):
                    self._settle(self._collect(ended), progress)
                    self._outputs.publish_submissions(self._dataset, self.standings().current)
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
            return self._judge.fingerprint(run)
        standings = self.standings()
        records = {
            folder.name: [dataclasses.asdict(part.record) for part in folder.per_subtask()]
            for folder in standings.current
        }
        try:
            labels = digest([rows.values.tolist() for rows in load_test_labels(self._dataset).values()])
        except IfonlyError as error:
            labels = str(error)  # broken test labels are for the report to fail on, not the whole profile
        return report_fingerprint(run, [records, sorted(standings.left_out), self._dataset.hash, labels])

    def _up_to_date(self, run: RunSpec, finished: dict[str, RunFolder]) -> RunFolder | None:
        folder = None if run.name in self._forced else self._judge.verdict(run.name, finished)
        if not isinstance(folder, RunFolder):
            return None
        if run.notebook.is_report:
            is_current = (folder.path / REPORT).is_file() and folder.record.fingerprint == self._fingerprint(
                run
            )
            return folder if is_current else None
        return None if _lacks_weights(run, folder) else folder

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
        resuming.discard(self._outputs.checkpoints(run.name))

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
            preferred=run.preferred,
            code=self._judge.code(run).hash,
            variant_of=run.listed_as if run.is_variant else "",
            left_out=self.standings().left_out if run.notebook.is_report else {},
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
            # After --force the earlier folder may be as good as ever. It then competes, and is a member.
            earlier = self._judge.verdict(run.name, self._finished)
            kept = earlier if isinstance(earlier, RunFolder) and earlier.record.subtask else None
            error += " (Its earlier result is not outdated, and still counts.)" if kept else ""
            return Outcome(run, State.FAILED, kept, error, executed if executed.is_file() else None)
        if error is not None:
            error += " (This came after the run was saved, so it is kept. --force runs it again.)"
            return Outcome(run, State.FAILED, folder, error, executed)
        executed.replace(folder.path / NOTEBOOK)
        return Outcome(run, State.DONE, folder)


def _lacks_weights(run: RunSpec, folder: RunFolder) -> bool:
    has_weights = folder.weights.is_dir() or folder.record.restored_for
    return bool(run.parameters.get("keep_weights")) and not has_weights


def _say_where(progress: LiveProgress, name: str, place: Path | None) -> None:
    if place:
        progress.say(
            f"The run {name} on other data is kept in {places.shown(place)}. That data brings it back."
        )


def _identity(folder: Path) -> tuple[int, int] | None:
    """This changes when the folder is replaced."""
    return (folder.stat().st_ino, folder.stat().st_mtime_ns) if folder.exists() else None


def _relabelled(folder: RunFolder, run: RunSpec) -> RunFolder:
    """What the profile says of a run, apart from its recipe, reaches the record without retraining."""
    for part in folder.per_subtask():
        record = dataclasses.replace(
            part.record, paper_row=run.paper_row, substitute=run.substitute, preferred=run.preferred
        )
        if record != part.record:
            record.write(part.path)
    return RunFolder.open(folder.path)
