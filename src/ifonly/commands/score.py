"""`ifonly score`: print a submission's official scores."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.terminal import print_scores

_MAX_WARNINGS = 10


def score(
    gold: Annotated[
        str,
        typer.Argument(help="A labelled file, a data folder, sample, or inputs for the default data."),
    ],
    submission: Annotated[Path, typer.Argument(help="A submission, as a zip or a CSV.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print fractions, as JSON.")] = False,
) -> None:
    """Print the official scores of a submission."""
    from ifonly.task.submissions import score_files

    result = score_files(gold, submission)
    for warning in result.warnings[:_MAX_WARNINGS]:
        print(f"Warning: {warning}", file=sys.stderr)
    if len(result.warnings) > _MAX_WARNINGS:
        print(f"Warning: {len(result.warnings) - _MAX_WARNINGS} more rows are illegal.", file=sys.stderr)
    if as_json:
        print(json.dumps(result.scores))
        return
    print_scores(f"Subtask {result.subtask}", result.scores)
