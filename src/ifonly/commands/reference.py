"""`ifonly reference`: save runs as evidence, or restore them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ifonly import places
from ifonly.commands.options import Data, Only, Out


class Direction(StrEnum):
    SAVE = "save"
    RESTORE = "restore"


def reference(
    direction: Annotated[Direction, typer.Argument(help="save run folders to it, or restore them from it.")],
    profile: Annotated[str, typer.Argument(help="The profile whose runs to move.")] = "quick",
    data: Data = None,
    out: Out = None,
    only: Only = None,
    folder: Annotated[
        Path | None, typer.Option("--reference", metavar="DIR", help="Default: outputs/reference/.")
    ] = None,
) -> None:
    """Save runs as the evidence for published figures, or restore them without training."""
    from ifonly.runs import reference as evidence
    from ifonly.runs.outputs import Outputs
    from ifonly.runs.profiles import load_profile
    from ifonly.task.dataset import load_dataset

    loaded = load_profile(profile)
    outputs, folder = Outputs.of(loaded.name, out), folder or places.reference_dir()
    dataset = load_dataset(data or loaded.data)
    arguments = (loaded, outputs, dataset, folder, only or [])
    if direction is Direction.SAVE:
        print(f"Saved to {places.shown(folder)}: {', '.join(evidence.save(*arguments))}")
        return
    restored, is_same_code, outdated = evidence.restore(*arguments)
    names = ", ".join(restored) or "nothing, as the runs are there"
    print(f"Restored into {places.shown(outputs.runs)}: {names}")
    if not is_same_code:
        print("The code has changed since they were made, so training them again may give other predictions.")
    if outdated:
        print("Your own outdated runs stay. To replace them, run this, and then restore again:")
        print(f"  ifonly remove {' '.join(outdated)} --profile {profile}")
    else:
        print(f"`ifonly run {profile}` now writes the submissions and the report from them.")
