"""Choose an ensemble's members, or a model's settings, without overfitting a small dev set."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from ifonly.columns import ID, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.inference.candidates import Candidates, span_predictions
from ifonly.task.scores import span_quality
from ifonly.task.splits import FOLDS, without_fold

Setting = TypeVar("Setting")


def check_choice(parameter: str, value: str, allowed: Collection[str]) -> str:
    """Return a parameter's `value`, or refuse it if it is not allowed."""
    if value not in allowed:
        raise IfonlyError(f"{parameter} is {value!r}, but must be one of: {', '.join(allowed)}.")
    return value


def keep_near_best(quality: pd.Series, tolerance: float, always: Collection[str] = ()) -> list[str]:
    """Name the members within `tolerance` of the best, or in `always`. A search of all subsets overfits."""
    if tolerance < 0:
        raise IfonlyError(f"tolerance is {tolerance}, but must be 0 or more.")
    is_asked_for = quality.index.isin(always)  # Such a member pushes no other out, however good it is.
    return list(quality.index[is_asked_for | (quality >= quality[~is_asked_for].max() - tolerance)])


def fold_numbers(train: pd.DataFrame) -> np.ndarray:
    """Return the fold that holds each row out."""
    numbers = np.zeros(len(train), dtype=int)
    for fold in range(1, FOLDS + 1):
        numbers[train[ID].isin(without_fold(train, fold)[1][ID])] = fold
    return numbers


def choose_setting(quality: Mapping[Setting, float], least_gain: float) -> Setting:
    """Return the best setting if it beats the first by `least_gain`, and otherwise the first."""
    first, best = next(iter(quality)), max(quality, key=lambda setting: quality[setting])
    return best if quality[best] - quality[first] >= least_gain else first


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
    return choose_setting(quality, least_gain)
