"""`ifonly rates`: say how often each group of texts is counterfactual."""

from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.terminal import console, interruptible


def rates(
    found: Annotated[Path, typer.Argument(help="An output of `ifonly predict`: CSV, TSV or JSON Lines.")],
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN ...", help="Columns to group by. Default: a row for each document."),
    ] = None,
    metadata: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="More columns, with a row for each file name.")
    ] = None,
    checked: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A filled-in output of `ifonly sample`, to correct by."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .xlsx, or .html with a plot."
        ),
    ] = None,
) -> None:
    """Give the share of counterfactual sentences in each document or group, with 95% intervals."""
    from ifonly.corpus.rate_views import per_thousand, rate_page, summary
    from ifonly.corpus.rates import rates_of
    from ifonly.documents.table_files import TABLE_SUFFIXES, check_output, write_table
    from ifonly.files import write_whole

    say = console(stderr=True).print
    with interruptible("No file was changed."):
        if output:
            check_output(output, (*TABLE_SUFFIXES, ".html"), [found, metadata, checked])
        result = rates_of(found, by or [], metadata, checked, say)
        if output is None:
            print(per_thousand(result.groups).to_string(index=False), flush=True)
        elif output.suffix.lower() == ".html":
            write_whole(output.resolve(), rate_page(result))
        else:
            write_table(output, list(result.groups), result.groups.itertuples(index=False, name=None))
    for line in (summary(result), *result.notes):
        say(line)
    if output:
        say(f"Wrote {output}")
