"""Define the options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="The task's files, or 'sample'. Default: IFONLY_DATA, else inputs/, else a download.",
    ),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where profiles write. Default: outputs/.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="GLOB ...", help="Only the runs whose name or notebook matches.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace --output, whatever it holds.")]
TextColumn = Annotated[str | None, typer.Option(metavar="NAME", help="Default: found by itself.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook with several.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of the text, such as cp1252. Default: found by itself.")
]
Model = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR|base|large",
        help="A saved model's folder, or a shipped model. Default: base.",
    ),
]
