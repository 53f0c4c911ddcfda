"""Finished runs as tables for the report, beside the published figures. Scores are in percent."""

from collections.abc import Sequence

import pandas as pd

from ifonly.columns import SENTENCE
from ifonly.runs.comparison import compare
from ifonly.runs.folders import RunFolder
from ifonly.task.intervals import bootstrap
from ifonly.task.published import IITK_SPLIT, LEADERBOARD, PAPER_ROW_BY_NAME, PAPER_ROWS
from ifonly.task.scores import score
from ifonly.task.splits import Split
from ifonly.text.forms import has_form


def split_of(folder: RunFolder, splits: Sequence[Split]) -> Split:
    return next(split for split in splits if split.hash == folder.record.split_hash)


def measure(
    folders: Sequence[RunFolder], splits: Sequence[Split], test_labels: pd.DataFrame | None
) -> pd.DataFrame:
    """Make a row per run, best on dev first. Scores are on test, or on dev if test has no labels."""
    by_name, rows = {folder.name: folder for folder in folders}, []
    for folder in folders:
        split = split_of(folder, splits)
        half, gold = ("dev", split.dev) if test_labels is None else ("test", test_labels)
        record, predicted = folder.record, folder.predictions(half)
        row = {metric: 100 * value for metric, value in score(split.subtask, gold, predicted).items()}
        for metric, (low, high) in bootstrap(split.subtask, gold, predicted).items():
            row |= {f"{metric}_low": 100 * low, f"{metric}_high": 100 * high}
        rows.append(
            {
                **row,
                "name": folder.name,
                "method": (record.parameters.get("backbone") or record.notebook).rsplit("/", 1)[-1],
                "dev_f1": 100 * record.dev_scores["f1"],
                "own_seconds": record.seconds,
                "seconds": _seconds_with_members(folder, by_name),
                "split": record.split,
                "is_frozen": split is splits[0],
                "paper_row": record.paper_row,
                "beside_paper": beside_its_paper_row(folder, split, test_labels, split is splits[0]),
                "substitute": record.substitutes,
            }
        )
    return pd.DataFrame(rows).sort_values(["is_frozen", "dev_f1", "name"], ascending=[False, False, True])


def summary_row(measured: pd.DataFrame, submitted: RunFolder, half: str) -> dict[str, object]:
    submitted_row = measured[measured["name"] == submitted.name]
    row: dict[str, object] = {
        "subtask": str(submitted.record.subtask),
        "run": submitted.name + (", which the profile prefers" if submitted.record.preferred else ""),
        "scored on": half,
    }
    for metric, label in (("f1", "F1"), ("exact_match", "exact match")):
        row[label] = _with_interval(submitted_row, metric).item() if metric in measured else None
    return row


def runs_table(measured: pd.DataFrame, half: str) -> pd.DataFrame:
    columns = {"run": measured["name"], "method": measured["method"]}
    if not measured["is_frozen"].all():
        columns["train/dev"] = measured["split"]
    if half == "test":
        columns["dev F1"] = measured["dev_f1"]
    columns |= {f"{half} F1": _with_interval(measured, "f1")}
    if "exact_match" in measured:
        columns["exact match"] = _with_interval(measured, "exact_match")
    columns |= {"precision": measured["precision"], "recall": measured["recall"]}
    columns["seconds"] = measured["own_seconds"].round().astype(int)
    if measured["substitute"].any():
        columns["substitute"] = measured["substitute"]
    return pd.DataFrame(columns)


def against_submission(
    folders: Sequence[RunFolder], submitted: RunFolder, gold: pd.DataFrame, half: str
) -> pd.DataFrame:
    """Compare each other run with the submitted one, on the sentences of `gold`. The best comes first."""
    others = [folder for folder in folders if folder.path != submitted.path]
    if half == "dev":
        others = [folder for folder in others if folder.record.split_hash == submitted.record.split_hash]
    found = {folder.name: compare(folder, submitted, gold, half) for folder in others}
    rows = [
        (
            name,
            f"{100 * paired.difference:+.1f} ({100 * paired.low:+.1f} to {100 * paired.high:+.1f})",
            "better" if paired.low > 0 else "worse" if paired.high < 0 else "cannot tell",
            len(paired.differing),
        )
        for name, paired in sorted(found.items(), key=lambda item: -item[1].difference)
    ]
    return pd.DataFrame(
        rows, columns=["run", f"F1 minus {submitted.name}'s", "it is", "sentences that differ"]
    )


def beside_leaderboard(measured: pd.DataFrame, subtask: int, is_comparable: bool) -> pd.DataFrame:
    """Make the rows for `plots.ranking`. The leaderboard joins only scores on the official test set."""
    ours = measured.rename(columns={"f1_low": "low", "f1_high": "high"}).assign(is_ours=True)
    theirs = [
        {"name": figure.system, "f1": figure.f1, "is_ours": False}
        for figure in LEADERBOARD
        if figure.subtask == subtask and is_comparable
    ]
    return pd.DataFrame([*ours[["name", "f1", "low", "high", "is_ours"]].to_dict("records"), *theirs])


def published_table(measured: pd.DataFrame, subtask: int, is_comparable: bool) -> pd.DataFrame:
    """List the leaderboard and both papers' rows, each with the runs that stand for it."""
    rows = []
    for figure in [figure for figure in (*LEADERBOARD, *PAPER_ROWS) if figure.subtask == subtask]:
        name = f"Leaderboard: {figure.system}" if figure in LEADERBOARD else figure.system
        row = {"system": name, "scored on": figure.split, "F1": figure.f1}
        if subtask == 2:
            row["exact match"] = figure.exact_match
        ours = measured[measured["paper_row"] == figure.system]
        row["our F1"] = ", ".join(ours["beside_paper"])
        row["with"] = "; ".join(ours["substitute"].unique())
        rows.append(row)
    table = pd.DataFrame(rows)
    return table if is_comparable and table["our F1"].any() else table.drop(columns=["our F1", "with"])


def _seconds_with_members(folder: RunFolder, by_name: dict[str, RunFolder]) -> float:
    members = [by_name[name] for name in folder.record.choices.get("members", []) if name in by_name]
    return folder.record.seconds + sum(_seconds_with_members(member, by_name) for member in members)


def beside_its_paper_row(
    folder: RunFolder, split: Split, test_labels: pd.DataFrame | None, is_frozen: bool
) -> str:
    """Score the run on rows like those of the paper's figure: the 75/25 split if both used it, or test."""
    figure = PAPER_ROW_BY_NAME.get(folder.record.paper_row)
    is_like = figure is not None and figure.split == IITK_SPLIT and not is_frozen
    gold, half, where = (split.dev, "dev", "75/25") if is_like else (test_labels, "test", "test")
    if figure is None or gold is None:
        return ""
    counted = has_form(gold[SENTENCE], figure.form)
    f1 = score(split.subtask, gold[counted], folder.predictions(half)[counted])["f1"]
    return f"{100 * f1:.1f} on {where}"


def _with_interval(measured: pd.DataFrame, metric: str) -> pd.Series:
    columns = measured[[metric, f"{metric}_low", f"{metric}_high"]]
    return columns.apply(lambda row: "{:.1f} ({:.1f}\u2013{:.1f})".format(*row), axis=1)
