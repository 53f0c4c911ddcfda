"""Derive a model's published scores again, from its weights, at its own threshold.

    python benchmarks/shipped.py [--model base] [--reviews EN_valid.tsv] [--only PART ...]

The check set needs the prose: set IFONLY_PROSE, or let it be downloaded. Brackets are 95% intervals.
"""

import argparse
from pathlib import Path

import pandas as pd

import ifonly
from ifonly.corpus.labels import read_labelled_rows
from ifonly.corpus.scores import scores_with_intervals
from ifonly.inference.finder import Finder
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.intervals import bootstrap
from ifonly.task.prose import labelled_prose
from ifonly.task.scores import score


def report_detection(title: str, finder: Finder, rows: pd.DataFrame) -> None:
    verdicts = finder(rows["sentence"], split=False, spans=False).to_frame()["is_counterfactual"]
    scores = scores_with_intervals(rows["gold_label"], verdicts, rows.get("weight"), rows.get("stratum"))
    figures = (f"{metric} {in_percent(*scores[metric])}" for metric in ("precision", "recall", "f1"))
    print(f"{title}, {len(rows):,} sentences: {', '.join(figures)}", flush=True)


def report_spans(finder: Finder, rows: pd.DataFrame) -> None:
    # Subtask 2 scores the spans of every sentence, so the threshold is one that flags them all.
    found = Finder(finder.folder, threshold=1e-12)(rows["sentence"], split=False).to_frame()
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
    parts = ["check", "reviews", "spans", "detection"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    finder = ifonly.load(options.model)
    print(f"{options.model}, at the threshold {finder.threshold:.3f}")
    if "check" in options.only:
        rows = labelled_prose("final")
        report_detection("Check set, final half (model-labelled)", finder, rows)
        # A row without a cue stands for so many sentences that its unseen errors swamp the intervals.
        report_detection("  Those with a cue", finder, rows[~rows["stratum"].str.startswith("no cue")])
    if "reviews" in options.only and options.reviews:
        report_detection("Reviews", finder, read_labelled_rows(options.reviews).rows)
    if "spans" in options.only:
        report_spans(finder, load_test_labels(load_dataset(options.data))[2])
    if "detection" in options.only:
        report_detection("Subtask 1, test", finder, load_test_labels(load_dataset(options.data))[1])


if __name__ == "__main__":
    main()
