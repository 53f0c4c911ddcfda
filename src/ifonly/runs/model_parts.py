"""Make a profile's saved model. Each of its parts is one run, or an ensemble's members."""

import shlex
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.inference.record import (
    SPEED_RECORD,
    SUBTASK_OF_PART,
    Part,
    Vote,
    is_vote,
    read_model_record,
    write_model,
)
from ifonly.runs.folders import RunFolder, find_whole_run
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import VOTE_SETTINGS
from ifonly.task.dataset import Dataset


def save_model(
    say: Callable[[str], None],
    runs: Mapping[str, str],
    competing: Collection[RunFolder],
    dataset: Dataset,
    outputs: Outputs,
) -> None:
    """`runs` names the run of each part, as the profile's [model] does."""
    current = {folder.name: folder for folder in competing}
    runs = {part: run for part, run in runs.items() if SUBTASK_OF_PART[part] in dataset.splits}
    if not runs or not set(runs.values()) <= set(current):
        if outputs.model.is_dir() and runs:
            say("The saved model was not rebuilt, and is that of earlier runs.")
        return
    folders = {part: _folder_for_part(part, current[run]) for part, run in runs.items()}
    if stacks := [folder.name for folder in folders.values() if "weights" in folder.record.choices]:
        say(
            f"No model saved: {stacks[0]} weighs its members unequally, and a saved model is a plain vote.",
        )
        return
    trained = {name for folder in folders.values() for name in _runs_with_weights(folder)}
    if without_weights := sorted(name for name in trained if not current[name].weights.is_dir()):
        say(
            "No model saved for `ifonly predict`, which needs each run's weights/ folder. A restored run has "
            "none, and nor has one with a head of your own. Submissions do not need that model. "
            f"To train those runs again: --force --only {' '.join(without_weights)}"
        )
        return
    parts = {part: as_part_or_vote(folder, current) for part, folder in folders.items()}
    if outputs.model.exists() and not _has_parts(outputs.model, parts):
        outputs.back_up_model()  # Its short cuts took long to make, and its runs may be gone.
    write_model(outputs.model, parts, dataset.kind)
    if not (outputs.model / SPEED_RECORD).is_file():
        _export(say, outputs.model)
    say(f"Saved model. To use it: ifonly predict FILE --model {shlex.quote(places.shown(outputs.model))}")


def model_of_run(path: Path) -> Path:
    """Make a saved model of the run in `path`, in the cache. Raise IfonlyError if none can hold that run."""
    run = RunFolder.open(path.resolve())
    by_subtask = {folder.record.subtask: folder for folder in run.per_subtask()}
    names = _runs_with_weights(run)
    found = (find_whole_run(run.path.with_name(name)) for name in names)
    trained = {folder.name: folder for folder in found if folder and folder.weights.is_dir()}
    if 1 not in by_subtask:
        problem = "it does not detect counterfactuals"
    elif run.record.is_pooled or "weights" in run.record.choices:
        problem = "it is cross-validated, or a stack or another weighted vote"
    elif len(trained) < len(names):
        problem = "it has no weights/, which only keep_weights with one of ifonly's own heads writes"
    elif any(
        run.record.needs[name] != trained[name].all_predictions_hash for name in trained.keys() - {run.name}
    ):
        problem = "one of its members has changed since"
    else:
        parts = {
            part: as_part_or_vote(by_subtask[subtask], trained)
            for part, subtask in SUBTASK_OF_PART.items()
            if subtask in by_subtask
        }
        version = digest([str(run.path), run.all_predictions_hash])
        model = places.cache_dir() / "run-models" / version / run.name
        write_model(model, parts, run.record.data)
        return model
    raise IfonlyError(
        f"The run {run.name} cannot be used as a model, because {problem}. "
        "`ifonly submit` predicts a new file with any run."
    )


def as_part_or_vote(folder: RunFolder, others: Mapping[str, RunFolder]) -> Part | Vote:
    record = folder.record
    if record.notebook not in VOTE_SETTINGS:
        return folder.as_part()
    values = record.parameters | record.choices
    return Vote(
        {name: others[name].weights for name in _runs_with_weights(folder)},
        {name: values[name] for name in VOTE_SETTINGS[record.notebook]},
        folder.name,
        record.parameters,
        record.dev_scores,
        record.predictions_hash,
    )


def _folder_for_part(part: str, run: RunFolder) -> RunFolder:
    for folder in run.per_subtask():
        if folder.record.subtask == SUBTASK_OF_PART[part]:
            return folder
    raise IfonlyError(
        f"The profile's [model] {part} must be a run of subtask {SUBTASK_OF_PART[part]}, not {run.name}."
    )


def _runs_with_weights(folder: RunFolder) -> list[str]:
    """Name the runs whose weights are needed to make the predictions of `folder`."""
    return folder.record.choices["members"] if folder.record.notebook in VOTE_SETTINGS else [folder.name]


def _has_parts(model: Path, parts: Mapping[str, Part | Vote]) -> bool:
    with suppress(IfonlyError, KeyError):
        record = read_model_record(model)
        return all(record[name]["predictions_hash"] == part.predictions_hash for name, part in parts.items())
    return False


def _export(say: Callable[[str], None], model: Path) -> None:
    say("Exporting the saved model. The submissions and the report are done.")
    from ifonly.training.acceleration import accelerate  # it loads torch

    try:
        accelerate(model, say)
    except IfonlyError as error:
        say(f"Warning: the model works, but on torch, which is slower. {error}")
    if not is_vote(read_model_record(model), "detector"):
        say(f"For large inputs, add its short cuts: ifonly accelerate {places.shown(model)}")
