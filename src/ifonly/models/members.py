"""Choose an ensemble's members and settings from their dev scores, for either subtask."""

from collections.abc import Mapping
from typing import TypeVar

import pandas as pd

from ifonly.errors import IfonlyError

Setting = TypeVar("Setting")


def near_best(quality: pd.Series, tolerance: float) -> list[str]:
    """Name the members within `tolerance` of the best. A search over subsets would fit noise instead."""
    if tolerance < 0:
        raise IfonlyError(f"tolerance is {tolerance}, but must be 0 or more.")
    return list(quality.index[quality >= quality.max() - tolerance])


def first_unless_beaten(quality: Mapping[Setting, float], least_gain: float) -> Setting:
    """Return the best setting if it leads the first by `least_gain`, and otherwise the first."""
    first, best = next(iter(quality)), max(quality, key=lambda setting: quality[setting])
    return best if quality[best] - quality[first] >= least_gain else first
