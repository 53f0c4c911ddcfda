"""Combine the runs of subtask 1."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score
from sklearn.model_selection import RepeatedStratifiedKFold

from ifonly.columns import PRED_LABEL, PROBABILITY
from ifonly.errors import IfonlyError
from ifonly.task.scores import detection_scores

# Each kind of vote reads this column of its members' predictions.
VOTES = {"soft": PROBABILITY, "hard": PRED_LABEL, "log_odds": PROBABILITY}
# Run folders keep six digits, so a probability can be exactly 1.
_SUREST = 1e-6


def ballots(predictions: Mapping[str, pd.DataFrame], vote: str) -> pd.DataFrame:
    """Return a column for each member: its labels for a "hard" vote, and otherwise its probabilities."""
    if vote not in VOTES:
        raise IfonlyError(f"vote is {vote!r}, but must be one of: {', '.join(VOTES)}.")
    return pd.DataFrame({name: rows[VOTES[vote]] for name, rows in predictions.items()})


def tally(cast: pd.DataFrame, vote: str) -> np.ndarray:
    """Combine the members' `ballots` into one probability for each sentence."""
    if vote == "log_odds":
        return expit(logit(cast.to_numpy().clip(_SUREST, 1 - _SUREST)).mean(axis=1))
    return cast.mean(axis=1).to_numpy()


def rescaled(chances: np.ndarray, theirs_on_dev: np.ndarray, ours_on_dev: np.ndarray) -> np.ndarray:
    """Move another vote's `chances` to the scale of ours. Each keeps the rank that it would have on dev."""
    return np.interp(chances, np.sort(theirs_on_dev), np.sort(ours_on_dev))


def by_fold(parameters: Mapping[str, Mapping[str, Any]], vote: str) -> dict[int, list[str]]:
    """Name the members that held out each fold, for a threshold that is set out of fold."""
    if vote == "hard":
        raise IfonlyError("use_folds compares ranks, which a hard vote lacks: use 'soft' or 'log_odds'.")
    folds: dict[int, list[str]] = {}
    for name, settings in parameters.items():
        if settings.get("fold"):
            folds.setdefault(settings["fold"], []).append(name)
    if not folds:
        raise IfonlyError("use_folds needs a member that held out a fold: run 04_transformer with fold = 1.")
    return folds


def average_precisions(labels: Iterable[int], probabilities: pd.DataFrame) -> pd.Series:
    """Score how well each member ranks. With no threshold, this is steadier than F1 on few positives."""
    gold = np.fromiter(labels, dtype=int)
    return pd.Series({name: average_precision_score(gold, column) for name, column in probabilities.items()})


def count_threshold(min_votes: int, members: int, vote: str) -> float:
    """Return the threshold on a hard vote's share of yeses that takes `min_votes` of `members` to reach."""
    if vote != "hard":
        raise IfonlyError("min_votes counts labels, so it needs vote = 'hard'.")
    if not 1 <= min_votes <= members:
        raise IfonlyError(f"min_votes is {min_votes}, but there are {members} members.")
    return (min_votes - 0.5) / members


def groups_by(parameter: str, parameters: Mapping[str, Mapping[str, object]]) -> dict[str, list[str]]:
    """Group the members' names by their value of `parameter`. With no parameter they form one group."""
    groups: dict[str, list[str]] = {}
    for name, settings in parameters.items():
        if parameter and parameter not in settings:
            raise IfonlyError(f"choose_by is {parameter!r}, which is not a parameter of the run {name}.")
        groups.setdefault(f"{parameter} = {settings[parameter]}" if parameter else "all", []).append(name)
    return groups


def cross_checked_f1(labels: Iterable[int], procedure: Callable[[np.ndarray], np.ndarray]) -> float:
    """Measure the F1 of a way of choosing, on rows that had no say in the choice.

    `procedure` gets the positions of the rows that it may choose on, and returns a label for every row.
    """
    gold = np.fromiter(labels, dtype=int)
    folds = RepeatedStratifiedKFold(n_splits=min(5, gold.sum()), n_repeats=4, random_state=0)
    pairs = [(gold[unseen], procedure(seen)[unseen]) for seen, unseen in folds.split(gold, gold)]
    return detection_scores(*np.concatenate(pairs, axis=1))["f1"]
