"""Compute bootstrap confidence intervals for the scores."""

from functools import lru_cache

import numpy as np
import pandas as pd

from ifonly.columns import GOLD_LABEL, PRED_LABEL
from ifonly.task.scores import span_scores_by_row

RESAMPLES = 2000


def bootstrap(subtask: int, gold: pd.DataFrame, predicted: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """Resample the sentences, and return 95% percentile intervals for F1 and, in subtask 2, exact match."""
    resampled = _score_resamples(subtask, gold, predicted)
    return {metric: _interval(values) for metric, values in resampled.items()}


def paired_bootstrap(
    subtask: int, gold: pd.DataFrame, first: pd.DataFrame, second: pd.DataFrame
) -> tuple[float, float]:
    """Return the 95% interval of the F1 of `first` minus that of `second`.

    Both are scored on the same resamples. The errors that they share then cancel out, so this can show a
    difference where their own intervals overlap.
    """
    first_f1, second_f1 = (_score_resamples(subtask, gold, predicted)["f1"] for predicted in (first, second))
    return _interval(first_f1 - second_f1)


def _interval(values: pd.Series) -> tuple[float, float]:
    return float(values.quantile(0.025)), float(values.quantile(0.975))


def _score_resamples(subtask: int, gold: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    counts = _resample_counts(len(gold))
    if subtask == 1:
        y_true, y_pred = gold[GOLD_LABEL].to_numpy(), predicted[PRED_LABEL].to_numpy()
        true_positives = counts @ (y_true * y_pred)
        return pd.DataFrame({"f1": 2 * true_positives / np.maximum(1, counts @ (y_true + y_pred))})
    metrics = ["f1", "exact_match"]
    by_row = span_scores_by_row(gold, predicted)[metrics].to_numpy()
    return pd.DataFrame(counts @ by_row / len(gold), columns=metrics)


@lru_cache(maxsize=1)
def _resample_counts(rows: int) -> np.ndarray:
    """Count how often each resample holds each row. It is slow, and the same for every run."""
    rng = np.random.default_rng(0)
    return np.array(
        [np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES)], float
    )
