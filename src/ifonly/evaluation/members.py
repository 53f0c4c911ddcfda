"""Choose an ensemble's members from their dev scores, for either subtask."""

import pandas as pd

from ifonly.errors import IfonlyError


def near_best(quality: pd.Series, tolerance: float) -> list[str]:
    """The members within `tolerance` of the best: one dial, where a search over subsets would fit noise."""
    if tolerance < 0:
        raise IfonlyError(f"tolerance is {tolerance}, but must be 0 or more.")
    return list(quality.index[quality >= quality.max() - tolerance])
