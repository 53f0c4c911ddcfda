"""Execute a plan's notebooks in order, and skip the runs that are up to date."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

from filelock import BaseFileLock, Timeout

from ifonly import places, resuming
from ifonly.errors import IfonlyError
from ifonly.runs import inputs, machine
from ifonly.runs.assignment import Assignment
from ifonly.runs.folders import NOTEBOOK, SHARED_GPU, RunFolder
from ifonly.runs.folds import average_folds
from ifonly.runs.inputs import Inputs, name_checkpoints
from ifonly.runs.notebooks import recorded
from ifonly.runs.outputs import Outputs
from ifonly.runs.plan import Plan
from ifonly.runs.profiles import CROSS_VALIDATED, RunSpec
from ifonly.runs.reuse import find_same_training, why_train_again
from ifonly.runs.status import Judge
from ifonly.runs.worker import Execution, Status
from ifonly.task.dataset import Dataset


class Result(StrEnum):
    DONE = "done"
    SKIPPED = "up to date"
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    run: RunSpec
    result: Result
    folder: RunFolder | None = None
    error: str = ""
    notebook: Path | None = None  # the executed notebook of a failed run


class Progress(Protocol):
    def say(self, notice: str) -> None: ...
    def start(self, run: RunSpec) -> None: ...
    def update(self, statuses: dict[str, Status]) -> None: ...
    def finish(self, outcome: Outcome) -> None: ...


@dataclass(frozen=True)
class _Job:
    run: RunSpec
    execution: Execution
    gpu: str | None
    folder_before: tuple[int, int] | None


class Runner:
    def __init__(
        self,
        plan: Plan,
        judge: Judge,
        dataset: Dataset,
        outputs: Outputs,
        force: bool = False,
        slurm: dict[str, Any] | None = None,  # the options of Slurm's jobs; None runs on this machine
    ) -> None:
        self._slurm = slurm
        self._plan, self._judge, self._dataset, self._outputs = plan, judge, dataset, outputs
        self._by_name = {run.name: run for run in plan.runs}
        # --force applies to the chosen runs and their folds, but not to an ensemble's members.
        chosen = [self._by_name[name] for name in plan.chosen if force]
        self._forced = {name for run in chosen for name in (run.name, *(run.needs if run.is_average else ()))}
        self._locks: dict[str, BaseFileLock] = {}
        self._reused: set[str] = set()  # the runs that load the weights of an earlier version
        self._on_shared_gpu: set[str] = set()  # the runs that had their GPU at the same time as another
        self._shared_folder = outputs.unfinished / "frozen layers"

    def preview(self) -> tuple[list[RunSpec], list[RunSpec]]:
        """List the runs that this command goes through, and those of them that are expected to execute."""
        changed: list[RunSpec] = []
        for run in self._plan.runs:
            self._judge.look_in_history(run.name)
            # A cross-validated run needs no new average just because its folds are absent.
            is_waiting = not run.is_average and any(_waits_for(run, other) for other in changed)
            if is_waiting or not self._find_up_to_date(run):
                changed.append(run)
        names = set(self._plan.chosen)
        for run in reversed(self._plan.runs):
            if run.name in names:
                skips_absent = run.is_average and run not in changed
                names.update(
                    need for need in run.needs if not skips_absent or self._judge.status(need).folder
                )
        runs = [run for run in self._plan.runs if run.name in names]
        return runs, [run for run in runs if run in changed]

    def run(
        self, runs: Sequence[RunSpec], progress: Progress, gpus: Sequence[str] = (), jobs: int = 1
    ) -> list[Outcome]:
        """Execute up to `jobs` runs at a time. They share the cores, and take the `gpus` in turn."""
        free: list[str | None] = [gpus[job % len(gpus)] if len(gpus) > 1 else None for job in range(jobs)]
        # This does not depend on which runs are finished, since the number of threads changes the rounding.
        independent = sum(not run.needs and not run.notebook.is_report for run in self._plan.runs)
        threads = max(1, machine.cores() // max(1, min(jobs, independent)))
        waiting, active, outcomes = list(runs), list[_Job](), dict[str, Outcome]()
        self._judge.clear_cache()
        # All of a profile's runs compete, so those outside the plan are brought up to date too.
        for name in [] if self._outputs.is_by_hand else self._outputs.names():
            with suppress(Timeout), self._outputs.lock(name).acquire(blocking=False):
                self._bring_back(name, progress)
                folder = self._judge.status(name).current_folder
                if folder and name not in self._by_name and (run := self._judge.find_run(name, folder)):
                    folder.update_record(preferred=run.preferred)
        self._judge.clear_cache()

        def finish(outcome: Outcome) -> None:
            outcomes[outcome.run.name] = outcome
            self._locks.pop(outcome.run.name).release()
            self._publish(outcome)
            progress.finish(outcome)

        try:
            while waiting or active:
                unfinished = [*waiting, *(job.run for job in active)]
                ready = (run for run in waiting if not any(_waits_for(run, other) for other in unfinished))
                if free and (run := next((run for run in ready if self._lock(run, progress)), None)):
                    waiting.remove(run)
                    if outcome := self._finish_without_notebook(run, progress):
                        finish(outcome)
                    else:
                        run = self._with_kept_weights(run, progress)
                        progress.start(run)
                        gpu = free.pop(0)
                        if gpus and (others := [job.run.name for job in active if job.gpu == gpu]):
                            self._on_shared_gpu.update(others, [run.name])
                        active.append(self._start(run, gpu, threads))
                elif ended := next((job for job in active if job.execution.has_ended()), None):
                    finish(self._collect(ended))
                    active.remove(ended)
                    free.append(ended.gpu)
                else:
                    progress.update({job.run.name: job.execution.status() for job in active})
                    time.sleep(0.25)
        finally:
            for job in active:
                job.execution.close()
            for lock in self._locks.values():
                lock.release()
            resuming.discard(self._shared_folder)
            with suppress(OSError):
                self._outputs.unfinished.rmdir()
        return [outcomes[run.name] for run in runs]

    def _lock(self, run: RunSpec, progress: Progress) -> bool:
        """Take the run's lock. If another command holds it, say so once, and return False."""
        is_first_try = run.name not in self._locks
        lock = self._locks.setdefault(run.name, self._outputs.lock(run.name))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if is_first_try:
                progress.say(f"Another ifonly is making the run {run.name}, so this one waits for it.")
            return False
        if not is_first_try or not self._find_up_to_date(run):
            self._judge.clear_cache()  # Another command may have made it by now.
        return True

    def _publish(self, outcome: Outcome) -> None:
        """Keep the report and the submissions up to date, in case the command is stopped."""
        with self._outputs.publishing():
            if outcome.folder and outcome.run.notebook.is_report:
                self._outputs.publish_report(outcome.folder)
            if outcome.result is not Result.SKIPPED and not self._outputs.is_by_hand:
                self._outputs.publish_submissions(self._dataset, self._judge.competing())

    def _find_up_to_date(self, run: RunSpec) -> RunFolder | None:
        status = self._judge.status(run.name)
        folder = status.folder
        if (
            folder is None
            or not status.needs_no_rerun
            or run.name in self._forced
            or lacks_weights(run, folder)
        ):
            return None
        # A notebook may have been stopped between saving subtask 1 and saving both subtasks.
        lacks_subtask = run.notebook.may_be_joint and len(folder.per_subtask()) < len(self._dataset.splits)
        return None if lacks_subtask and self._outputs.unfinished_notebook(run.name).exists() else folder

    def _finish_without_notebook(self, run: RunSpec, progress: Progress) -> Outcome | None:
        """Skip the run, refuse it, or average its folds. Return None if its notebook must be executed."""
        self._bring_back(run.name, progress)
        if folder := self._find_up_to_date(run):
            self._clean_up(run, folder)
            return Outcome(run, Result.SKIPPED, self._update_description(run, folder))
        needs = self._open_needs(run)
        if unusable := ", ".join(name for name in run.needs if name not in needs):
            # An ensemble goes on with the members that did finish, but an average takes all five folds.
            if run.is_average or not needs:
                return Outcome(
                    run, Result.FAILED, error=f"Not started: it needs {unusable}, which failed or changed."
                )
            progress.say(f"{run.name} goes on without {unusable}, which failed or changed.")
        return self._average(run, list(needs.values())) if run.is_average else None

    def _with_kept_weights(self, run: RunSpec, progress: Progress) -> RunSpec:
        """If only the test files have changed, let the run load its weights in place of training."""
        same = None if run.name in self._forced else find_same_training(run, self._judge, self._reused)
        if same is None or lacks_weights(run, same):
            return run
        if reason := why_train_again(same, self._dataset):
            progress.say(f"{run.name} is trained again, since {reason}.")
            return run
        progress.say(f"{run.name} loads its kept weights, since only the test files have changed.")
        self._reused.add(run.name)
        # The notebook reads that version while it writes the new one, so it must be out of the way.
        path = self._outputs.archive(same.path) if same.path.parent == self._outputs.runs else same.path
        self._judge.clear_cache()
        # The display cells would show the held-out rows, which are not predicted again.
        return replace(run, original=path, notebook=run.notebook.without_display_cells())

    def _bring_back(self, name: str, progress: Progress) -> None:
        """If the run is not current, but an earlier version of it is, make that version the newest."""
        if version := self._judge.look_in_history(name):
            self._outputs.bring_back(name, version)
            self._judge.clear_cache()
            progress.say(
                f"{name} is back from {places.shown(version.path)}, which was made from the same inputs."
            )

    def _update_description(self, run: RunSpec, folder: RunFolder) -> RunFolder:
        """Store what may change without a new training: keys such as `preferred`, and the notebook's path."""
        if folder.inputs.request != run.request_with_needs:
            replace(folder.inputs, request=run.request_with_needs).write(folder.path)
        if (updated := folder.update_record(**_describe_profile_fields(run))) != folder:
            self._judge.clear_cache()
        return updated

    def _open_needs(self, run: RunSpec) -> dict[str, RunFolder]:
        return {name: need for name in run.needs if (need := self._judge.usable_need(name, run.is_average))}

    def _clean_up(self, run: RunSpec, folder: RunFolder) -> None:
        """Finish the work of a command that was stopped just after this run was saved."""
        executed = self._outputs.unfinished_notebook(run.name)
        if executed.is_file() and not (folder.path / NOTEBOOK).exists():
            with suppress(ValueError):  # It was cut off while it was being written.
                json.loads(executed.read_bytes())
                executed.replace(folder.path / NOTEBOOK)
        executed.unlink(missing_ok=True)
        self._outputs.unfinished_history(run.name).unlink(missing_ok=True)
        for path in self._outputs.unfinished.glob(f"{name_checkpoints(run.name, folder.inputs.hashes)}.*"):
            resuming.discard(path)

    def _average(self, run: RunSpec, folds: list[RunFolder]) -> Outcome:
        fields = _describe_profile_fields(run) | {"parameters": recorded(run.parameters)}
        try:
            contents = average_folds(folds, self._dataset, fields)
        except IfonlyError as error:
            return Outcome(run, Result.FAILED, error=str(error))
        modules = {
            key: value for key, value in folds[0].inputs.hashes.items() if key.startswith(inputs.MODULE)
        }
        described = Inputs(self._judge.expected_inputs(run) | modules, run.request_with_needs)
        folder = self._outputs.write_run(run.name, contents, described)
        self._judge.clear_cache()
        return Outcome(run, Result.DONE, folder)

    def _start(self, run: RunSpec, gpu: str | None, threads: int) -> _Job:
        folder = self._outputs.runs / run.name
        assignment = Assignment(
            notebook=str(run.notebook.path),
            folder=str(folder),
            started=time.time(),
            parameters=recorded(run.parameters),
            needs={name: self._list_other_names(name) for name in self._open_needs(run)},
            profile_fields=_describe_profile_fields(run),
            inputs=Inputs(self._judge.expected_inputs(run), run.request_with_needs).as_dict(),
            not_current=self._judge.not_current(),
            data=str(self._dataset.location),
            new_test=self._dataset.new_test,
            original=str(run.original or ""),
            shared_folder=str(self._shared_folder) if self._shares_frozen_layers(run) else "",
        )
        parameters = run.parameters | ({"data_dir": assignment.data} if "data_dir" in run.parameters else {})
        executed, before = self._outputs.unfinished_notebook(run.name), _identify(folder)
        if self._slurm is not None:
            from ifonly.runs.slurm import SlurmExecution  # submitit is optional

            return _Job(run, SlurmExecution(assignment, run, parameters, executed, self._slurm), gpu, before)
        variables = {"OMP_NUM_THREADS": str(threads)} | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        return _Job(
            run, Execution(assignment, run.notebook.text, parameters, executed, variables), gpu, before
        )

    def _shares_frozen_layers(self, run: RunSpec) -> bool:
        def describe(run: RunSpec) -> list[object]:
            return [run.parameters.get(key) for key in ("backbone", "frozen_layers")]

        return sum(describe(other) == describe(run) for other in self._plan.runs) > 1

    def _list_other_names(self, name: str) -> list[str]:
        """List the names by which a notebook may ask for a need, such as `svm` for `svm+c=1+cv`."""
        need = self._by_name.get(name)
        in_profile = [need.entry, need.request.run, need.request.run + CROSS_VALIDATED] if need else []
        return [name.removesuffix(CROSS_VALIDATED), *in_profile]

    def _collect(self, job: _Job) -> Outcome:
        run, error = job.run, job.execution.error()
        job.execution.close()
        self._judge.clear_cache()
        executed = self._outputs.unfinished_notebook(run.name)
        folder = self._outputs.folder(run.name)
        if folder is None or _identify(folder.path) == job.folder_before:
            # papermill counts sys.exit(0) in a cell as success.
            error = (
                error or "The notebook ended without saving its run: it must call run.save() or run.finish()."
            )
            # After --force, the earlier folder may still be current. It then competes, and is a member.
            earlier = self._judge.status(run.name).current_folder
            kept = earlier if earlier and earlier.record.subtask else None
            error += " (Its earlier result is not outdated, and still counts.)" if kept else ""
            return Outcome(run, Result.FAILED, kept, error, executed if executed.is_file() else None)
        if run.name in self._on_shared_gpu:  # The report then leaves its time out.
            folder = folder.update_record(hardware=folder.record.hardware + SHARED_GPU)
        if error is not None:
            error += " (This came after the run was saved, so it is kept. --force runs it again.)"
            return Outcome(run, Result.FAILED, folder, error, executed)
        executed.replace(folder.path / NOTEBOOK)
        return Outcome(run, Result.DONE, folder)


def lacks_weights(run: RunSpec, folder: RunFolder) -> bool:
    # Even with keep_weights, a model that `ifonly predict` cannot load writes no weights/.
    never_had_any = folder.inputs.keep_weights and not folder.record.weight_files
    has_none = run.is_average or folder.inputs.is_restored or never_had_any
    return bool(run.parameters.get("keep_weights")) and not has_none and not folder.weights.is_dir()


def _waits_for(run: RunSpec, other: RunSpec) -> bool:
    return other.name in run.needs or (run.notebook.is_report and not other.notebook.is_report)


def _describe_profile_fields(run: RunSpec) -> dict[str, Any]:
    """Return the profile's keys that only describe a run. Changing one retrains nothing."""
    return {"paper_row": run.paper_row, "substitute": run.substitute, "preferred": run.preferred}


def _identify(folder: Path) -> tuple[int, int] | None:
    """Return a value that changes when the folder is replaced."""
    return (folder.stat().st_ino, folder.stat().st_mtime_ns) if folder.exists() else None
