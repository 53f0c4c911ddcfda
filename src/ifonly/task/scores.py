"""Compute the task's official scores, as fractions."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ifonly.columns import GOLD_LABEL, OFFSETS, PRED_LABEL, SENTENCE, Bounds, Offsets, offsets_fault

Scores = dict[str, float]
METRICS = {1: ["precision", "recall", "f1"], 2: ["precision", "recall", "f1", "exact_match"]}


def score(subtask: int, gold: pd.DataFrame, predicted: pd.DataFrame) -> Scores:
    """Score predictions against gold rows in the same order."""
    if subtask == 1:
        return detection_scores(gold[GOLD_LABEL], predicted[PRED_LABEL])
    return {metric: float(mean) for metric, mean in span_scores_by_row(gold, predicted).mean().items()}


def detection_scores(gold: Iterable[int], predicted: Iterable[int]) -> Scores:
    """Return the precision, recall and F1 of the positive class."""
    y_true, y_pred = np.asarray(gold, dtype=bool), np.asarray(predicted, dtype=bool)
    scores = _precision_recall_f1(int((y_true & y_pred).sum()), int(y_pred.sum()), int(y_true.sum()))
    return dict(zip(METRICS[1], scores, strict=True))


def span_quality(gold: pd.DataFrame, predicted: pd.DataFrame) -> float:
    """Return the mean of F1 and exact match, for model selection. F1 alone barely reflects the boundaries."""
    scores = score(2, gold, predicted)
    return (scores["f1"] + scores["exact_match"]) / 2


def span_scores_by_row(gold: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    rows = zip(gold[SENTENCE], gold[OFFSETS].values.tolist(), predicted[OFFSETS].values.tolist(), strict=True)
    scores = [span_scores(sentence, tuple(true), tuple(pred)) for sentence, true, pred in rows]
    return pd.DataFrame(scores, columns=METRICS[2], index=gold.index, dtype=float)


def span_scores(sentence: str, gold: Offsets, predicted: Offsets) -> tuple[float, float, float, float]:
    """Return one sentence's precision, recall, F1 and exact match. An illegal row scores 0."""
    if offsets_fault(predicted):
        return 0.0, 0.0, 0.0, 0.0
    gold_spans, predicted_spans = (gold[:2], gold[2:]), (predicted[:2], predicted[2:])
    gold_lengths = [_count_words(sentence, span) for span in gold_spans]
    predicted_lengths = [_count_words(sentence, span) for span in predicted_spans]
    overlap = _count_overlap(sentence, gold_spans[0], predicted_spans[0])
    if gold_lengths[1] and predicted_lengths[1]:
        overlap += _count_overlap(sentence, gold_spans[1], predicted_spans[1])
    return *_precision_recall_f1(overlap, sum(predicted_lengths), sum(gold_lengths)), float(gold == predicted)


def _count_words(sentence: str, span: Bounds) -> int:
    # The organisers' slice drops the span's last character. So does ours, to match the leaderboard.
    return len(sentence[span[0] : span[1]].split())


def _count_overlap(sentence: str, first: Bounds, second: Bounds) -> int:
    return _count_words(sentence, (max(first[0], second[0]), min(first[1], second[1])))


def _precision_recall_f1(correct: int, predicted: int, gold: int) -> tuple[float, float, float]:
    if correct == 0:
        return 0.0, 0.0, 0.0
    return correct / predicted, correct / gold, 2 * correct / (predicted + gold)
