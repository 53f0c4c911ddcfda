"""The `ifonly` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from ifonly import __version__
from ifonly.commands.accelerate import accelerate
from ifonly.commands.add import add
from ifonly.commands.compare import compare
from ifonly.commands.evaluate import evaluate
from ifonly.commands.export import export
from ifonly.commands.extras import installation_advice
from ifonly.commands.list_runs import list_runs
from ifonly.commands.predict import predict
from ifonly.commands.rates import rates
from ifonly.commands.reference import reference
from ifonly.commands.remove import remove
from ifonly.commands.run import run
from ifonly.commands.sample import sample
from ifonly.commands.score import score
from ifonly.commands.submit import submit
from ifonly.commands.terminal import console, plain_warnings
from ifonly.commands.train import train
from ifonly.errors import explained

_LIST_OPTIONS = ("--only", "--set", "--with", "--slurm", "--by")

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "The competition": [run, list_runs, compare, add, remove, submit, score, reference],
    "Your own text": [predict, sample, evaluate, rates, train, accelerate, export],
}
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command("list" if _command is list_runs else None, rich_help_panel=_panel)(_command)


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


def spread_lists(arguments: list[str]) -> list[str]:
    """Turn `--only a b` into `--only a --only b`, which is the only form that typer knows."""
    spread: list[str] = []
    option = None
    for argument in arguments:
        if argument.startswith("-"):
            option = argument if argument in _LIST_OPTIONS else None
        elif option and spread[-1] != option:
            if option in ("--set", "--slurm") and "=" not in argument:
                option = None  # This is the profile, named last.
            else:
                spread.append(option)
        spread.append(argument)
    return spread


def main() -> None:
    """Run the command line. An error that the user can act on is printed without a traceback."""
    try:
        with plain_warnings():
            app(args=spread_lists(sys.argv[1:]), prog_name="ifonly")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError):
            message: str | None = installation_advice(sys.argv[1], error)
        else:
            message = explained(error)
        if message is None:
            raise
        console(stderr=True).print(f"Error: {message}", style="red")
        for note in getattr(error, "__notes__", []):
            console(stderr=True).print(note)
        sys.exit(2)
