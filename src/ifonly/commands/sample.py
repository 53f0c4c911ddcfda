"""`ifonly sample`: draw a stratified sample of the findings for a person to check."""

from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.options import Force
from ifonly.commands.rates import Found, Metadata, MetadataKey
from ifonly.commands.terminal import console, interruptible


def sample(
    found: Found,
    size: Annotated[
        int, typer.Option(metavar="N", min=4, help="How many rows, such as 400. Raise it to extend a sample.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .xlsx for a blind check, .csv, .tsv or .jsonl."
        ),
    ],
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="Another seed draws other rows.")] = 0,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN ...", help="Give each of these groups an equal share.")
    ] = None,
    metadata: Metadata = None,
    metadata_key: MetadataKey = None,
    force: Force = False,
) -> None:
    """Draw rows to check, so that rates can be corrected and the model scored."""
    from ifonly.corpus.study.findings import read_findings
    from ifonly.corpus.study.samples import GUIDELINE, sample_to_extend, write_sample

    say = console(stderr=True).print
    with interruptible("No file was changed."):
        sample_to_extend(output, size, force, [found, metadata])  # Refuse before reading the findings.
        findings = read_findings(found, by or [], metadata, metadata_key, say)
        strata = write_sample(findings, output, size, seed, force, say)
    say(strata.map("{:,}".format).to_string())
    say(
        "In the column `checked`, put 1 for a counterfactual sentence and 0 for any other, from the top down."
    )
    if output.suffix.lower() == ".xlsx":
        say("Read the sheet `guideline` first, and leave the sheet `key` until you have finished.")
    else:
        say(f"To stay blind, hide or delete the columns after it. The guideline is {GUIDELINE}")
