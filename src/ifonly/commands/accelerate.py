"""`ifonly accelerate`: add graphs and short cuts to a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.options import Data
from ifonly.commands.terminal import console, interruptible


def accelerate(
    model: Annotated[Path, typer.Argument(help="A saved model's folder.")],
    data: Data = None,
    student: Annotated[
        str | None, typer.Option(metavar="NAME", help="The short cuts' small backbone. Default: MiniLM-L6.")
    ] = None,
) -> None:
    """Export a saved model's graphs, and build its short cuts if it learned from the task's data."""
    from ifonly.files import sweep
    from ifonly.inference.record import read_model_record
    from ifonly.resuming import work_beside
    from ifonly.task.dataset import SAMPLE, load_dataset
    from ifonly.training import acceleration

    kind, say = read_model_record(model)["data"], console().print
    with interruptible("The model still works, and the same command goes on."), work_beside(model.resolve()):
        sweep(model)
        if kind == "own" and not data:
            acceleration.accelerate(model, say)
        else:
            dataset = load_dataset(data or (SAMPLE if kind == SAMPLE else None))
            acceleration.accelerate_on_task(model, say, dataset, student)
    say(f"{model} is ready.")
