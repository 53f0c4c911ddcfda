"""Make the docs' tables of what each ingredient adds, from outputs/reference/. They use no test label."""

from collections import defaultdict

import pandas as pd
from sklearn.metrics import average_precision_score

from ifonly import places
from ifonly.inference.candidates import from_columns, span_predictions
from ifonly.models.thresholds import choose_threshold
from ifonly.runs.folders import RunFolder
from ifonly.runs.plan import list_all_runs
from ifonly.runs.profiles import load_profile
from ifonly.runs.reference import of_subtask, saved_runs
from ifonly.task.scores import Scores, detection_scores, score
from ifonly.task.splits import Split, without_fold


def recipes(split: Split) -> pd.DataFrame:
    """Score each recipe of the `ingredients` profile, out of fold and on dev, as the mean over its folds."""
    folders = {run.name: run for run in _runs("ingredients", split)}
    on_folds = [run for run in list_all_runs(load_profile("ingredients")) if run.parameters.get("fold")]
    by_recipe = defaultdict(list)
    for run in [folders[entry.name] for entry in on_folds if entry.name in folders]:
        fold = without_fold(split.train, run.record.parameters["fold"])[1]
        figures = {
            f"{label} {metric}": value
            for label, subset, gold in (("fold", "oof", fold), ("dev", "dev", split.dev))
            for metric, value in _figures(gold, run, subset).items()
        }
        by_recipe[run.name.split("+")[0]].append(figures)
    return pd.DataFrame(
        {"recipe": name, "folds": len(per_fold), **pd.DataFrame(per_fold).mean()}
        for name, per_fold in by_recipe.items()
    )


def _as_percent(scores: Scores) -> dict[str, float]:
    labels = {"f1": "F1", "exact_match": "exact match"}
    return {label: 100 * scores[metric] for metric, label in labels.items() if metric in scores}


def _runs(profile: str, split: Split) -> list[RunFolder]:
    return of_subtask(saved_runs(places.reference_dir() / profile), split.subtask)


def _figures(gold: pd.DataFrame, run: RunFolder, subset: str) -> dict[str, float]:
    predictions = run.predictions(subset)
    if run.record.subtask == 2:
        return _as_percent(score(2, gold, span_predictions(gold["sentence"], from_columns(predictions))))
    labels, probabilities = gold["gold_label"], predictions["probability"].to_numpy()
    flagged = probabilities >= choose_threshold(labels, probabilities, "prevalence")
    return {
        "AP": 100 * average_precision_score(labels, probabilities),
        "F1": 100 * detection_scores(labels, flagged)["f1"],
    }
