"""`ifonly accelerate`: add graphs and short cuts to a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.options import Data
from ifonly.commands.terminal import console, interruptible


def accelerate(
    model: Annotated[Path, typer.Argument(help="A saved model's folder.")],
    data: Data = None,
) -> None:
    """Export a saved model's graphs, and check its short cut on the dev rows of the task, or of --data."""
    from ifonly.inference.record import read_model_record
    from ifonly.task.dataset import SAMPLE, load_dataset
    from ifonly.training import acceleration

    kind, say = read_model_record(model)["data"], console().print
    with interruptible("The model still works."):
        dev = None
        if data or kind not in ("own", "table"):  # a user's own table is known only if --data names it
            dev = load_dataset(data or (SAMPLE if kind == SAMPLE else None)).split(1).dev
        acceleration.accelerate(model, say, dev)
    say(f"{model} is ready.")
