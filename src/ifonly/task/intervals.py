"""Estimate how much a score would move on another draw of sentences."""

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
    ours, theirs = (_score_resamples(subtask, gold, predicted)["f1"] for predicted in (first, second))
    return _interval(ours - theirs)


def _interval(values: pd.Series) -> tuple[float, float]:
    return float(values.quantile(0.025)), float(values.quantile(0.975))


def _score_resamples(subtask: int, gold: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    draws = _count_draws(len(gold))
    if subtask == 1:
        is_gold, is_flagged = gold[GOLD_LABEL].to_numpy(), predicted[PRED_LABEL].to_numpy()
        hits, claims = is_gold * is_flagged, is_gold + is_flagged
        return pd.DataFrame({"f1": 2 * (draws @ hits) / np.maximum(1, draws @ claims)})
    metrics = ["f1", "exact_match"]
    by_row = span_scores_by_row(gold, predicted)[metrics].to_numpy()
    return pd.DataFrame(draws @ by_row / len(gold), columns=metrics)


@lru_cache(maxsize=1)
def _count_draws(rows: int) -> np.ndarray:
    """Count how often each resample holds each row. This is most of the work, and the same for every run."""
    rng = np.random.default_rng(0)
    return np.array(
        [np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES)], float
    )
