"""Define `ifonly predict`, which finds the counterfactuals in a user's text."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ifonly.commands.options import Encoding, Force, Model, Sheet, TextColumn, resolve_model
from ifonly.commands.terminal import console, interruptible
from ifonly.errors import IfonlyError

_InputFormat = Literal[
    "text", "csv", "tsv", "jsonl", "json", "parquet", "xlsx", "srt", "vtt", "docx", "pdf", "html", "eml", "md"
]


def predict(
    file: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH",
            help="Documents, transcripts, tables or folders. Without any, or with -, standard input.",
        ),
    ] = None,
    model: Model = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .html or .txt."),
    ] = None,
    force: Force = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="No shortcuts: read every sentence, in float32.")
    ] = False,
    spans: Annotated[bool, typer.Option(help="Mark the antecedent and the consequent. Slower.")] = True,
    split: Annotated[
        bool | None,
        typer.Option(
            help="Split each line or cell into sentences. Default: yes, but not a column `sentence`."
        ),
    ] = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    input_format: Annotated[
        _InputFormat | None, typer.Option(help="Default: by extension, else text.")
    ] = None,
    output_format: Annotated[
        Literal["text", "csv", "tsv", "jsonl", "html"] | None,
        typer.Option("--format", help="Default: by extension; text on a terminal; else csv."),
    ] = None,
    encoding: Encoding = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Flag from this probability on, between 0 and 1. Default: the model's."
        ),
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS|local", help="Run the model on a Ray cluster, or start one."),
    ] = None,
) -> None:
    """Find the counterfactual sentences in your own text, and mark their spans."""
    from ifonly.corpus.findings import prediction
    from ifonly.corpus.readers.documents import ReadOptions
    from ifonly.inference.finder import Finder
    from ifonly.inference.record import find_model

    paths = file or []
    if Path("-") in paths and len(paths) > 1:
        raise IfonlyError("Standard input (-) can only be read on its own.")
    with interruptible("No file was changed."):
        prediction.predict(
            [path for path in paths if path != Path("-")],
            ReadOptions(input_format, text_column, sheet, split, encoding),
            lambda: Finder(find_model(resolve_model(model)), exact, threshold),
            None if str(output) == "-" else output,
            output_format=output_format,
            force=force,
            spans=spans,
            ray=ray,
            say=console(stderr=True).print,
        )
