"""Score a model on a user's labelled table, which may be a checked sample."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ifonly.columns import GOLD_LABEL, PROBABILITY, SENTENCE
from ifonly.corpus.own_labels import LabelledRows
from ifonly.corpus.samples import STRATUM, WEIGHT, sampling_design
from ifonly.corpus.weighted import scores_with_intervals, weighted_scores
from ifonly.inference.finder import Finder

_OTHER_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_WORST = 5


def evaluation(finder: Finder, labelled: LabelledRows, say: Callable[[str], None] = print) -> dict[str, Any]:
    """Compute what `ifonly evaluate --json` prints. Scores are fractions, and counts are of rows."""
    design = sampling_design(labelled.table, say)
    weights, strata = (None, None) if design is None else (design[WEIGHT], design[STRATUM])
    rows = labelled.rows[[SENTENCE]].rename_axis("row").reset_index()
    labels = labelled.rows[GOLD_LABEL].to_numpy(dtype=bool)
    results = finder(rows[SENTENCE].tolist(), split=False, spans=False)
    verdicts = np.array([result.is_counterfactual for result in results])
    rows[PROBABILITY] = [result.probability for result in results]
    if labels.all() or not labels.any():
        say(f"Warning: every label is {int(labels[0])}, so the scores say little.")

    estimates = scores_with_intervals(labels, verdicts, weights, strata)
    # Probabilities are rounded, so at the model's own threshold its verdicts are taken as they are.
    cuts = {cut: rows[PROBABILITY] >= cut for cut in _OTHER_THRESHOLDS} | {float(finder.threshold): verdicts}
    false_alarms, misses = rows[verdicts & ~labels], rows[labels & ~verdicts]
    return {
        **{metric: estimate.value for metric, estimate in estimates.items()},
        "intervals": {metric: [estimate.low, estimate.high] for metric, estimate in estimates.items()},
        "rows": len(rows),
        "positives": int(labels.sum()),
        "false_alarms": len(false_alarms),
        "misses": len(misses),
        "weighted": design is not None,
        "threshold": float(finder.threshold),
        "thresholds": [
            {"threshold": cut, **weighted_scores(labels, cuts[cut], weights)} for cut in sorted(cuts)
        ],
        "worst_false_alarms": false_alarms.nlargest(_WORST, PROBABILITY).to_dict("records"),
        "worst_misses": misses.nsmallest(_WORST, PROBABILITY).to_dict("records"),
    }
