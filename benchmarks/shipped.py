"""Recompute a model's published scores from its weights, at its own threshold.

    python benchmarks/shipped.py [--model base] [--reviews EN_valid.tsv] [--only PART ...]

The check sets need the prose: set IFONLY_PROSE, or let it be downloaded. The parts "unseen" and "exact"
also need pool.csv there, which ifonly does not download. Brackets are 95% intervals.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from speed import describe_differences

import ifonly
from ifonly.columns import ABSENT, LONE_OFFSETS, OFFSETS
from ifonly.corpus.study.scores import scores_with_intervals
from ifonly.inference import finding_offsets, span_predictions
from ifonly.inference.engines import open_part
from ifonly.inference.finder import Finder
from ifonly.tables import with_empty_antecedents
from ifonly.tables.labels import read_labelled_rows
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.intervals import bootstrap
from ifonly.task.prose import labelled_prose, modern_prose, pool_prose, prose_spans
from ifonly.task.scores import score


def add_verdicts(finder: Finder, rows: pd.DataFrame) -> pd.DataFrame:
    results = finder(rows["sentence"], split=False, spans=False)
    return rows.assign(is_flagged=[bool(result.is_counterfactual) for result in results])


def report_detection(title: str, rows: pd.DataFrame) -> None:
    scores = scores_with_intervals(
        rows["gold_label"], rows["is_flagged"], rows.get("weight"), rows.get("stratum")
    )
    figures = (f"{metric} {in_percent(*scores[metric])}" for metric in ("precision", "recall", "f1"))
    print(f"{title}, {len(rows):,} sentences: {', '.join(figures)}", flush=True)


def report_check_set(finder: Finder, rows: pd.DataFrame) -> None:
    rows = add_verdicts(finder, rows)
    report_detection("Speeches and a novel, final half (model-labelled)", rows)
    # A row without a cue represents so many sentences that it would dominate the intervals.
    report_detection("  Those with a cue", rows[~rows["stratum"].str.startswith("no cue")])
    addresses = rows[rows["genre"] == "addresses"]
    false_alarms = addresses[addresses["is_flagged"] & (addresses["gold_label"] == 0)]
    rate = 1000 * false_alarms["weight"].sum() / addresses["weight"].sum()
    print(f"  False alarms per 1,000 sentences of the addresses: {rate:.2f}, from {len(false_alarms)} rows")


def report_genres(title: str, finder: Finder, rows: pd.DataFrame) -> None:
    rows = add_verdicts(finder, rows)
    report_detection(f"{title} (model-labelled, and rich in counterfactuals)", rows)
    report_detection("  Without the doubtful rows", rows[rows["is_doubtful"] == 0])
    for genre, genre_rows in rows.groupby("genre"):
        report_detection(f"  {genre}", genre_rows)


def report_short_cuts(fast: Finder, exact: Finder) -> None:
    texts = {
        "Unseen genres, final": pool_prose("final"),
        "Speeches and a novel, final half": labelled_prose("final"),
        "Modern check set": modern_prose("check"),
    }
    for title, rows in texts.items():
        both = (finder(rows["sentence"], split=False) for finder in (fast, exact))
        print(f"{title}, the short cuts against --exact: {describe_differences(*both)}", flush=True)


def report_implied(pointers: Any, rows: pd.DataFrame) -> None:
    """Score each row's spans as `ifonly predict` marks them, whether or not the detector would flag it."""
    decoding = pointers.no_consequent_threshold, pointers.clean_up
    pairs = zip(rows["sentence"], pointers.candidates(rows["sentence"]), strict=True)
    found = pd.DataFrame([finding_offsets(*pair, *decoding) for pair in pairs], rows.index, OFFSETS)
    is_implied = rows[LONE_OFFSETS[0]] != ABSENT
    is_right = is_implied == (found[OFFSETS[0]] == ABSENT)
    print(f"Spans of the modern check set (model-labelled): {100 * is_right.mean():.1f}% are told apart")
    for kind, is_of_kind, columns in (
        ("implied", is_implied, LONE_OFFSETS),
        ("stated", ~is_implied, OFFSETS[2:]),
    ):
        is_scored = is_of_kind & (rows[columns[0]] != ABSENT)
        gold = only_consequents(rows.loc[is_scored, columns]).join(rows["sentence"])
        f1 = score(2, gold, only_consequents(found.loc[is_scored, OFFSETS[2:]]))["f1"]
        print(
            f"  Antecedent {kind}: right in {is_right[is_of_kind].sum()} of {is_of_kind.sum()}; "
            f"F1 of the {len(gold)} consequents {100 * f1:.1f}"
        )


def only_consequents(bounds: pd.DataFrame) -> pd.DataFrame:
    rows = bounds.astype(int).set_axis(OFFSETS[2:], axis=1).reindex(columns=OFFSETS, fill_value=ABSENT)
    return with_empty_antecedents(rows)


def report_spans(pointers: Any, rows: pd.DataFrame) -> None:
    """Score every sentence's spans in the task's convention, which always has an antecedent."""
    decoding = pointers.no_consequent_threshold, pointers.clean_up
    found = span_predictions(rows["sentence"], pointers.candidates(rows["sentence"]), *decoding)
    scores, intervals = score(2, rows, found), bootstrap(2, rows, found)
    figures = (f"{metric} {in_percent(scores[metric], *interval)}" for metric, interval in intervals.items())
    print(f"Subtask 2, test, {len(rows):,} sentences: {', '.join(figures)}", flush=True)


def in_percent(value: float, low: float, high: float) -> str:
    return f"{100 * value:.1f} ({100 * low:.1f}-{100 * high:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="base", help="a shipped model, or a saved model's folder")
    parser.add_argument("--data", help="the task's files, with their test labels")
    parser.add_argument("--reviews", type=Path, help="EN_valid.tsv, of the Amazon counterfactual dataset")
    parser.add_argument("--tune", action="store_true", help="score the unseen genres' tuning part")
    parts = ["unseen", "exact", "check", "modern", "implied", "reviews", "spans", "detection"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    finder = ifonly.load(options.model)
    print(f"{options.model}, at the threshold {finder.threshold:.3f}")
    if "unseen" in options.only:
        part = "tune" if options.tune else "final"
        report_genres(f"Unseen genres, {part}", finder, pool_prose(part))
    if "exact" in options.only:
        report_short_cuts(finder, ifonly.load(options.model, exact=True))
    if "check" in options.only:
        report_check_set(finder, labelled_prose("final"))
    if "modern" in options.only:
        at_random = modern_prose("check").query("drawn == 'cue'")  # the others were searched for
        report_genres("Modern check set", finder, at_random)
    pointers = open_part(finder.folder, "spans") if finder.has_spans else None
    if "implied" in options.only and pointers:
        report_implied(pointers, prose_spans("check"))
    if "reviews" in options.only and options.reviews:
        report_detection("Reviews", add_verdicts(finder, read_labelled_rows(options.reviews).rows))
    if "spans" in options.only and pointers:
        report_spans(pointers, load_test_labels(load_dataset(options.data))[2])
    if "detection" in options.only:
        rows = load_test_labels(load_dataset(options.data))[1]
        report_detection("Subtask 1, test", add_verdicts(finder, rows))


if __name__ == "__main__":
    main()
