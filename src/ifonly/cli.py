"""The `ifonly` command. Each command imports what it needs, so that --help is quick."""

import json
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from ifonly import __version__, places
from ifonly.errors import IfonlyError

_MOST_WARNINGS = 10
_LIST_OPTIONS = ("--only", "--set")

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Data = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="The task's files, or 'sample'. Default: IFONLY_DATA, else inputs/, else a download.",
    ),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where profiles write. Default: outputs/.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="GLOB ...", help="Only the runs whose name or notebook matches.")
]


class Direction(StrEnum):
    SAVE = "save"
    RESTORE = "restore"


def _console(stderr: bool = False) -> Console:
    # No markup and no wrapping: messages quote the user's text, and paths must stay whole to be copied.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"ifonly {__version__}")
        raise typer.Exit


@app.callback()
def _ifonly(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find counterfactual statements and mark their antecedent and consequent (SemEval-2020 Task 5)."""


@app.command()
def run(
    profile: Annotated[str | None, typer.Argument(help="quick (the default), smoke, or a TOML file.")] = None,
    data: Data = None,
    out: Out = None,
    only: Only = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE ...", help="Change a parameter, under new run names."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Run the chosen runs even if up to date.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would run, and stop.")] = False,
) -> None:
    """Run a profile's notebooks, and write both submissions and the report."""
    from ifonly.runs.command import run_profile

    # Ending as on Ctrl-C takes the kernel down with us.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = run_profile(_console(), profile, data, out, only or [], settings or [], force, dry_run)
    except KeyboardInterrupt:
        _console(stderr=True).print(
            "\nInterrupted. Finished runs are kept: the same command goes on from them."
        )
        status = 130
    raise typer.Exit(status)


@app.command()
def score(
    gold: Annotated[Path, typer.Argument(help="A labelled file of the task, or the data folder.")],
    submission: Annotated[Path, typer.Argument(help="A submission, as a zip or a CSV.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print fractions, as JSON.")] = False,
) -> None:
    """Print the official scores of a submission."""
    from ifonly.evaluation.submissions import score_files

    verdict = score_files(gold, submission)
    for warning in verdict.warnings[:_MOST_WARNINGS]:
        print(f"Warning: {warning}", file=sys.stderr)
    if len(verdict.warnings) > _MOST_WARNINGS:
        print(f"Warning: {len(verdict.warnings) - _MOST_WARNINGS} more rows are illegal.", file=sys.stderr)
    if as_json:
        print(json.dumps(verdict.scores))
        return
    print(f"Subtask {verdict.subtask}")
    for metric, value in verdict.scores.items():
        print(f"{metric.replace('_', ' ').capitalize():<12}{100 * value:6.2f}")


@app.command()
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
    from ifonly.data.dataset import load_dataset
    from ifonly.runs import reference as evidence
    from ifonly.runs.command import profile_outputs
    from ifonly.runs.profiles import load_profile

    loaded = load_profile(profile)
    outputs, folder = profile_outputs(loaded, out), folder or places.reference_dir()
    arguments = (loaded, outputs, load_dataset(data or loaded.data), folder, only or [])
    if direction is Direction.SAVE:
        print(f"Saved to {places.shown(folder)}: {', '.join(evidence.save(*arguments))}")
        return
    with outputs.locked():
        names = evidence.restore(*arguments)
    print(
        f"Restored into {places.shown(outputs.runs)}: {', '.join(names) or 'nothing, as the runs are there'}"
    )
    print(f"`ifonly run {profile}` now writes the submissions and the report from them.")


def spread_lists(arguments: list[str]) -> list[str]:
    """Turn `--only a b` into `--only a --only b`, which is the only form that typer knows."""
    spread: list[str] = []
    option = None
    for argument in arguments:
        if argument.startswith("-"):
            option = argument if argument in _LIST_OPTIONS else None
        elif option and spread[-1] != option:
            if option == "--set" and "=" not in argument:
                option = None  # the profile, named last
            else:
                spread.append(option)
        spread.append(argument)
    return spread


def main() -> None:
    try:
        app(args=spread_lists(sys.argv[1:]), prog_name="ifonly")
    except (IfonlyError, OSError) as error:
        _console(stderr=True).print(f"Error: {error}", style="red")
        sys.exit(2)
