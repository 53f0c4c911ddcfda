"""`ifonly run`: run a profile's notebooks."""

import os
from typing import Annotated

import typer

from ifonly.commands.options import Data, Only, Out
from ifonly.commands.terminal import console, interruptible


def run(
    profile: Annotated[
        str | None,
        typer.Argument(help="quick (the default), best, another profile, a TOML file, or a notebook."),
    ] = None,
    data: Data = None,
    out: Out = None,
    only: Only = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE ...",
            help="Change a parameter, in new runs. KEY=A,B makes a run for each value.",
        ),
    ] = None,
    folds: Annotated[
        bool, typer.Option("--folds", help="Train each model on five folds, and average them as NAME+cv.")
    ] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Count the chosen outdated runs as current, without training.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Run the chosen runs even if up to date.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would run, and stop.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Runs at a time. By default, as many as the cores and the memory allow."),
    ] = None,
    own_members: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="RUN ...", help="Add runs of your own to the chosen ensembles."),
    ] = None,
    slurm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE ...", help="Send each run to Slurm, as in partition=gpu gpus_per_node=1."
        ),
    ] = None,
) -> None:
    """Run a profile's notebooks, and write both submissions and the report. Or run one notebook."""
    from ifonly.commands.running.steps import Options, run_profile

    options = Options(
        data,
        out,
        only or [],
        settings or [],
        folds,
        accept,
        force,
        dry_run,
        jobs,
        own_members or [],
        slurm or [],
    )
    with interruptible("Finished runs are kept: the same command goes on from them and the last checkpoint."):
        status = run_profile(console(), profile, options)
    if farewell := os.environ.get("IFONLY_FAREWELL"):  # from run_all.sh
        print(f"\n{farewell}")
    raise typer.Exit(status)
