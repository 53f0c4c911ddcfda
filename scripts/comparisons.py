"""Make the docs' tables of paired comparisons, from outputs/reference/. No test label is read.

The stored predictions of the detectors without an ingredient went through the SVM pre-filter, which costs
them a few positives. So that this does not pass for a gain, both sides go through that filter here.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import average_precision_score

from ifonly import places
from ifonly.columns import ID, OFFSETS
from ifonly.inference import average, average_predictions, from_columns, span_predictions
from ifonly.inference.candidates import Candidates, likeliest_rows
from ifonly.models.prefilter import FILTERED_CEILING, SvmPrefilter
from ifonly.models.thresholds import choose_threshold, label_predictions
from ifonly.runs.folders import OUT_OF_FOLD, RunFolder
from ifonly.runs.reference import of_subtask, saved_runs
from ifonly.task.intervals import paired_bootstrap
from ifonly.task.scores import score
from ifonly.task.splits import FOLDS, Split, without_fold


class Comparison(NamedTuple):
    label: str
    with_it: list[str]  # recipes of the reference, which vote
    without_it: list[str]
    counts_dev: bool = True
    gate_share: float | None = None  # the share that the pre-filter passes; None takes that of `without_it`


_TEACHERS = ["base-layer-decay", "base", "base-borrowed"]
_ADAPTERS = ["large-joint", "large-mix-cls", "large-mix-cnn", "large-ngrams"]
_ADAPTERS_FOLDS = (1, 2)  # the folds that the adapters held out
_CROSS_VALIDATED = ["roberta-cls", "roberta-cnn", "questions-large", "pointers-large"]
_ISCAS_BERTS = ["iscas-bert-large-cls", "iscas-bert-large-cnn"]
LEADERS = [
    Comparison("Longer, with mined negatives and averaging", ["base-longer"], ["base-layer-decay"]),
    Comparison("Pseudo-labels", ["base-pseudo-labels"], ["base-layer-decay"]),
    Comparison("Pseudo-labels, added to the teachers' vote", ["base-pseudo-labels", *_TEACHERS], _TEACHERS),
    # Dev is predicted before the last fit, so it cannot show its effect.
    Comparison("A last fit with dev", ["base-last-fit"], ["base-layer-decay"], counts_dev=False),
    Comparison("Model-labelled prose", ["base-prose"], ["base-last-fit"]),
    Comparison("Adversarial training (FGM)", ["base-fgm"], ["base-no-callback"], gate_share=1.0),
    Comparison("A moving average of the weights", ["base-ema"], ["base-no-callback"], gate_share=1.0),
    Comparison("Large: a joint adapter", ["large-joint"], ["large"]),
    Comparison("Large: a joint adapter with `mix_cls`", ["large-mix-cls"], ["large"]),
    Comparison("Large: a joint adapter with `mix_cnn`", ["large-mix-cnn"], ["large"]),
    Comparison("Large: a joint adapter with `ngrams`", ["large-ngrams"], ["large"]),
    Comparison("Large: the vote of these four", _ADAPTERS, ["large-borrowed", "large-unfrozen"]),
]
# The first two used the SVM pre-filter, so the vote without them gets the same filter.
MEMBERS = [
    Comparison("RoBERTa-large, fully tuned", ["large-unfrozen", *_ADAPTERS], _ADAPTERS, gate_share=0.8),
    Comparison("ModernBERT-large", ["modernbert-large", *_ADAPTERS], _ADAPTERS, gate_share=0.6),
    Comparison("BERT-large uncased, an adapter", ["iitk-bert-large", *_ADAPTERS], _ADAPTERS),
    Comparison("BERT-large cased, an adapter for each fold", [*_ISCAS_BERTS, *_ADAPTERS], _ADAPTERS),
    Comparison("`roberta-cls`, with model-labelled prose", ["roberta-cls", *_ADAPTERS], _ADAPTERS),
    Comparison("`roberta-cnn`, with borrowed positives", ["roberta-cnn", *_ADAPTERS], _ADAPTERS),
]
_WITH_QUESTIONS = "Those questions, with half of the weight, as in `best`"
# Each entry's runs together hold out both folds. The entry is added to the adapters' mix.
SPAN_MEMBERS = {
    "With three fully tuned span models": ["large-spans", "large-spans-dropout", "large-spans-unfrozen"],
    "With ISCAS's questions on BERT-large": ["iscas-qa-bert-large-name", "iscas-qa-bert-large-definition"],
    "With the questions on RoBERTa-large": ["questions-roberta-large"],
}
# These replace the whole mix, and are compared with the mix that has the questions on RoBERTa-large.
SPAN_RIVALS = {
    "The four cross-validated recipes instead, in equal parts": _CROSS_VALIDATED,
    "Those, with learned weights: `stack-spans`": ["stack-spans"],
}


class PrefilteredFold:
    """A fold's rows and dev's, with the scores of an SVM pre-filter that was fitted on the other folds.

    Fold 0 holds out nothing, as in a notebook: its pre-filter learns all of train.
    """

    def __init__(self, split: Split, number: int) -> None:
        train, held_out = without_fold(split.train, number) if number else (split.train, split.dev)
        prefilter = SvmPrefilter(train["sentence"], train["gold_label"], pass_share=1.0)
        self.rows, self._training_scores = held_out, prefilter.training_scores
        self._scores = {
            OUT_OF_FOLD: prefilter.scores(held_out["sentence"]),
            "dev": prefilter.scores(split.dev["sentence"]),
        }

    def prefiltered(self, run: RunFolder, subset: str, share: float) -> np.ndarray:
        passes = self._scores[subset] >= np.quantile(self._training_scores, 1 - share)
        found = _out_of_fold(run, self.rows) if subset == OUT_OF_FOLD else run.predictions(subset)
        return np.where(passes, found["probability"], FILTERED_CEILING * expit(self._scores[subset]))


def detection_tables(split: Split) -> dict[str, pd.DataFrame]:
    runs = _load_runs(1)
    fold_of = cache(lambda number: PrefilteredFold(split, number))

    def predictions(recipes: list[str], numbers: list[int], share: float) -> Iterator[pd.DataFrame]:
        """Predict each fold with the runs that held it out, and dev with all. Dev sets thresholds."""

        def vote(voters: list[RunFolder], subset: str, number: int) -> np.ndarray:
            probabilities = {
                run.name: fold_of(number or _fold(run)).prefiltered(run, subset, share) for run in voters
            }
            return average_predictions(pd.DataFrame(probabilities), "log_odds")

        members = [run for run in _of_recipes(runs, recipes) if _held_out(run) & {*numbers} or not numbers]
        voters_by_fold = [([run for run in members if n in _held_out(run)], OUT_OF_FOLD, n) for n in numbers]
        for voters, subset, number in [*voters_by_fold, (members, "dev", 0)]:
            threshold = choose_threshold(split.dev["gold_label"], vote(voters, "dev", number), "prevalence")
            yield label_predictions(vote(voters, subset, number), threshold)

    def compare(comparison: Comparison) -> dict[str, float | str]:
        label, with_it, without_it, counts_dev, gate_share = comparison
        new_recipes = [recipe for recipe in with_it if recipe not in without_it]
        new_folds, old_folds = (
            {number for run in _of_recipes(runs, recipes) for number in _held_out(run)}
            for recipes in (new_recipes, without_it)
        )
        numbers = sorted(new_folds & old_folds)
        share = gate_share or _of_recipes(runs, without_it)[0].record.parameters.get("gate_share", 1.0)
        golds = [fold_of(number).rows for number in numbers] + ([split.dev] if counts_dev else [])
        ours, theirs = (
            list(predictions(side, numbers, share))[: len(golds)] for side in (with_it, without_it)
        )
        return {"Ingredient": label, "folds": len(numbers), **_figures(golds, ours, theirs)}

    stored = [comparison for comparison in LEADERS if _of_recipes(runs, comparison.with_it)]
    return {"leaders": pd.DataFrame(map(compare, stored)), "members": pd.DataFrame(map(compare, MEMBERS))}


def span_table(split: Split) -> pd.DataFrame:
    """Score two ways to decode the adapters' spans, then further members, on folds 1 and 2 and on dev."""
    runs, folds = _load_runs(2), {number: without_fold(split.train, number)[1] for number in _ADAPTERS_FOLDS}
    gold = pd.concat([*folds.values(), split.dev], ignore_index=True)

    def mix(recipes: list[str]) -> list[Candidates]:
        members = [run for run in _of_recipes(runs, recipes) if _held_out(run)]
        voters_by_fold = [
            [_out_of_fold(run, rows) for run in members if number in _held_out(run)]
            for number, rows in folds.items()
        ]
        voters_by_fold.append([run.predictions("dev") for run in members])
        return [
            average(row) for voters in voters_by_fold for row in zip(*map(from_columns, voters), strict=True)
        ]

    def row(label: str, found: pd.DataFrame, baseline: pd.DataFrame | None = None) -> dict[str, float | str]:
        scores = score(2, gold, found)
        figures = {"Spans": label, "F1": 100 * scores["f1"], "exact match": 100 * scores["exact_match"]}
        if baseline is not None:
            figures["gain in F1"] = _describe_gain(2, gold, found, baseline)
        return figures

    sentences, candidates = gold["sentence"], mix(_ADAPTERS)
    likeliest_offsets = [max(rows, key=rows.get) for rows in map(likeliest_rows, sentences, candidates)]
    likeliest = pd.DataFrame(likeliest_offsets, columns=OFFSETS)
    expected = span_predictions(sentences, candidates)
    rows = [
        row("`best`'s four joint adapters, by the likeliest spans", likeliest),
        row("By expected F1", expected, likeliest),
    ]
    joined = {
        label: span_predictions(sentences, mix(_ADAPTERS + recipes))
        for label, recipes in SPAN_MEMBERS.items()
    }
    both_kinds = zip(candidates, mix(["questions-roberta-large"]), strict=True)
    joined[_WITH_QUESTIONS] = span_predictions(sentences, list(map(average, both_kinds)))
    rows += [row(label, found, expected) for label, found in joined.items()]
    for label, recipes in SPAN_RIVALS.items():
        rows.append(row(label, span_predictions(sentences, mix(recipes)), joined[_WITH_QUESTIONS]))
    return pd.DataFrame(rows)


def _load_runs(subtask: int) -> list[RunFolder]:
    profiles = ("survey", "ingredients", "best")  # Of two runs with one name, the later profile's counts.
    folders = [run for name in profiles for run in saved_runs(places.reference_dir() / name)]
    return of_subtask(list({run.name: run for run in folders}.values()), subtask)


def _describe_gain(subtask: int, gold: pd.DataFrame, ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    gain = score(subtask, gold, ours)["f1"] - score(subtask, gold, theirs)["f1"]
    low, high = paired_bootstrap(subtask, gold, ours, theirs)
    return f"{100 * gain:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


def _fold(run: RunFolder) -> int:
    return run.record.parameters["fold"]


def _held_out(run: RunFolder) -> set[int]:
    return set(range(1, FOLDS + 1)) if run.is_cross_validated else {_fold(run)} - {0}


def _out_of_fold(run: RunFolder, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[[ID]].merge(run.predictions(OUT_OF_FOLD), on=ID, how="left")


def _of_recipes(runs: list[RunFolder], recipes: list[str]) -> list[RunFolder]:
    return [run for run in runs if run.name.partition("+")[0] in recipes]


def _figures(
    golds: list[pd.DataFrame], ours: list[pd.DataFrame], theirs: list[pd.DataFrame]
) -> dict[str, float | str]:
    gold, with_it, without_it = (pd.concat(tables, ignore_index=True) for tables in (golds, ours, theirs))
    after, before = (100 * score(1, gold, predictions)["f1"] for predictions in (with_it, without_it))
    return {
        "AP without": _average_precision(golds, theirs),
        "AP with": _average_precision(golds, ours),
        "F1 without": before,
        "F1 with": after,
        "gain in F1": _describe_gain(1, gold, with_it, without_it),
    }


def _average_precision(golds: list[pd.DataFrame], predictions: list[pd.DataFrame]) -> float:
    """Score each set of rows separately, since the models that predicted them have different scales."""
    pairs = zip(golds, predictions, strict=True)
    each = [average_precision_score(gold["gold_label"], found["probability"]) for gold, found in pairs]
    return 100 * float(np.average(each, weights=[len(gold) for gold in golds]))
