"""`ifonly submit`: make a submission for a new test file from a finished run."""

from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.options import Data, Force, Out
from ifonly.commands.terminal import console, interruptible


def submit(
    test: Annotated[Path, typer.Option(metavar="FILE", help="A table with sentenceID and sentence.")],
    output: Annotated[Path, typer.Option(metavar="ZIP", help="The submission to write.")],
    run: Annotated[
        str | None, typer.Argument(help="A name that `ifonly list` shows. Default: what the profile submits.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(help="Whose run it is. Without RUN, the default is quick.")
    ] = None,
    subtask: Annotated[int | None, typer.Option(min=1, max=2, help="Needed if both are possible.")] = None,
    data: Data = None,
    out: Out = None,
    force: Force = False,
) -> None:
    """Predict a new test file with a finished run's kept weights, and write the zip."""
    from ifonly.commands.running.submitting import write_submission
    from ifonly.corpus import check_output, note_output

    check_output(output, "submit", force, [test])
    with interruptible("The same command goes on from the runs that have finished."):
        status = write_submission(console(), run, profile, subtask, test, output, data, out)
    if status == 0:
        note_output(output, "submit")
    raise typer.Exit(status)
