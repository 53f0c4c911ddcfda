"""What the runner prints before a dry run and after a real one."""

from collections.abc import Sequence
from contextlib import suppress

from rich import box
from rich.console import Console
from rich.table import Column, Table

from ifonly import places
from ifonly.commands.running.progress import duration
from ifonly.errors import IfonlyError
from ifonly.runs.folders import RunFolder, on_split
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import RunSpec
from ifonly.runs.results import score_like_paper
from ifonly.runs.runner import Outcome, Result
from ifonly.task.dataset import Dataset, load_test_labels
from ifonly.task.published import PAPER_ROW_BY_NAME
from ifonly.task.scores import Scores, score


def print_plan(console: Console, runs: Sequence[RunSpec], pending: Sequence[RunSpec]) -> None:
    table = make_table(["run", "notebook", "would"], ["time", "disk"])
    for run in runs:
        costs = ["run", duration(run.minutes * 60), f"{run.megabytes:.0f} MB"] if run in pending else ["skip"]
        table.add_row(run.name, run.notebook.name, *costs)
    print_table(console, table)
    seconds = 60 * sum(run.minutes for run in pending)
    console.print(
        f"{len(pending)} of {len(runs)} runs would run: about {duration(seconds)} "
        f"and {sum(run.megabytes for run in pending):.0f} MB.\n"
        "The backbones' downloads are extra, and so are up to 300 MB of kept weights for each training.\n"
        "Times are for two cores with bfloat16; expect training to take two to four times as long without it."
    )


def print_gpu_warning(console: Console, problem: str, pending: Sequence[RunSpec]) -> None:
    estimate = duration(60 * sum(run.minutes for run in pending))
    console.print(
        f"Warning: {problem} On two CPU cores, what is left to run would take about {estimate}. "
        "Ctrl-C stops it; --only picks fewer runs.",
        style="yellow",
    )


def print_outcomes(console: Console, outcomes: Sequence[Outcome]) -> None:
    table = make_table(["run", "state"], ["subtask", "time", "dev F1", "dev exact"])
    for outcome in outcomes:
        style = "red" if outcome.result is Result.FAILED else None
        if outcome.folder is None:
            table.add_row(outcome.run.name, outcome.result, style=style)
            continue
        for folder in outcome.folder.per_subtask():
            scores = [folder.record.dev_scores.get(metric) for metric in ("f1", "exact_match")]
            figures = [str(folder.record.subtask or ""), duration(folder.record.seconds)]
            figures += map(format_percent, scores)
            table.add_row(outcome.run.name, outcome.result, *figures, style=style)
    print_table(console, table)


def print_ensemble(console: Console, run: RunFolder) -> None:
    """Print an ensemble's method, its members with their weights, and its zip."""
    choices = run.record.choices
    if weights := choices.get("weights"):
        kind = "a weighted vote" if "nested_f1" not in choices else "a stack"
        method = f"{kind} of " + ", ".join(f"{name} ({weight:.2f})" for name, weight in weights.items())
    else:
        method = f"an equal vote of {', '.join(choices['members'])}"
    left_out = [name for name in run.record.needs if name not in choices["members"]]
    console.print(f"{run.name} is {method}." + (f" It left out {', '.join(left_out)}." if left_out else ""))
    if (nested := choices.get("nested_f1")) and nested["the stack"] < nested["the plain mean"]:
        f1s = f"F1 {format_percent(nested['the stack'])} against {format_percent(nested['the plain mean'])}"
        advice = "To use the mean, set learn_weights=false."
        console.print(
            f"  In nested cross-validation it loses to the plain mean: {f1s}. {advice}", style="yellow"
        )
    console.print(f"  Its zip: {places.shown(run.submission)}")


def print_submissions(
    console: Console, dataset: Dataset, outputs: Outputs, winners: dict[int, RunFolder], shows_test: bool
) -> None:
    try:
        labels = load_test_labels(dataset) if shows_test else {}
    except IfonlyError as error:
        console.print(f"The test labels cannot be read: {error}", style="yellow")
        labels = {}
    console.print(f"Scores are on {dataset.description}.")
    for subtask, winner in winners.items():
        line = f"  from {winner.name}: dev {format_scores(winner.record.dev_scores)}"
        if winner.is_cross_validated:
            line += f"; out of fold {format_scores(winner.record.oof_scores)}"
        if subtask in labels:
            line += f"; test {format_scores(score(subtask, labels[subtask], winner.predictions('test')))}"
        console.print(f"Subtask {subtask}: {places.shown(outputs.submission(subtask))}\n{line}")


def print_paper_rows(console: Console, outcomes: Sequence[Outcome], dataset: Dataset) -> None:
    """Print each run that replicates a published system beside that system's figure."""
    runs = [outcome.folder for outcome in outcomes if outcome.folder and outcome.folder.record.paper_row]
    if not runs or dataset.is_table:
        return
    labels = {}
    with suppress(IfonlyError):  # the lines on the submissions say why
        labels = load_test_labels(dataset) if dataset.kind == "task" else {}
    console.print("Beside the papers:")
    for run in runs:
        if (figure := PAPER_ROW_BY_NAME.get(run.record.paper_row)) is None:
            continue
        splits = dataset.every_split(figure.subtask) if dataset.kind == "task" else []
        folders = on_split([run], *splits)
        ours = score_like_paper(folders[0], splits, labels.get(figure.subtask)) if folders else ""
        line = f"  {run.name}: {figure.system} has F1 {figure.f1:.1f} on {figure.split}"
        line += f"; ours is {ours}" if ours else ""
        console.print(line + (f", with {run.record.substitutes}" if ours and run.record.substitutes else ""))


def print_reasons(console: Console, heading: str, reasons: dict[str, str]) -> None:
    if reasons:
        lines = [f"  {name} is {reason.removesuffix('.')}." for name, reason in reasons.items()]
        console.print("\n".join([heading, *lines]), style="yellow")


def print_failures(console: Console, failures: Sequence[Outcome]) -> None:
    for failure in failures:
        console.print(f"\nThe run {failure.run.name} failed: {failure.error}", style="red")
        console.print(f"  Its notebook: {places.shown(failure.notebook or failure.run.notebook.path)}")


def format_scores(scores: Scores) -> str:
    exact = f", exact match {100 * scores['exact_match']:.1f}" if "exact_match" in scores else ""
    return f"F1 {100 * scores['f1']:.1f}{exact}"


def format_percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.1f}"


def print_table(console: Console, table: Table) -> None:
    """Print each row on one line, however narrow the terminal is: people copy the runs' names."""
    table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(table, crop=False)


def make_table(texts: Sequence[str], numbers: Sequence[str], more_texts: Sequence[str] = ()) -> Table:
    columns = [
        Column(name, justify="right" if name in numbers else "left")
        for name in (*texts, *numbers, *more_texts)
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
