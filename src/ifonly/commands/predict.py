"""`ifonly predict`: find the counterfactuals in a user's text."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ifonly.commands.options import Sheet, TextColumn
from ifonly.commands.terminal import console, interruptible


def predict(
    file: Annotated[
        Path | None,
        typer.Argument(help="Text, CSV, TSV, JSON Lines or .xlsx. Without it, or with -, standard input."),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A saved model. Default: the one that ./run_all.sh left."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .html or .txt."),
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Let the full detector read every sentence.")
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
        Literal["text", "csv", "tsv", "jsonl"] | None, typer.Option(help="Default: by extension, else text.")
    ] = None,
    output_format: Annotated[
        Literal["text", "csv", "tsv", "jsonl", "html"] | None,
        typer.Option("--format", help="Default: by extension; text on a terminal; else csv."),
    ] = None,
) -> None:
    """Find the counterfactual sentences in your own text, and mark their spans."""
    from ifonly.corpus import prediction

    with interruptible("No file was changed."):
        prediction.predict(
            console(stderr=True).print,
            None if str(file) == "-" else file,
            None if str(output) == "-" else output,
            model=model,
            exact=exact,
            spans=spans,
            split=split,
            text_column=text_column,
            sheet=sheet,
            input_format=input_format,
            output_format=output_format,
        )
