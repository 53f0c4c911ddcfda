"""Combine the runs of subtask 1."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from ifonly.data.columns import PRED_LABEL, PROBABILITY
from ifonly.errors import IfonlyError

# What each member casts.
VOTES = {"soft": PROBABILITY, "hard": PRED_LABEL}


def ballots(predictions: Mapping[str, pd.DataFrame], vote: str) -> pd.DataFrame:
    """A column per member: its probabilities for a "soft" vote, its labels for a "hard" one."""
    if vote not in VOTES:
        raise IfonlyError(f"vote is {vote!r}, but must be one of: {', '.join(VOTES)}.")
    return pd.DataFrame({name: rows[VOTES[vote]] for name, rows in predictions.items()})


def average_precisions(labels: Iterable[int], probabilities: pd.DataFrame) -> pd.Series:
    """How well each member ranks. It needs no threshold, so it is steadier than F1 on few positives."""
    gold = np.fromiter(labels, dtype=int)
    return pd.Series({name: average_precision_score(gold, column) for name, column in probabilities.items()})


def count_threshold(min_votes: int, members: int, vote: str) -> float:
    """The threshold on a hard vote's share of yeses that `min_votes` of `members` reach."""
    if vote != "hard":
        raise IfonlyError("min_votes counts labels, so it needs vote = 'hard'.")
    if not 1 <= min_votes <= members:
        raise IfonlyError(f"min_votes is {min_votes}, but there are {members} members.")
    return (min_votes - 0.5) / members
