"""Plan how a finished run predicts a new test file: its notebook runs again, and loads its kept weights."""

from dataclasses import replace

from ifonly.errors import IfonlyError
from ifonly.runs.folders import RunFolder
from ifonly.runs.plan import Plan
from ifonly.runs.profiles import RunSpec
from ifonly.runs.status import Judge

_LONGEST_REFIT_SECONDS = 300  # A run that took no longer is simply fitted again, if it kept no weights.


def plan_new_test(name: str, judge: Judge) -> Plan:
    """List the run `name` after all that it read, each with the parameters and needs that it had."""
    runs: dict[str, RunSpec] = {}
    notices = []

    def add(name: str, expected_hash: str = "") -> None:
        status = judge.status(name)
        if (folder := status.folder) is None:
            raise IfonlyError(f"{name} is {status}, so it cannot predict the new file. Run it again.")
        if expected_hash not in ("", folder.all_predictions_hash):
            raise IfonlyError(f"{name} has changed since it was combined. Make that ensemble again.")
        if folder.record.is_added:
            raise IfonlyError(f"{name} was added from predictions made elsewhere, so it has no model to run.")
        if (run := judge.find_run(name, folder)) is None:
            raise IfonlyError(f"{name} is {status}, so there is no notebook to run.")
        if name in runs:
            return
        for need, need_hash in folder.record.needs.items():
            add(need, need_hash)
        if not status.current_folder:
            notices.append(f"Warning: {name} is {status}.")
        notices.extend(_check_weights(name, folder))
        runs[name] = _as_it_was(run, folder)

    add(name)
    return Plan(list(runs.values()), [name], tuple(notices))


def _check_weights(name: str, folder: RunFolder) -> list[str]:
    """Raise IfonlyError if the run would need a long training. Return a notice if it must train anyway."""
    minutes = f"about {max(1, round(folder.record.seconds / 60))} min"
    if reason := folder.record.choices.get("learnt_from_test"):
        return [f"{name} learnt from the test sentences ({reason}), so it trains again: {minutes}."]
    if not (
        folder.record.is_pooled or folder.trained_files or folder.record.seconds <= _LONGEST_REFIT_SECONDS
    ):
        raise IfonlyError(
            f"{name} has no kept weights: they were over 300 MB, it was restored or made by an earlier "
            "release, or its own loop does not call training.keep_trained. "
            f"Training it again takes {minutes}: use --force, and for large weights keep_weights = true."
        )
    return []


def _as_it_was(run: RunSpec, folder: RunFolder) -> RunSpec:
    parameters = run.parameters | {
        key: value for key, value in folder.record.parameters.items() if key in run.parameters
    }
    if "keep_weights" in parameters:
        parameters["keep_weights"] = folder.weights.is_dir()  # A distilled run loads its teachers from there.
    return replace(
        run,
        notebook=run.notebook.without_display_cells(),
        parameters=parameters,
        needs=tuple(folder.record.needs),
        original=None if "learnt_from_test" in folder.record.choices else folder.path,
    )
