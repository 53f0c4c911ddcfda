"""Choose thresholds, and turn probabilities into labels."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, precision_recall_curve

from ifonly.columns import PRED_LABEL, PROBABILITY
from ifonly.models.choices import check_choice
from ifonly.task.scores import detection_scores


def check_rule(rule: str) -> None:
    """Refuse an unknown rule. Call this before training, so that a typo is found at once."""
    check_choice("threshold_rule", rule, ["half", "prevalence", "best_f1"])


def choose_threshold(labels: Iterable[int], probabilities: np.ndarray, rule: str) -> float:
    """Choose the least probability that counts as positive, on held-out rows.

    "half" is 0.5. "prevalence" flags as many rows as are positive. "best_f1" maximises F1, which
    overfits a small set more than "prevalence" does.
    """
    check_rule(rule)
    if rule == "half":
        return 0.5
    is_positive = np.fromiter(labels, dtype=bool)
    if rule == "prevalence":
        lowest_flagged = np.sort(probabilities)[-max(1, is_positive.sum())]
    else:
        precision, recall, thresholds = precision_recall_curve(is_positive, probabilities)
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        lowest_flagged = thresholds[f1[:-1].argmax()]
    # The threshold lies halfway to the next row down, so that no held-out row is exactly on it.
    below = probabilities[probabilities < lowest_flagged]
    return float((lowest_flagged + below.max()) / 2 if len(below) else lowest_flagged)


def label_predictions(probabilities: np.ndarray, threshold: float) -> pd.DataFrame:
    """Make a run's table of predictions. Probabilities get six digits, which keeps the reference small."""
    rounded = [float(f"{probability:.6g}") for probability in probabilities]
    return pd.DataFrame({PRED_LABEL: (probabilities >= threshold).astype(int), PROBABILITY: rounded})


def checkpoint_metric(name: str) -> Callable[[Iterable[int], np.ndarray], float]:
    """Return the function that gives the score by which a training keeps its best checkpoint."""
    if check_choice("checkpoint_by", name, ["average_precision", "f1"]) == "f1":
        return lambda labels, probabilities: detection_scores(labels, probabilities >= 0.5)["f1"]
    return average_precision_score
