"""Make a profile's saved model. Each of its parts is one run, or an ensemble's members."""

import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.inference.record import (
    SPEED_RECORD,
    SUBTASK_OF_PART,
    Part,
    Vote,
    is_vote,
    read_model_record,
    write_model,
)
from ifonly.runs.folders import RunFolder
from ifonly.runs.outputs import Outputs
from ifonly.task.dataset import Dataset

# For each ensemble notebook, these parameters and choices of a run say how its members vote.
VOTE_SETTINGS = {
    "06_ensemble": ("vote", "threshold"),
    "11_spans_ensemble": ("no_consequent_threshold", "clean_up"),
}


def save_model(
    console: Console,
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
            console.print("The saved model was not rebuilt, and is that of earlier runs.", style="yellow")
        return
    folders = {part: _folder_for_part(part, current[run]) for part, run in runs.items()}
    if stacks := [folder.name for folder in folders.values() if "weights" in folder.record.choices]:
        console.print(
            f"No model saved: {stacks[0]} weighs its members unequally, and a saved model is a plain vote.",
            style="yellow",
        )
        return
    trained = {name for folder in folders.values() for name in _runs_with_weights(folder)}
    if bare := sorted(name for name in trained if not current[name].weights.is_dir()):
        console.print(
            f"No model saved: restored runs have no weights. To train them: --force --only {' '.join(bare)}"
        )
        return
    parts = {part: as_part_or_vote(folder, current) for part, folder in folders.items()}
    if outputs.model.exists() and not _holds(outputs.model, parts):
        outputs.back_up_model()  # its short cuts took long to make, and its runs may be gone
    write_model(outputs.model, parts, dataset.kind)
    if not (outputs.model / SPEED_RECORD).is_file():
        _export(console, outputs.model)
    console.print(
        f"Saved model. To use it: ifonly predict FILE --model {shlex.quote(places.shown(outputs.model))}"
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
    """Name the runs whose weights it takes to answer as `folder` did."""
    return folder.record.choices["members"] if folder.record.notebook in VOTE_SETTINGS else [folder.name]


def _holds(model: Path, parts: Mapping[str, Part | Vote]) -> bool:
    with suppress(IfonlyError, KeyError):
        record = read_model_record(model)
        return all(record[name]["predictions_hash"] == part.predictions_hash for name, part in parts.items())
    return False


def _export(console: Console, model: Path) -> None:
    console.print("Exporting the saved model. The submissions and the report are done.")
    from ifonly.training.acceleration import accelerate  # it loads torch

    try:
        accelerate(model, console.print)
    except IfonlyError as error:
        console.print(f"Warning: the model works, but on torch, which is slower. {error}", style="yellow")
    if not is_vote(read_model_record(model), "detector"):
        console.print(f"For large inputs, add its short cuts: ifonly accelerate {places.shown(model)}")
