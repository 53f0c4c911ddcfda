"""Score verdicts on a sample in which a row may stand for many sentences, with intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

METRICS = ("precision", "recall", "f1", "kappa")
_DRAWS = 10_000
# A row's outcome is numbered 2 * verdict + label: a true negative, a miss, a false alarm or a hit.
_IS_ERROR = np.array([False, True, True, False])
_VERDICT = np.array([0, 0, 1, 1])


class Estimate(NamedTuple):
    """This is a fraction with its 95% interval."""

    value: float
    low: float
    high: float


def weighted_scores(
    labels: ArrayLike, verdicts: ArrayLike, weights: ArrayLike | None = None
) -> dict[str, float]:
    """Compute METRICS as fractions. A score that would divide by zero is 0, as in the task."""
    totals = np.bincount(_outcomes(labels, verdicts), None if weights is None else np.asarray(weights), 4)
    return dict(zip(METRICS, np.nan_to_num(_scores(totals)).tolist(), strict=True))


def scores_with_intervals(
    labels: ArrayLike, verdicts: ArrayLike, weights: ArrayLike | None = None, strata: ArrayLike | None = None
) -> dict[str, Estimate]:
    """Estimate METRICS for the text that the rows were drawn from, at random within each stratum.

    The intervals come from a Bayesian bootstrap within the strata. A plain bootstrap would take a stratum
    that showed no error for free of errors. So the low end adds half a row of each kind of error to every
    stratum, and the high end adds half a row of each kind of right verdict.
    """
    outcomes = _outcomes(labels, verdicts)
    weight = np.ones(len(outcomes)) if weights is None else np.asarray(weights, dtype=float)
    stratum = np.zeros(len(outcomes)) if strata is None else np.asarray(strata)
    members = [stratum == name for name in np.unique(stratum)]
    seen = [np.isin(_VERDICT, _VERDICT[outcomes[rows]]) for rows in members]
    # Where the strata were cut by these very verdicts, an unflagged stratum can hide no false alarm.
    follow_verdicts = len(members) > 1 and not any(possible.all() for possible in seen)

    rng = np.random.default_rng(0)
    worst, best = np.zeros((2, _DRAWS, 4))
    for rows, possible in zip(members, seen, strict=True):
        sums, squares = (np.bincount(outcomes[rows], weight[rows] ** power, 4) for power in (1, 2))
        # With equal weights, the shape is the count of rows and the scale is their weight.
        scale = np.divide(squares, sums, out=np.ones(4), where=sums > 0)
        observed = rng.gamma(sums / scale, scale, (_DRAWS, 4))
        unseen = rng.gamma(0.5, weight[rows].max(), (_DRAWS, 4)) * (possible if follow_verdicts else 1)
        for totals, added in ((worst, _IS_ERROR), (best, ~_IS_ERROR)):
            drawn = observed + unseen * added
            totals += sums.sum() * drawn / drawn.sum(axis=1, keepdims=True)
    lows = np.quantile(np.nan_to_num(_scores(worst), nan=0), 0.025, axis=1)
    highs = np.quantile(np.nan_to_num(_scores(best), nan=1), 0.975, axis=1)
    values = weighted_scores(labels, verdicts, weight)
    return {
        metric: Estimate(value, min(value, float(low)), max(value, float(high)))
        for (metric, value), low, high in zip(values.items(), lows, highs, strict=True)
    }


def _outcomes(labels: ArrayLike, verdicts: ArrayLike) -> np.ndarray:
    return 2 * np.asarray(verdicts, dtype=int) + np.asarray(labels, dtype=int)


def _scores(totals: np.ndarray) -> np.ndarray:
    """Compute METRICS from the four outcomes' totals, which are on the last axis."""
    negatives, misses, alarms, hits = totals.T
    flagged, positives = hits + alarms, hits + misses
    by_chance = flagged * (negatives + alarms) + positives * (negatives + misses)
    with np.errstate(invalid="ignore"):
        kappa = 2 * (hits * negatives - misses * alarms) / by_chance
        return np.array([hits / flagged, hits / positives, 2 * hits / (flagged + positives), kappa])
