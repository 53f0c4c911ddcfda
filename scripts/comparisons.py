"""Make the docs' table that judges the leaders' ingredients, from outputs/reference/. It uses no test label."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from ifonly import places
from ifonly.data.splits import Split, without_fold
from ifonly.detect.thresholds import choose_threshold, label_predictions
from ifonly.detect.votes import ballots, tally
from ifonly.evaluation.intervals import paired_bootstrap
from ifonly.evaluation.scores import score
from ifonly.runs.folders import RunFolder
from ifonly.runs.reference import of_subtask, saved_runs


class Comparison(NamedTuple):
    label: str
    with_it: list[str]  # recipes of `ingredients`; several of them vote
    without_it: list[str]
    counts_dev: bool = True


_TEACHERS = ["base", "base-borrowed", "base-layer-decay"]
COMPARISONS = [
    Comparison("Longer, with mined negatives and averaging", ["base-longer"], ["base-layer-decay"]),
    Comparison("Pseudo-labels", ["base-pseudo-labels"], ["base-layer-decay"]),
    Comparison("Pseudo-labels, added to the teachers' vote", ["base-pseudo-labels", *_TEACHERS], _TEACHERS),
    # Dev is predicted before the last fit, so it cannot show its effect.
    Comparison("A last fit with dev", ["base-last-fit"], ["base-layer-decay"], counts_dev=False),
    Comparison("One adapter for both subtasks, at large size", ["large-joint"], ["large"]),
]


def table(split: Split) -> pd.DataFrame:
    runs, rows = of_subtask(saved_runs(places.reference_dir() / "ingredients"), 1), []
    for label, with_it, without_it, counts_dev in COMPARISONS:
        folds = [run.record.parameters["fold"] for run in _of_recipes(runs, with_it[:1])]
        golds = [without_fold(split.train, fold)[1] for fold in folds] + [split.dev] * counts_dev
        ours, theirs = (
            _predictions(split, _of_recipes(runs, recipes), folds)[: len(golds)]
            for recipes in (with_it, without_it)
        )
        gold, *pooled = (pd.concat(tables, ignore_index=True) for tables in (golds, ours, theirs))
        f1s = [100 * score(1, gold, predictions)["f1"] for predictions in pooled]
        low, high = (100 * bound for bound in paired_bootstrap(1, gold, *pooled))
        rows.append(
            {
                "Ingredient": label,
                "sentences": f"{len(gold):,}",
                "AP without": _average_precision(golds, theirs),
                "AP with": _average_precision(golds, ours),
                "F1 without": f1s[1],
                "F1 with": f1s[0],
                "gain in F1": f"{f1s[0] - f1s[1]:+.1f} ({low:+.1f} to {high:+.1f})",
            }
        )
    return pd.DataFrame(rows)


def _of_recipes(runs: list[RunFolder], recipes: list[str]) -> list[RunFolder]:
    return [run for run in runs if run.name.partition("+")[0] in recipes]


def _predictions(split: Split, runs: list[RunFolder], folds: list[int]) -> list[pd.DataFrame]:
    """Predict each fold by the runs that held it out, and then dev by all of those. Dev sets each threshold."""
    teams = [[run for run in runs if run.record.parameters["fold"] == fold] for fold in folds]
    everyone = [run for team in teams for run in team]
    found = []
    for team, half in [*((team, "oof") for team in teams), (everyone, "dev")]:
        threshold = choose_threshold(split.dev["gold_label"], _vote(team, "dev"), "prevalence")
        found.append(label_predictions(_vote(team, half), threshold))
    return found


def _vote(team: list[RunFolder], half: str) -> np.ndarray:
    return tally(ballots({run.name: run.predictions(half) for run in team}, "log_odds"), "log_odds")


def _average_precision(golds: list[pd.DataFrame], predictions: list[pd.DataFrame]) -> float:
    """Rank each set of rows apart, since the models that judged them have different scales."""
    pairs = zip(golds, predictions, strict=True)
    each = [average_precision_score(gold["gold_label"], found["probability"]) for gold, found in pairs]
    return 100 * float(np.average(each, weights=[len(gold) for gold in golds]))
