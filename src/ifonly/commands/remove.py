"""`ifonly remove`: move runs to history/, where they no longer compete or vote."""

from pathlib import Path
from typing import Annotated

import typer

from ifonly import places
from ifonly.commands.options import Out


def remove(
    names: Annotated[list[str], typer.Argument(metavar="RUN ...", help="Names that `ifonly list` shows.")],
    profile: Annotated[
        str | None, typer.Option(help="Whose runs they are. Default: those made by hand.")
    ] = None,
    out: Out = None,
) -> None:
    """Move runs to history/, so that they are not listed, combined or submitted. Nothing is deleted."""
    from ifonly.runs.outputs import Outputs
    from ifonly.runs.profiles import BY_HAND

    outputs = Outputs.of(Path(profile or BY_HAND).stem, out)
    for name, place in outputs.remove(names):
        print(f"Moved {name} to {places.shown(place)}")
    if not outputs.is_by_hand:
        print(
            f"`ifonly run {profile}` updates the submissions. It brings back any run that the profile lists."
        )
