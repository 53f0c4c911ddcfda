"""How much a score would move on another draw of sentences."""

import numpy as np
import pandas as pd

from ifonly.data.columns import GOLD_LABEL, PRED_LABEL
from ifonly.evaluation.scores import span_scores_by_row

RESAMPLES = 2000


def bootstrap(subtask: int, gold: pd.DataFrame, predicted: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """95% percentile intervals for F1, and for exact match in subtask 2, by resampling sentences."""
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(gold), size=len(gold)) for _ in range(RESAMPLES))
    if subtask == 1:
        is_gold, is_flagged = gold[GOLD_LABEL].to_numpy(), predicted[PRED_LABEL].to_numpy()
        hits, claims = is_gold * is_flagged, is_gold + is_flagged
        resampled = pd.DataFrame(
            {"f1": [2 * hits[draw].sum() / max(1, claims[draw].sum()) for draw in draws]}
        )
    else:
        metrics = ["f1", "exact_match"]
        by_row = span_scores_by_row(gold, predicted)[metrics].to_numpy()
        resampled = pd.DataFrame([by_row[draw].mean(axis=0) for draw in draws], columns=metrics)
    return {metric: (values.quantile(0.025), values.quantile(0.975)) for metric, values in resampled.items()}
