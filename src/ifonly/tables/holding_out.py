"""Hold out a share of labelled rows, the same on every machine."""

import hashlib
from collections import defaultdict

import numpy as np
import pandas as pd

from ifonly.text.normalising import sentence_key

SEED = 2020


def hold_out(sentences: pd.Series, strata: pd.Series, size: int, seed: int = SEED) -> np.ndarray:
    """Return a stratified mask of `size` rows that keeps sentences with equal keys together.

    Rows are ordered by a hash, not by a random generator, so no library version can change the result.
    """
    groups = defaultdict(list)
    for position, sentence in enumerate(sentences):
        groups[sentence_key(sentence)].append(position)
    names, stratum_of, counts = np.unique(strata.to_numpy(), return_inverse=True, return_counts=True)
    # Rounding the running total makes the quotas add up to `size` exactly.
    room = np.diff(np.round(np.cumsum(counts) * size / len(strata)), prepend=0)
    chosen = np.zeros(len(strata), dtype=bool)
    for key in sorted(groups, key=lambda key: hashlib.sha256(f"{seed}:{key}".encode()).digest()):
        needed = np.bincount(stratum_of[groups[key]], minlength=len(names))
        if (needed <= room).all():
            room -= needed
            chosen[groups[key]] = True
    return chosen
