"""Finished runs as tables for the report, beside the published figures. Scores are in percent."""

import statistics
from collections.abc import Sequence

import pandas as pd

from ifonly.runs.folders import RunFolder, RunRecord
from ifonly.task.intervals import bootstrap
from ifonly.task.published import IITK_SPLIT, PAPER_ROW_BY_NAME
from ifonly.task.scores import score
from ifonly.task.splits import Split

ABOUT_OUT_OF_FOLD = (
    "After \u00b1 is the SD over the folds. A * marks an optimistic score: each fold also chose something, "
    "such as its checkpoint."
)


def split_of(folder: RunFolder, splits: Sequence[Split]) -> Split:
    return next(split for split in splits if split.hash == folder.record.split_hash)


def score_runs(
    folders: Sequence[RunFolder], splits: Sequence[Split], test_labels: pd.DataFrame | None
) -> pd.DataFrame:
    """Make a row per run, best on dev first. Scores are on test, or on dev if test has no labels."""
    by_name, rows = {folder.name: folder for folder in folders}, []
    for folder in folders:
        split = split_of(folder, splits)
        subset, gold = ("dev", split.dev) if test_labels is None else ("test", test_labels)
        record, predicted = folder.record, folder.predictions(subset)
        row = {metric: 100 * value for metric, value in score(split.subtask, gold, predicted).items()}
        for metric, (low, high) in bootstrap(split.subtask, gold, predicted).items():
            row |= {f"{metric}_low": 100 * low, f"{metric}_high": 100 * high}
        rows.append(
            {
                **row,
                "name": folder.name,
                "method": (record.parameters.get("backbone") or record.notebook).rsplit("/", 1)[-1],
                "dev_f1": 100 * record.dev_scores["f1"],
                "out_of_fold": format_out_of_fold(record),
                "own_seconds": record.seconds,
                "seconds": _seconds_with_members(folder, by_name),
                "split": record.split,
                "is_frozen": split is splits[0],
                "paper_row": record.paper_row,
                "beside_paper": score_like_paper(folder, splits, test_labels),
                "substitute": record.substitutes,
            }
        )
    return pd.DataFrame(rows).sort_values(["is_frozen", "dev_f1", "name"], ascending=[False, False, True])


def format_out_of_fold(record: RunRecord) -> str:
    if not record.oof_scores:
        return ""
    f1, spread = 100 * record.oof_scores["f1"], 100 * statistics.stdev(record.fold_f1s)
    return f"{f1:.1f} \u00b1 {spread:.1f}" + ("*" if "fold_chose" in record.choices else "")


def runs_table(scored: pd.DataFrame, subset: str) -> pd.DataFrame:
    """Lay out the rows of `score_runs` for a reader. `subset` says whether they are of "dev" or "test"."""
    columns = {"run": scored["name"], "method": scored["method"]}
    if not scored["is_frozen"].all():
        columns["train/dev"] = scored["split"]
    if scored["out_of_fold"].any():
        columns["out-of-fold F1"] = scored["out_of_fold"]
    if subset == "test":
        columns["dev F1"] = scored["dev_f1"]
    columns |= {f"{subset} F1": _format_interval(scored, "f1")}
    if "exact_match" in scored:
        columns["exact match"] = _format_interval(scored, "exact_match")
    columns |= {"precision": scored["precision"], "recall": scored["recall"]}
    columns["seconds"] = scored["own_seconds"].round().astype(int)
    if scored["substitute"].any():
        columns["substitute"] = scored["substitute"]
    return pd.DataFrame(columns)


def _seconds_with_members(folder: RunFolder, by_name: dict[str, RunFolder]) -> float:
    members = [by_name[name] for name in folder.record.choices.get("members", []) if name in by_name]
    return folder.record.seconds + sum(_seconds_with_members(member, by_name) for member in members)


def score_like_paper(folder: RunFolder, splits: Sequence[Split], test_labels: pd.DataFrame | None) -> str:
    """Score the run on rows like those of the paper's figure: the 75/25 split if both used it, or test."""
    figure, split = PAPER_ROW_BY_NAME.get(folder.record.paper_row), split_of(folder, splits)
    quarter = None if split is splits[0] else split.dev
    is_on_quarter = figure is not None and figure.split == IITK_SPLIT and quarter is not None
    if figure is None or figure.subtask != split.subtask or (test_labels is None and not is_on_quarter):
        return ""
    f1 = figure.score_run(folder.predictions, test_labels, quarter)["f1"]
    return f"{f1:.1f} on {'75/25' if is_on_quarter else 'test'}"


def _format_interval(scored: pd.DataFrame, metric: str) -> pd.Series:
    columns = scored[[metric, f"{metric}_low", f"{metric}_high"]]
    return columns.apply(lambda row: "{:.1f} ({:.1f}\u2013{:.1f})".format(*row), axis=1)
