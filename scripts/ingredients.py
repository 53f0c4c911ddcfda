"""Make the docs' tables of what each ingredient adds, from outputs/reference/. They use no test label."""

from collections import defaultdict
from fnmatch import fnmatchcase

import pandas as pd
from sklearn.metrics import average_precision_score

from ifonly import places
from ifonly.inference.candidates import average, from_columns
from ifonly.inference.decoding import span_predictions
from ifonly.models.thresholds import choose_threshold
from ifonly.models.votes import ballots, tally
from ifonly.runs.folders import RunFolder
from ifonly.runs.profiles import load_profile
from ifonly.runs.reference import of_subtask, saved_runs
from ifonly.task.scores import Scores, detection_scores, score
from ifonly.task.splits import Split, without_fold

_ADAPTERS = ["large-joint*", "large-mix-*", "large-ngrams*"]
_TUNED_DETECTORS = ["detector*", "large-borrowed*", "large-unfrozen*", "modernbert", "bert"]
# Each step towards best's ensemble has a label, its members and its vote. A subtask's first has no vote.
STEPS = {
    1: [
        ("One adapter, the mean of four", _ADAPTERS, ""),
        ("The four, averaging probabilities", _ADAPTERS, "soft"),
        ("The four, averaging log-odds", _ADAPTERS, "log_odds"),
    ],
    2: [
        ("One adapter, the mean of four", _ADAPTERS, ""),
        ("The four together", _ADAPTERS, "soft"),
        ("With `questions-roberta`", [*_ADAPTERS, "questions-roberta"], "soft"),
        ("Seven fully tuned models in their place", ["pointers*", "questions*", "tagger*"], "soft"),
    ],
}
# These steps are runs of best, each with its label.
LAST_STEPS = {
    1: {
        "ensemble": "With the threshold set on dev and the folds",
        "ensemble-pseudo": "With the pseudo-labelled fifth",
        "tuned-ensemble": "Seven fully tuned models in their place",
    },
    2: {"ensemble-spans": "The adapters and `questions-roberta`, with the clean-up that dev chose"},
}


def recipes(split: Split) -> pd.DataFrame:
    """Score each recipe of the `ingredients` profile, out of fold and on dev, as the mean over its folds."""
    folders = {run.name: run for run in _runs("ingredients", split)}
    on_folds = [run for run in load_profile("ingredients").runs if run.parameters["fold"]]
    by_recipe = defaultdict(list)
    for run in [folders[entry.name] for entry in on_folds if entry.name in folders]:
        fold = without_fold(split.train, run.record.parameters["fold"])[1]
        figures = {
            f"{label} {metric}": value
            for label, half, gold in (("fold", "oof", fold), ("dev", "dev", split.dev))
            for metric, value in _figures(gold, [run], half, "soft").items()
        }
        by_recipe[run.name.split("+")[0]].append(figures)
    return pd.DataFrame(
        {"recipe": name, "folds": len(per_fold), **pd.DataFrame(per_fold).mean()}
        for name, per_fold in by_recipe.items()
    )


def votes(split: Split) -> pd.DataFrame:
    runs, rows = _runs("best", split), []
    for label, globs, vote in STEPS[split.subtask]:
        members = _matching(runs, globs)
        teams = [members] if vote else [[member] for member in members]
        figures = pd.DataFrame(_figures(split.dev, team, "dev", vote or "soft") for team in teams)
        rows.append({"On dev": label, **figures.mean()})
    for name, label in LAST_STEPS[split.subtask].items():
        [final] = _matching(runs, [name])
        figures = _figures(split.dev, [final], "dev", "soft") if split.subtask == 1 else {}
        figures |= _as_percent(final.record.dev_scores)
        rows.append({"On dev": f"{label}: `{name}`", **figures})
    return pd.DataFrame(rows)


def candidates(split: Split) -> pd.DataFrame:
    """Score on dev each detector of `ingredients` that has no fold: alone, and added to the tuned vote."""
    members, rows = _matching(_runs("best", split), _TUNED_DETECTORS), []
    for run in _runs("ingredients", split):
        if not run.record.parameters["fold"]:
            alone = _figures(split.dev, [run], "dev", "soft")
            joined = _figures(split.dev, [*members, run], "dev", "log_odds")
            figures = {f"{metric} alone": value for metric, value in alone.items()}
            figures |= {f"{metric} of the vote with it": value for metric, value in joined.items()}
            rows.append({"On dev": run.name, **figures})
    return pd.DataFrame(rows)


def _matching(runs: list[RunFolder], globs: list[str]) -> list[RunFolder]:
    return [run for run in runs if any(fnmatchcase(run.name, glob) for glob in globs)]


def _as_percent(scores: Scores) -> dict[str, float]:
    labels = {"f1": "F1", "exact_match": "exact match"}
    return {label: 100 * scores[metric] for metric, label in labels.items() if metric in scores}


def _runs(profile: str, split: Split) -> list[RunFolder]:
    return of_subtask(saved_runs(places.reference_dir() / profile), split.subtask)


def _figures(gold: pd.DataFrame, team: list[RunFolder], half: str, vote: str) -> dict[str, float]:
    predictions = {run.name: run.predictions(half) for run in team}
    if team[0].record.subtask == 2:
        beliefs = [average(members) for members in zip(*map(from_columns, predictions.values()), strict=True)]
        return _as_percent(score(2, gold, span_predictions(gold["sentence"], beliefs)))
    labels, chances = gold["gold_label"], tally(ballots(predictions, vote), vote)
    flagged = chances >= choose_threshold(labels, chances, "prevalence")
    return {
        "AP": 100 * average_precision_score(labels, chances),
        "F1": 100 * detection_scores(labels, flagged)["f1"],
    }
