"""The docs' tables of what each ingredient adds, from outputs/reference/. No test label reaches them."""

from collections import defaultdict
from fnmatch import fnmatchcase

import pandas as pd
from sklearn.metrics import average_precision_score

from ifonly import places
from ifonly.data.splits import Split, without_fold
from ifonly.detect.thresholds import choose_threshold
from ifonly.detect.votes import ballots, tally
from ifonly.evaluation.scores import Scores, detection_scores, score
from ifonly.runs.folders import RunFolder
from ifonly.runs.profiles import load_profile
from ifonly.runs.reference import saved_runs
from ifonly.spans.candidates import average, from_columns
from ifonly.spans.decoding import span_predictions

# For each subtask: a step towards best's ensemble, its members and its vote. The first has no vote.
STEPS = {
    1: [
        ("One roberta-large, the mean of five seeds", ["detector*"], ""),
        ("The five, averaging probabilities", ["detector*"], "soft"),
        ("The five, averaging log-odds", ["detector*"], "log_odds"),
        ("With ModernBERT-base: `ensemble`", ["detector*", "modernbert"], "log_odds"),
    ],
    2: [
        ("One roberta-large, the mean of four seeds", ["pointers*"], ""),
        ("The four together", ["pointers*"], "soft"),
        ("With three unlike base models", ["pointers*", "questions*", "tagger*"], "soft"),
    ],
}


def recipes(split: Split) -> pd.DataFrame:
    """Each recipe of the `ingredients` profile: the mean over its folds, out of fold and on dev."""
    folders = {run.name: run for run in _runs("ingredients", split)}
    by_recipe = defaultdict(list)
    for run in [folders[its.name] for its in load_profile("ingredients").runs if its.name in folders]:
        fold = without_fold(split.train, run.record.parameters["fold"])[1]
        figures = {
            f"{label} {metric}": value
            for label, half, gold in (("fold", "oof", fold), ("dev", "dev", split.dev))
            for metric, value in _figures(gold, [run], half, "soft").items()
        }
        by_recipe[run.name.split("+")[0]].append(figures)
    return pd.DataFrame(
        {"recipe": name, "folds": len(its), **pd.DataFrame(its).mean()} for name, its in by_recipe.items()
    )


def votes(split: Split) -> pd.DataFrame:
    runs, rows = _runs("best", split), []
    for label, globs, vote in STEPS[split.subtask]:
        members = [run for run in runs if any(fnmatchcase(run.name, glob) for glob in globs)]
        teams = [members] if vote else [[member] for member in members]
        figures = pd.DataFrame(_figures(split.dev, team, "dev", vote or "soft") for team in teams)
        rows.append({"On dev": label, **figures.mean()})
    if split.subtask == 2:
        final = next(run for run in runs if run.name == "ensemble-spans").record.dev_scores
        rows.append({"On dev": "With the clean-up that dev chose: `ensemble-spans`", **_span_figures(final)})
    return pd.DataFrame(rows)


def _span_figures(scores: Scores) -> dict[str, float]:
    return {"F1": 100 * scores["f1"], "exact match": 100 * scores["exact_match"]}


def _runs(profile: str, split: Split) -> list[RunFolder]:
    return [
        run for run in saved_runs(places.reference_dir() / profile) if run.record.subtask == split.subtask
    ]


def _figures(gold: pd.DataFrame, team: list[RunFolder], half: str, vote: str) -> dict[str, float]:
    predictions = {run.name: run.predictions(half) for run in team}
    if team[0].record.subtask == 2:
        beliefs = [average(its) for its in zip(*map(from_columns, predictions.values()), strict=True)]
        return _span_figures(score(2, gold, span_predictions(gold["sentence"], beliefs)))
    labels, chances = gold["gold_label"], tally(ballots(predictions, vote), vote)
    flagged = chances >= choose_threshold(labels, chances, "prevalence")
    return {
        "AP": 100 * average_precision_score(labels, chances),
        "F1": 100 * detection_scores(labels, flagged)["f1"],
    }
