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
    choices, dev = original.record.choices, original.predictions("dev")
    changed = {key for key, value in (new.choices or {}).items() if choices.get(key, value) != value}
    test = _decide_again(new.test, split.test, original, changed)
    if (
        is_check := split.test[ID].str.startswith(CHECK_PREFIX).to_numpy()
    ).any():  # `ifonly submit` adds these.
        _check_agreement(test[is_check], original.predictions("test"), split.subtask)
    elif not original.record.parameters.get("last_fit"):  # With that, other weights had predicted dev.
        _check_agreement(_decide_again(new.dev, split.dev, original, changed), dev, split.subtask)
    out_of_fold = None
    if OUT_OF_FOLD in original.tables():
        predictions = original.predictions(OUT_OF_FOLD)
        out_of_fold = (predictions[[ID]].merge(split.train, on=ID), predictions)
    return replace(new, dev=dev, test=test, choices=choices, out_of_fold=out_of_fold)


def _decide_again(
    table: pd.DataFrame, rows: pd.DataFrame, original: RunFolder, changed: set[str]
) -> pd.DataFrame:
    """Apply the original's threshold or decoding to `table`, if that is among the `changed` choices."""
    values, decoding = (
        original.record.parameters | original.record.choices,
        ("no_consequent_threshold", "clean_up"),
    )
    if "threshold" in changed:
        return table.assign(**{PRED_LABEL: (table[PROBABILITY] >= values["threshold"]).astype(int)})
    if changed.intersection(decoding):
        settings = {key: values[key] for key in decoding if key in values}
        return span_predictions(rows[SENTENCE].head(len(table)), from_columns(table), **settings)
    return table


def _check_agreement(found: pd.DataFrame, expected: pd.DataFrame, subtask: int) -> None:
    """Compare `found` with the first rows of `expected`."""
    columns = PREDICTED_COLUMNS[subtask]
    agreement = (found[columns].to_numpy() == expected[columns].to_numpy()[: len(found)]).all(axis=1).mean()
    if agreement < _LEAST_AGREEMENT[subtask]:
        raise IfonlyError(
            f"With its kept weights, the notebook repeats only {agreement:.0%} of the run's predictions, "
            "so it is not the same model. Undo the change to its code, or train it again with --force."
        )
