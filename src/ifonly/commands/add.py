"""`ifonly add`: make a run from predictions that were made anywhere."""

from pathlib import Path
from typing import Annotated

import typer

from ifonly import places
from ifonly.commands.options import Data, Out


def add(
    name: Annotated[str, typer.Argument(help="The new run's name.")],
    dev: Annotated[Path, typer.Option(metavar="FILE", help="Predictions for the dev rows.")],
    test: Annotated[Path, typer.Option(metavar="FILE", help="Predictions for the test rows.")],
    oof: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Out-of-fold predictions for all the train rows.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(help="The profile whose runs it joins. Default: those made by hand.")
    ] = None,
    data: Data = None,
    out: Out = None,
) -> None:
    """Make a run from tables with sentenceID and either probability, pred_label or the four offsets."""
    from ifonly.commands.running.summary import format_scores
    from ifonly.runs.outside import add_run, read_predictions
    from ifonly.runs.profiles import load_profile
    from ifonly.task.dataset import load_dataset

    joined = load_profile(profile) if profile else None
    dataset = load_dataset(data or (joined.data if joined else None))
    folder = add_run(name, read_predictions(dataset, dev, test, oof), dataset, joined, out)
    record = folder.record
    print(f"Added {name}, on {dataset.description}.")
    if "threshold" in record.choices:
        print(
            f"There is no pred_label, so a probability of {record.choices['threshold']} or more counts as 1."
        )
    print(f"Dev {format_scores(record.dev_scores)}" + (f"; {record.oof_in_words}." if oof else "."))
    print(f"Subtask {record.subtask}: {places.shown(folder.submission)}")
