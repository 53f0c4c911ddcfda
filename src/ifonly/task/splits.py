"""Split labelled rows into train and dev, and train into folds. The result never changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ifonly.columns import ABSENT, GOLD_LABEL, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.tables.holding_out import hold_out, near_copy_pairs
from ifonly.text.normalising import sentence_key

# The ISCAS paper's dev sizes. A smaller dataset, like the sample, gives a fifth of its rows instead.
DEV_SIZES = {1: 1500, 2: 351}
LARGEST_DEV_SHARE = 0.2
# The default scheme is "frozen". The IITK-RSA paper holds out a quarter, but does not say which rows.
FROZEN, QUARTER = "frozen", "75/25"
SCHEMES = (FROZEN, QUARTER)
FOLDS = 5
# The train and dev rows of a user's table have this column if it has near-copies. A group stays in one fold.
GROUP = "near_copy_group"


@dataclass(frozen=True)
class Split:
    """One subtask's train, dev and test rows. `test` has ids and sentences only."""

    subtask: int
    train: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame

    @cached_property
    def hash(self) -> str:
        return digest([rows.to_numpy().tolist() for rows in (self.train, self.dev, self.test)])


def make_split(subtask: int, labelled: pd.DataFrame, test: pd.DataFrame, scheme: str = FROZEN) -> Split:
    if scheme not in SCHEMES:
        raise IfonlyError(f"split is {scheme!r}, but must be one of: {', '.join(SCHEMES)}.")
    frozen_size = min(DEV_SIZES[subtask], round(LARGEST_DEV_SHARE * len(labelled)))
    size = frozen_size if scheme == FROZEN else round(len(labelled) / 4)
    train, dev = divide(labelled, hold_out(_groups(labelled), _strata(labelled), size))
    if dev.empty:
        raise IfonlyError(f"Subtask {subtask}'s training file has too few rows ({len(labelled)}) to split.")
    if subtask == 1 and min(train[GOLD_LABEL].nunique(), dev[GOLD_LABEL].nunique()) < 2:
        raise IfonlyError(
            f"Subtask 1's training file has {labelled[GOLD_LABEL].sum()} positives in {len(labelled)} rows: "
            "too few of one class to have both in train and in dev."
        )
    return Split(subtask, train, dev, test)


def without_fold(rows: pd.DataFrame, fold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows outside fold number `fold`, and the rows in it. Folds count from 1."""
    if not 1 <= fold <= FOLDS:
        raise IfonlyError(f"fold is {fold}, but the folds are 1 to {FOLDS}.")
    remaining = rows
    for folds_left in range(FOLDS, FOLDS - fold, -1):
        is_held = hold_out(_groups(remaining), _strata(remaining), round(len(remaining) / folds_left))
        held, remaining = remaining[is_held], remaining[~is_held]
    if held.empty:
        raise IfonlyError(f"Fold {fold} is empty: too few of the {len(rows):,} sentences differ enough.")
    return divide(rows, rows.index.isin(held.index))


def _groups(rows: pd.DataFrame) -> pd.Series:
    """Return each row's group of near-copies, or else the key that it shares with its exact copies."""
    keys = rows[SENTENCE].map(sentence_key)
    return rows[GROUP].where(rows[GROUP].notna(), keys) if GROUP in rows else keys


def _strata(rows: pd.DataFrame) -> pd.Series:
    return rows[GOLD_LABEL] if GOLD_LABEL in rows else rows["consequent_startid"] != ABSENT


def divide(rows: pd.DataFrame, is_held: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows that are not held out, and those that are."""
    return rows[~is_held].reset_index(drop=True), rows[is_held].reset_index(drop=True)


def unseen_in(split: Split, sentences: pd.Series) -> pd.Series:
    """Return the `sentences` with no near-copy in `split`. A model can train on them without a leak."""
    known = pd.concat([rows[SENTENCE] for rows in (split.train, split.dev, split.test)])
    return sentences[~has_copy(sentences, known)]


def has_copy(sentences: pd.Series, others: pd.Series) -> np.ndarray:
    """Return a mask of the `sentences` that have a copy or a near-copy among the `others`."""
    is_copy = sentences.map(sentence_key).isin(set(others.map(sentence_key))).to_numpy(copy=True)
    for positions, _ in near_copy_pairs(sentences, others):
        is_copy[positions] = True
    return is_copy
