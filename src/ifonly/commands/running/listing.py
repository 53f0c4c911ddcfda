"""Rank and show the runs that `ifonly list` finds. Nothing here reads a test label."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console

from ifonly.commands.running.progress import duration
from ifonly.commands.running.summary import format_percent, make_table
from ifonly.inference.record import DESCRIPTIONS
from ifonly.runs.folders import RunFolder, without_averaged_folds
from ifonly.runs.inputs import CODE
from ifonly.runs.results import ABOUT_OUT_OF_FOLD, format_out_of_fold
from ifonly.runs.status import RunStatus


def rank_runs(folders: Sequence[RunFolder]) -> list[list[RunFolder]]:
    """Return a ranking for each subtask and split, since only runs on the same rows compete.

    Out-of-fold F1 ranks them if all have it, as it is measured on many more rows. Otherwise dev F1 does.
    """
    rankings = defaultdict(list)
    for folder in without_averaged_folds(folders):
        for run in folder.per_subtask():
            if run.record.subtask:
                rankings[run.record.subtask, run.record.split, run.record.split_hash].append(run)
    for runs in rankings.values():
        scores = "oof_scores" if all(run.is_cross_validated for run in runs) else "dev_scores"
        runs.sort(key=lambda run: -getattr(run.record, scores)["f1"])
    return [rankings[key] for key in sorted(rankings)]


def describe(run: RunFolder, status: RunStatus) -> dict[str, Any]:
    return {
        "name": run.name,
        "subtask": run.record.subtask,
        "dev_f1": run.record.dev_scores["f1"],
        "oof_f1": run.record.oof_scores.get("f1"),
        "parameters": run.record.parameters,
        "notebook": run.record.notebook,
        "seconds": run.record.seconds,
        "status": status.state.value,
        "accepted": run.inputs.accepted,
    }


def print_ranking(console: Console, runs: Sequence[RunFolder], statuses: Mapping[str, RunStatus]) -> None:
    first = runs[0].record
    print(f"Subtask {first.subtask}, on {DESCRIPTIONS.get(first.data)}; {first.split} train/dev rows")
    table = make_table(["run"], ["dev F1", "out of fold", "time"], ["status", "differs in"])
    for run in runs:
        record = run.record
        table.add_row(
            run.name,
            format_percent(record.dev_scores["f1"]),
            format_out_of_fold(record),
            "" if record.is_added else duration(record.seconds),
            _describe_status(run, statuses[run.name]),
            " ".join(_find_differences(run, runs)),
        )
    # Only the last column wraps, since people copy the runs' names.
    for column in table.columns[:-1]:
        column.no_wrap = True
    table.columns[-1].overflow, table.columns[-1].min_width = "fold", 12
    console.print(table, crop=False, soft_wrap=False)
    if any(run.is_cross_validated for run in runs):
        print(f"{ABOUT_OUT_OF_FOLD}\n")


def _describe_status(run: RunFolder, status: RunStatus) -> str:
    notes = {"accepted": run.inputs.accepted, "restored": run.inputs.is_restored}
    return ", ".join([status.state, *(word for word, applies in notes.items() if applies)])


def _find_differences(run: RunFolder, runs: Sequence[RunFolder]) -> list[str]:
    """List the parameters in which `run` differs from another run of its notebook, or of a copy of that.

    "code" comes first if the code of such a run differs too.
    """
    ours = run.record.parameters
    # A copy has the parameters of its original, and perhaps more.
    related = [
        other
        for other in runs
        if ours
        and (theirs := other.record.parameters)
        and (ours.keys() <= theirs.keys() or theirs.keys() <= ours.keys())
    ]
    codes = {other.inputs.hashes.get(CODE) for other in related} - {None}
    return ["code"] * (len(codes) > 1) + [
        f"{name}={value}"
        for name, value in ours.items()
        if any(other.record.parameters.get(name) != value for other in related)
    ]
