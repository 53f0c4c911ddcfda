"""Make a model that was loaded from its kept weights decide as it did in the original run."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ifonly.columns import ID, PRED_LABEL, PREDICTED_COLUMNS, PROBABILITY, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.files import link_or_copy
from ifonly.inference.candidates import from_columns, span_predictions
from ifonly.runs.folders import OUT_OF_FOLD, Predictions, RunFolder
from ifonly.task.dataset import CHECK_PREFIX
from ifonly.task.splits import Split

# Another processor rounds differently, which changes a few rows. The wrong model changes far more.
_LEAST_AGREEMENT = {1: 0.97, 2: 0.9}


@dataclass(frozen=True)
class SavedBefore:
    """A model that the original run has saved in `source`. Saving it again links to those files."""

    source: Path

    def save(self, folder: Path) -> None:
        shutil.copytree(self.source, folder, copy_function=link_or_copy)


def as_in_original(new: Predictions, original: RunFolder, split: Split) -> Predictions:
    """Give `new` the original run's choices and held-out predictions. Only its test predictions stay."""
    test, choices = new.test, original.record.choices
    changed = {key for key, value in (new.choices or {}).items() if choices.get(key, value) != value}
    decoding = ("no_consequent_threshold", "clean_up")
    if "threshold" in changed:
        test = test.assign(**{PRED_LABEL: (test[PROBABILITY] >= choices["threshold"]).astype(int)})
    elif changed.intersection(decoding):
        values = original.record.parameters | choices
        settings = {key: values[key] for key in decoding if key in values}
        test = span_predictions(split.test[SENTENCE], from_columns(test), **settings)
    _check_agreement(test, original, split)
    out_of_fold = None
    if OUT_OF_FOLD in original.tables():
        predictions = original.predictions(OUT_OF_FOLD)
        out_of_fold = (predictions[[ID]].merge(split.train, on=ID), predictions)
    return replace(new, dev=original.predictions("dev"), test=test, choices=choices, out_of_fold=out_of_fold)


def _check_agreement(test: pd.DataFrame, original: RunFolder, split: Split) -> None:
    """Compare the predictions for the original test file's first rows, which `ifonly submit` adds."""
    is_check = split.test[ID].str.startswith(CHECK_PREFIX).to_numpy()
    if not is_check.any():
        return
    columns = PREDICTED_COLUMNS[split.subtask]
    expected = original.predictions("test")[columns].to_numpy()[: is_check.sum()]
    agreement = (test[columns].to_numpy()[is_check] == expected).all(axis=1).mean()
    if agreement < _LEAST_AGREEMENT[split.subtask]:
        raise IfonlyError(
            f"With its kept weights, the notebook repeats only {agreement:.0%} of the run's predictions, "
            "so it is not the same model. Undo the change to its code, or train it again."
        )
