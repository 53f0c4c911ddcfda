"""`ifonly export`: write a detector that plain transformers loads."""

from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.options import Force, Out, resolve_model
from ifonly.commands.terminal import console, interruptible
from ifonly.errors import IfonlyError


def export(
    model: Annotated[
        str, typer.Argument(help="A saved model, a run's folder, or a name that `ifonly list` shows.")
    ],
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    profile: Annotated[str | None, typer.Option(help="Where to look for the name. Default: in all.")] = None,
    out: Out = None,
    force: Force = False,
) -> None:
    """Write a detector for transformers' text-classification pipeline, with its threshold and a card."""
    from ifonly.corpus import check_output, note_output
    from ifonly.inference.record import RECORD, find_model, read_model_record
    from ifonly.runs.comparison import find_run, why_not_current
    from ifonly.runs.transformers_export import SAMPLE_WARNING, export_detector

    source, warn = Path(model) if profile else find_model(model), console(stderr=True).print
    if not (source / RECORD).is_file():
        try:
            source = find_run(model, profile, out)
        except IfonlyError as error:
            raise IfonlyError(f"No saved model is called {model}. {error}") from None
        if reason := why_not_current(source):
            warn(f"Warning: {model} is {reason}.")
    # The folder is replaced whole, so not even --force may name one that holds these.
    target, origin = output.resolve(), source.resolve()
    if Path.cwd().is_relative_to(target) or origin.is_relative_to(target) or target.is_relative_to(origin):
        raise IfonlyError(f"--output {output} overlaps the model or holds the current folder. Name another.")
    if output.is_file():
        raise IfonlyError(f"--output {output} is a file. Name a folder.")
    for path in filter(Path.is_file, output.rglob("*")):
        check_output(path, "export", force)
    with interruptible("The same command starts again."):
        folder = resolve_model(source) or source
        export_detector(folder, target)
    for path in target.iterdir():
        note_output(path, "export")
    if read_model_record(folder)["data"] == "sample":
        warn(f"Warning: {SAMPLE_WARNING}")
    print(f'Load it with: transformers.pipeline("text-classification", {str(output)!r}, truncation=True)')
