"""The `ifonly` command. Each command imports what it needs, so that --help is quick."""

import json
import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console

from ifonly import __version__, places
from ifonly.errors import explained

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
TextColumn = Annotated[str | None, typer.Option(metavar="NAME", help="Default: found by itself.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook with several.")]


class Direction(StrEnum):
    SAVE = "save"
    RESTORE = "restore"


def _console(stderr: bool = False) -> Console:
    # No markup and no wrapping: messages quote the user's text, and paths must stay whole to be copied.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def _interruptible(comfort: str) -> Iterator[None]:
    # Ending as on Ctrl-C removes drafts, and takes a kernel down with us. SIGINT is listed because
    # a shell starts its background jobs with that one ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        _console(stderr=True).print(f"\nInterrupted. {comfort}")
        raise typer.Exit(130) from None


def _print_scores(title: str, scores: dict[str, float]) -> None:
    print(title)
    for metric, value in scores.items():
        print(f"{metric.replace('_', ' ').capitalize():<12}{100 * value:6.2f}")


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
    profile: Annotated[
        str | None, typer.Argument(help="quick (the default), best, another profile, or a TOML file.")
    ] = None,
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

    with _interruptible(
        "Finished runs are kept: the same command goes on from them and the last checkpoint."
    ):
        status = run_profile(_console(), profile, data, out, only or [], settings or [], force, dry_run)
    if farewell := os.environ.get("IFONLY_FAREWELL"):  # from run_all.sh
        print(f"\n{farewell}")
    raise typer.Exit(status)


@app.command()
def predict(
    file: Annotated[
        Path | None,
        typer.Argument(help="Text, CSV, TSV, JSON Lines or .xlsx. Without it, or with -, standard input."),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A saved model. Default: the one that ./run_all.sh left."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .html or .txt."),
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Let the full detector read every sentence.")
    ] = False,
    spans: Annotated[bool, typer.Option(help="Mark the antecedent and the consequent. Slower.")] = True,
    split: Annotated[
        bool | None,
        typer.Option(
            help="Split each line or cell into sentences. Default: yes, but not a column `sentence`."
        ),
    ] = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    input_format: Annotated[
        Literal["text", "csv", "tsv", "jsonl"] | None, typer.Option(help="Default: by extension, else text.")
    ] = None,
    output_format: Annotated[
        Literal["text", "csv", "tsv", "jsonl", "html"] | None,
        typer.Option("--format", help="Default: by extension; text on a terminal; else csv."),
    ] = None,
) -> None:
    """Find the counterfactual sentences in your own text, and mark their spans."""
    from ifonly.inference import command

    with _interruptible("No file was changed."):
        command.predict(
            _console(stderr=True).print,
            None if str(file) == "-" else file,
            None if str(output) == "-" else output,
            model=model,
            exact=exact,
            spans=spans,
            split=split,
            text_column=text_column,
            sheet=sheet,
            input_format=input_format,
            output_format=output_format,
        )


@app.command()
def train(
    table: Annotated[Path, typer.Argument(help="Labelled sentences: CSV, TSV, JSON Lines or .xlsx.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the model.")],
    backbone: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="An encoder on the hub, or a folder. Default: roberta-base."),
    ] = None,
    start: Annotated[
        Path | None, typer.Option("--from", "--model", metavar="DIR", help="Go on from this saved model.")
    ] = None,
    text_column: TextColumn = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: found by itself.")
    ] = None,
    sheet: Sheet = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Default: 3, and more for a small table.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Default: to suit the backbone.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For new weights and the batches.")] = 0,
    shortcuts: Annotated[
        bool, typer.Option("--shortcuts", help="Also build the short cuts, for faster predictions.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the model in --out.")] = False,
    frozen_layers: Annotated[
        int | None, typer.Option(min=0, help="The lowest layers, which stay as they are. Default: a third.")
    ] = None,
    dropout: Annotated[float, typer.Option(help="In the backbone, while it trains.")] = 0.0,
    layer_decay: Annotated[float, typer.Option(help="Each layer's rate, as a share of the one above.")] = 1.0,
) -> None:
    """Fine-tune on your own labelled table, and save a model for `ifonly predict`."""
    from ifonly.data.own_labels import read_own_labels

    say = _console().print
    with _interruptible("The same command goes on from the last checkpoint."):
        labels = read_own_labels(table, text_column, label_column, sheet, say, needs_negatives=not start)
        from ifonly.inference.fine_tuning import (
            Options,
            fine_tune,
        )  # torch, once the table is known to be sound

        options = Options(
            backbone,
            start,
            epochs,
            learning_rate,
            seed,
            shortcuts,
            force,
            frozen_layers,
            dropout,
            layer_decay,
        )
        for part, scores in fine_tune(labels, out, options, say).items():
            _print_scores(f"{part.capitalize()}, on dev", scores)
    say(f"Saved the model. Use it with: ifonly predict FILE --model {shlex.quote(str(out))}")


@app.command()
def accelerate(
    model: Annotated[Path, typer.Argument(help="A saved model's folder.")],
    data: Data = None,
    student: Annotated[
        str | None, typer.Option(metavar="NAME", help="The short cuts' small backbone. Default: MiniLM-L6.")
    ] = None,
) -> None:
    """Export a saved model's graphs, and build its short cuts if it learned from the task's data."""
    from ifonly.data.dataset import SAMPLE, load_dataset
    from ifonly.files import sweep
    from ifonly.inference import acceleration
    from ifonly.inference.saved_model import read_model_record
    from ifonly.resuming import work_beside

    kind, say = read_model_record(model)["data"], _console().print
    with _interruptible("The model still works, and the same command goes on."), work_beside(model.resolve()):
        sweep(model)
        if kind == "own" and not data:
            acceleration.accelerate(model, say)
        else:
            dataset = load_dataset(data or (SAMPLE if kind == SAMPLE else None))
            acceleration.accelerate_on_task(model, say, dataset, student)
    say(f"{model} is ready.")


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
    _print_scores(f"Subtask {verdict.subtask}", verdict.scores)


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
    except Exception as error:
        if (message := explained(error)) is None:
            raise
        _console(stderr=True).print(f"Error: {message}", style="red")
        sys.exit(2)
