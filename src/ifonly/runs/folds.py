"""Make the cross-validated run, NAME+cv, from its five folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ifonly.columns import ID, PRED_LABEL, PROBABILITY, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.inference.candidates import average, from_columns, span_predictions
from ifonly.inference.engines import average_predictions
from ifonly.runs.folders import OUT_OF_FOLD, Contents, Predictions, RunFolder, prepare_contents
from ifonly.task.dataset import Dataset
from ifonly.task.splits import Split


def average_folds(folds: Sequence[RunFolder], dataset: Dataset, fields: dict[str, Any]) -> list[Contents]:
    """Join the folds' out-of-fold rows, and average their probabilities on dev and test, for each subtask.

    The record is that of the first fold, with the values in `fields`.
    """
    contents = []
    for parts in zip(*(fold.per_subtask() for fold in folds), strict=False):
        split, first = parts[0].find_split(dataset), parts[0].record
        if split is None or not all(OUT_OF_FOLD in part.tables() for part in parts):
            raise IfonlyError("Its folds saved no out-of-fold predictions: pass out_of_fold to run.save.")
        oof = pd.concat([part.predictions(OUT_OF_FOLD) for part in parts])
        if sorted(oof[ID]) != sorted(split.train[ID]):
            raise IfonlyError("Its folds do not hold each training row once: use task.without_fold.")
        choices = _combine_choices(parts)
        predictions = Predictions(
            _average(parts, split, "dev", first.parameters | choices),
            _average(parts, split, "test", first.parameters | choices),
            choices,
            (split.train, split.train[[ID]].merge(oof, on=ID, how="left")),
        )
        record = replace(
            first,
            seconds=round(sum(part.record.seconds for part in parts), 1),
            needs={fold.name: fold.all_predictions_hash for fold in folds},
            is_pooled=True,
            **fields,
        )
        contents.append(prepare_contents(record, split, predictions))
    return contents


def _combine_choices(folds: Sequence[RunFolder]) -> dict[str, Any]:
    """Take the folds' mean threshold in log-odds, and the most common value of any other choice."""
    combined: dict[str, Any] = {}
    for name in folds[0].record.choices:
        values: list[Any] = [fold.record.choices.get(name) for fold in folds]
        if name == "threshold" and None not in values:
            combined[name] = float(average_predictions([values], "log_odds")[0])
        elif name != "members":
            combined[name] = max(values, key=values.count)
    return combined


def _average(folds: Sequence[RunFolder], split: Split, subset: str, settings: dict[str, Any]) -> pd.DataFrame:
    tables = [fold.predictions(subset) for fold in folds]
    if split.subtask == 2:
        candidates = [average(row) for row in zip(*map(from_columns, tables), strict=True)]
        decoding = {
            name: settings[name] for name in ("no_consequent_threshold", "clean_up") if name in settings
        }
        return span_predictions(getattr(split, subset)[SENTENCE], candidates, **decoding)
    from ifonly.models.thresholds import label_predictions  # it loads scikit-learn, which is slow

    # A mean of log-odds has the same scale as one fold's, so a stack fitted out of fold applies to it.
    mean = average_predictions(pd.concat([table[PROBABILITY] for table in tables], axis=1), "log_odds")
    if all("threshold" in fold.record.choices for fold in folds):
        return label_predictions(mean, settings["threshold"])
    majority = average_predictions(pd.concat([table[PRED_LABEL] for table in tables], axis=1), "hard") > 0.5
    return label_predictions(mean, 0.5).assign(**{PRED_LABEL: majority.astype(int)})
