"""Help a notebook answer its question, by comparing its run with committed runs on the same dev set."""

from collections.abc import Mapping

import pandas as pd

from ifonly import places
from ifonly.runs.folders import RECORD, RunFolder
from ifonly.show import display
from ifonly.task.intervals import paired_bootstrap
from ifonly.task.scores import score
from ifonly.task.splits import Split


def open_reference_runs(split: Split, paths: Mapping[str, str]) -> dict[str, RunFolder]:
    """Open the named runs of the reference, such as "quick/svm". Those on other data are left out."""
    folders = {name: places.reference_dir() / path for name, path in paths.items()}
    runs = {name: RunFolder.open(folder) for name, folder in folders.items() if (folder / RECORD).is_file()}
    return {name: run for name, run in runs.items() if run.record.split_hash == split.hash}


def describe_difference(split: Split, ours: pd.DataFrame, theirs: pd.DataFrame, rival: str) -> str:
    """Say in a sentence whether our dev predictions beat those of `rival`, by a paired bootstrap."""
    first, second = (100 * score(split.subtask, split.dev, rows)["f1"] for rows in (ours, theirs))
    low, high = (100 * bound for bound in paired_bootstrap(split.subtask, split.dev, ours, theirs))
    relation = "It beats" if low > 0 else "It trails" if high < 0 else "Dev cannot tell it from"
    return (
        f"{relation} {rival}: F1 is {first:.1f} against {second:.1f}, "
        f"and the 95% interval of the difference runs from {low:+.1f} to {high:+.1f}."
    )


def beside_reference(
    split: Split, name: str, predictions: pd.DataFrame, rivals: Mapping[str, str]
) -> display.Html:
    """Show the dev scores of this run and of `rivals` from the reference, and say which is better."""
    runs, ours = open_reference_runs(split, rivals), score(split.subtask, split.dev, predictions)
    scores = {name: ours} | {rival: run.record.dev_scores for rival, run in runs.items()}
    sentences = [f"On dev, {name} reaches an F1 of {100 * ours['f1']:.1f}."]
    sentences += [
        describe_difference(split, predictions, run.predictions("dev"), rival) for rival, run in runs.items()
    ]
    return (
        display.score_table(scores, "on dev") + display.answer(*sentences) + _describe_sources(runs, rivals)
    )


def _describe_sources(runs: Mapping[str, RunFolder], paths: Mapping[str, str]) -> display.Html:
    notes = [
        f"The row of {name} was not run here: it is {paths[name]} in outputs/reference/"
        + (f" (substitutes: {run.record.substitutes})." if run.record.substitutes else ".")
        for name, run in runs.items()
    ]
    if not runs:
        notes = ["In a checkout, and on the task's frozen split, it is also set beside committed runs."]
    return display.Html("<p><small>{}</small></p>").format(" ".join(notes))
