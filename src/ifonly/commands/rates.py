"""`ifonly rates`: say how often each group of texts is counterfactual."""

import math
from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.options import Force
from ifonly.commands.terminal import console, interruptible

Found = Annotated[Path, typer.Argument(help="An output of `ifonly predict`: CSV, TSV or JSON Lines.")]
Metadata = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="More columns, with a row for each file name.")
]
MetadataKey = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The metadata's file names. Default: detected.")
]
AssumeNothing = Annotated[
    bool,
    typer.Option("--assume-nothing", help="Wider intervals, which assume nothing of unchecked sentences."),
]


def rates(
    found: Found,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN ...", help="Columns to group by. Default: a row for each document."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="GROUP", help="Add each group's ratio to this one.")
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Sentences with one value here are alike, such as an author's. Default: the document.",
        ),
    ] = None,
    metadata: Metadata = None,
    metadata_key: MetadataKey = None,
    checked: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A filled-in output of `ifonly sample`, to correct by."),
    ] = None,
    assume_nothing: AssumeNothing = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .xlsx, or .html with a plot."
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Give the share of counterfactual sentences in each document or group, with 95% intervals."""
    from ifonly.corpus.outputs import check_ending, check_output, note_output
    from ifonly.corpus.study.checks import read_check
    from ifonly.corpus.study.findings import read_findings
    from ifonly.corpus.study.rate_views import make_page, per_thousand, summarise
    from ifonly.corpus.study.rates import estimate_rates
    from ifonly.corpus.table_files import TABLE_SUFFIXES, write_table
    from ifonly.files import write_whole

    say = console(stderr=True).print
    with interruptible("No file was changed."):
        if output:
            check_output(output, "rates", force, [found, metadata, checked])
            check_ending(output, (*TABLE_SUFFIXES, ".html"))
        findings = read_findings(found, by or None, metadata, metadata_key, say, cluster)
        check = read_check(checked, findings, say) if checked else None
        result = estimate_rates(findings, check, against, assumes=not assume_nothing)
        if output is None:
            print(per_thousand(result.groups).to_string(index=False), flush=True)
        elif output.suffix.lower() == ".html":
            write_whole(output.resolve(), make_page(result))
        else:
            # A ratio to a rate of 0 is left empty, since JSON and workbooks have no infinity.
            cells = result.groups.astype(object).replace([math.inf, math.nan], None)
            write_table(output, list(cells), cells.itertuples(index=False, name=None))
    if output:
        note_output(output, "rates")
        say(f"Wrote {output}")
    for line in filter(None, [result.answer, summarise(result), *result.notes]):
        say(line)
    say(f"\nMethods: {result.methods}")
