"""Define the options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="The task's files, a labelled table, or 'sample'. Default: IFONLY_DATA, or else inputs/.",
    ),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where profiles write. Default: outputs/.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="GLOB ...", help="Only the runs whose name or notebook matches.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace --output, whatever it holds.")]
TextColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column with the text. Default: detected.")
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The sheet to read, if a workbook has several.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The text's encoding, such as cp1252. Default: detected.")
]
Model = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR|base|large",
        help="A saved model's folder, a run's folder, or a shipped model. Default: base.",
    ),
]


def resolve_model(model: Path | None) -> Path | None:
    """Return `model`, or if it is a run's folder, a saved model that is made of that run."""
    if model is None or not (model / "run.json").is_file():
        return model
    from ifonly.runs.model_parts import model_of_run

    return model_of_run(model)
