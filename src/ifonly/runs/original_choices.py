"""Make a model that was loaded from its kept weights decide as it did when it was trained."""

from dataclasses import replace

from ifonly.columns import PRED_LABEL, PREDICTED_COLUMNS, PROBABILITY, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.inference.candidates import from_columns, span_predictions
from ifonly.runs.folders import OUT_OF_FOLD, Predictions, RunFolder
from ifonly.task.splits import Split

# Another processor rounds differently, which changes a few rows. The wrong model changes far more.
_LEAST_AGREEMENT = {1: 0.97, 2: 0.9}


def with_original_choices(new: Predictions, original: RunFolder, split: Split) -> Predictions:
    """Check that `new` predicts dev as `original` did. Then give it that run's choices and held-out rows."""
    columns, dev = PREDICTED_COLUMNS[split.subtask], original.predictions("dev")
    agreement = (new.dev[columns].to_numpy() == dev[columns].to_numpy()).all(axis=1).mean()
    if agreement < _LEAST_AGREEMENT[split.subtask]:
        raise IfonlyError(
            f"With its kept weights, the notebook repeats only {agreement:.0%} of the run's dev predictions, "
            "so it is not the same model. Undo the change to its code, or train it again."
        )
    test, choices = new.test, original.record.choices
    changed = {key for key, value in (new.choices or {}).items() if choices.get(key, value) != value}
    decoding = ("no_consequent_threshold", "clean_up")
    if "threshold" in changed:
        test = test.assign(**{PRED_LABEL: (test[PROBABILITY] >= choices["threshold"]).astype(int)})
    elif changed.intersection(decoding):
        values = original.record.parameters | choices
        settings = {key: values[key] for key in decoding if key in values}
        test = span_predictions(split.test[SENTENCE], from_columns(test), **settings)
    out_of_fold = (new.out_of_fold[0], original.predictions(OUT_OF_FOLD)) if new.out_of_fold else None
    return replace(new, dev=dev, test=test, choices=choices, out_of_fold=out_of_fold)
