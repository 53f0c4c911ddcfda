"""`ifonly sample`: draw the findings that are most worth a person's reading."""

from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.terminal import console, interruptible


def sample(
    found: Annotated[Path, typer.Argument(help="An output of `ifonly predict`: CSV, TSV or JSON Lines.")],
    size: Annotated[int, typer.Option(metavar="N", min=4, help="How many rows to draw, such as 200.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl or .xlsx.")
    ],
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="Another seed draws other rows.")] = 0,
) -> None:
    """Draw rows to check, so that rates can be corrected and the model scored."""
    from ifonly.corpus.samples import write_sample

    say = console(stderr=True).print
    with interruptible("No file was changed."):
        strata = write_sample(found, output, size, seed)
    drawn, sentences = strata["drawn"].sum(), strata["sentences"].sum()
    say(strata.map("{:,}".format).to_string())
    say(f"Wrote {'all' if drawn == sentences else f'{drawn:,} of'} {sentences:,} sentences to {output}")
    say(
        "In the column `checked`, put 1 for a counterfactual sentence and 0 for any other, from the top down."
    )
