"""Choose how a span model's predictions are tidied, on held-out rows."""

from collections.abc import Sequence

import pandas as pd

from ifonly.columns import SENTENCE
from ifonly.inference.candidates import Candidates
from ifonly.inference.decoding import span_predictions
from ifonly.models.members import first_unless_beaten
from ifonly.task.scores import span_quality


def choose_clean_up(
    gold: pd.DataFrame,
    candidates: Sequence[Candidates],
    no_consequent_threshold: float,
    clean_ups: Sequence[str],
    least_gain: float,
) -> str:
    """Return the first of `clean_ups`, unless another scores `least_gain` higher on the held-out rows."""
    quality = {
        name: span_quality(gold, span_predictions(gold[SENTENCE], candidates, no_consequent_threshold, name))
        for name in clean_ups or ["none"]
    }
    return first_unless_beaten(quality, least_gain)


def choose_no_consequent_threshold(
    gold: pd.DataFrame, candidates: Sequence[Candidates], thresholds: Sequence[float], least_gain: float
) -> float:
    """Return the first of `thresholds`, unless another scores `least_gain` higher on the held-out rows."""
    quality = {
        cut: span_quality(gold, span_predictions(gold[SENTENCE], candidates, cut))
        for cut in thresholds or [0.5]
    }
    return first_unless_beaten(quality, least_gain)
