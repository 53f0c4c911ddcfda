"""Score a model on a labelled table, with intervals. In a checked sample, a row stands for many sentences."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ifonly.columns import GOLD_LABEL, PROBABILITY, SENTENCE
from ifonly.corpus.counting import NOT_ENGLISH, describe_left_out
from ifonly.corpus.study.checks import NEXT, PREVIOUS, STRATUM, WEIGHT, as_sample, weight_rows
from ifonly.corpus.study.intervals import NO_CUE_SHARE
from ifonly.corpus.study.strata import NO_CUE, STRATA
from ifonly.errors import IfonlyError
from ifonly.tables.header import column_key
from ifonly.tables.label_column import CHECKED
from ifonly.tables.labels import LabelledRows

if TYPE_CHECKING:
    from ifonly.inference.finder import Finder

METRICS = ("precision", "recall", "f1", "kappa")
_DRAWS = 10_000
# A row's outcome is numbered 2 * verdict + label: a true negative, a miss, a false alarm or a hit.
_IS_ERROR = np.array([False, True, True, False])
_VERDICT, _IS_POSITIVE = np.array([0, 0, 1, 1]), np.array([False, True, False, True])
_OTHER_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_WORST_SHOWN = 5


class Estimate(NamedTuple):
    """A fraction with its 95% interval."""

    value: float
    low: float
    high: float


def evaluate_model(
    finder: "Finder", labelled: LabelledRows, assumes: bool = True, say: Callable[[str], None] = print
) -> dict[str, Any]:
    """Compute what `ifonly evaluate --json` prints. Scores are fractions, and counts are of rows."""
    rows = labelled.rows[[SENTENCE, GOLD_LABEL]].assign(**{WEIGHT: 1.0, STRATUM: ""})
    if sample := as_sample(labelled.table):
        design = weight_rows(sample, rows[GOLD_LABEL], say)
        rows = rows.loc[design.index].assign(**design[[WEIGHT, STRATUM]])
    elif column_key(labelled.label_column or "") == CHECKED or labelled.table.has([PREVIOUS, NEXT]):
        # A sample has many flagged sentences, so without its weights the recall would be far too high.
        advice = "If `ifonly sample` drew them, put its column finding_id back."
        if labelled.label_column and not labelled.is_label_named:
            raise IfonlyError(
                f"The rows of {labelled.table.name} look like a sample's, but cannot be weighted. {advice} "
                f"If they should count equally, add --label-column {labelled.label_column}."
            )
        say(f"Warning: the rows count equally. {advice}")
    results = finder(rows[SENTENCE].tolist(), split=False, spans=False)
    rows = rows[[result.is_english for result in results]].rename_axis("row").reset_index()
    if rows.empty:
        raise IfonlyError(f"{labelled.table.name} has no labelled sentence in English.")
    if foreign_count := len(results) - len(rows):
        say(*describe_left_out(Counter({NOT_ENGLISH: foreign_count})))
    labels, weights = rows[GOLD_LABEL].to_numpy(dtype=bool), rows[WEIGHT]
    verdicts = np.array([result.is_counterfactual for result in results if result.is_english])
    rows[PROBABILITY] = [result.probability for result in results if result.is_english]
    if labels.all() or not labels.any():
        say(f"Warning: every label is {int(labels[0])}, so the scores say little.")
    if assumes and _has_no_miss_without_cue(labels, rows[STRATUM]):
        say(f"Assumed: sentences without a cue hold about {NO_CUE_SHARE:.0%} of the counterfactuals.")

    estimates = scores_with_intervals(labels, verdicts, weights, rows[STRATUM], assumes)
    # Probabilities are rounded, so at the model's own threshold its verdicts are taken as they are.
    flags_at = {threshold: rows[PROBABILITY] >= threshold for threshold in _OTHER_THRESHOLDS} | {
        float(finder.threshold): verdicts
    }
    shown = rows[["row", SENTENCE, PROBABILITY]]
    false_alarms, misses = shown[verdicts & ~labels], shown[labels & ~verdicts]
    return {
        **{metric: estimate.value for metric, estimate in estimates.items()},
        "intervals": {metric: [estimate.low, estimate.high] for metric, estimate in estimates.items()},
        "rows": len(rows),
        "not_english": foreign_count,
        "positives": int(labels.sum()),
        "false_alarms": len(false_alarms),
        "misses": len(misses),
        "weighted": sample is not None,
        "threshold": float(finder.threshold),
        "thresholds": [
            {"threshold": threshold, **weighted_scores(labels, flags_at[threshold], weights)}
            for threshold in sorted(flags_at)
        ],
        "worst_false_alarms": false_alarms.nlargest(_WORST_SHOWN, PROBABILITY).to_dict("records"),
        "worst_misses": misses.nsmallest(_WORST_SHOWN, PROBABILITY).to_dict("records"),
    }


def weighted_scores(
    labels: ArrayLike, verdicts: ArrayLike, weights: ArrayLike | None = None
) -> dict[str, float]:
    """Compute METRICS as fractions. A score that would divide by zero is 0, as in the task."""
    totals = np.bincount(_outcomes(labels, verdicts), None if weights is None else np.asarray(weights), 4)
    return dict(zip(METRICS, np.nan_to_num(_scores(totals)).tolist(), strict=True))


def scores_with_intervals(
    labels: ArrayLike,
    verdicts: ArrayLike,
    weights: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    assumes: bool = True,
) -> dict[str, Estimate]:
    """Estimate METRICS for the text that the rows were drawn from, at random within each stratum.

    The intervals come from a Bayesian bootstrap within the strata. A plain bootstrap would take a stratum
    that showed no error for free of errors. So the low end adds half a row of each kind of error to every
    stratum, and the high end adds half a row of each kind of right verdict. With `assumes`, the stratum "no
    cue" hides no more counterfactuals than the prior of `ifonly rates` allows, unless a row shows one.
    """
    outcomes = _outcomes(labels, verdicts)
    weight = np.ones(len(outcomes)) if weights is None else np.asarray(weights, dtype=float)
    stratum = np.full(len(outcomes), "") if strata is None else np.asarray(strata)
    members = [stratum == name for name in np.unique(stratum)]
    seen = [np.isin(_VERDICT, _VERDICT[outcomes[rows]]) for rows in members]
    # If the strata were made from these same verdicts, an unflagged stratum cannot hold a false alarm.
    follow_verdicts = len(members) > 1 and not any(possible.all() for possible in seen)

    rng = np.random.default_rng(0)
    worst, best = np.zeros((2, _DRAWS, 4))
    for rows, possible in zip(members, seen, strict=True):
        sums, squares = (np.bincount(outcomes[rows], weight[rows] ** power, 4) for power in (1, 2))
        # With equal weights, the shape is the count of rows and the scale is their weight.
        scale = np.divide(squares, sums, out=np.ones(4), where=sums > 0)
        observed = rng.gamma(sums / scale, scale, (_DRAWS, 4))
        unseen = rng.gamma(0.5, weight[rows].max(), (_DRAWS, 4)) * (possible if follow_verdicts else 1)
        if assumes and _has_no_miss_without_cue(outcomes[rows] % 2, stratum[rows]):
            allowed = (
                NO_CUE_SHARE * max(weight @ (outcomes % 2), 1) * np.abs(rng.standard_cauchy((_DRAWS, 1)))
            )
            unseen = np.where(_IS_POSITIVE, np.minimum(unseen, allowed), unseen)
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


def _has_no_miss_without_cue(labels: np.ndarray, strata: ArrayLike) -> bool:
    has_no_cue = np.asarray(strata, dtype=str) == STRATA[NO_CUE]
    return bool(has_no_cue.any() and not labels[has_no_cue].any())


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
