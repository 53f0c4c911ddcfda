"""Divide a model's findings into strata, and order the sentences for a stratified sample."""

import numpy as np
import pandas as pd

from ifonly.text.forms import has_strong_cue, has_weak_cue

# Each stratum's share of counterfactuals among `base`'s findings in seven kinds of model-labelled prose.
# These shares plan a sample, and no estimate uses them.
USUAL_SHARES = {
    "no cue": 0.0,
    "weak cue": 0.003,
    "strong cue": 0.03,
    "near miss, weak cue": 0.14,
    "near miss, strong cue": 0.44,
    "flagged low": 0.94,
    "flagged high": 0.99,
}
# `rates` stratifies the findings again to match a stored sample, so a new rule needs a new sample format.
STRATA = tuple(USUAL_SHARES)
FORMAT_1_STRATA = ("unlikely", "near miss", "flagged low", "flagged high")
NO_CUE, WEAK_CUE, STRONG_CUE = range(3)
_NEAR_MISS, FLAGGED = 3, 5  # Each is the first of two strata.
_MIN_ALLOCATION = 0.06  # of a group's rows, for each stratum


def cue_strength(sentence: str) -> int:
    if not has_weak_cue(sentence):
        return NO_CUE
    return STRONG_CUE if has_strong_cue(sentence) else WEAK_CUE


def stratify(verdicts: np.ndarray, probabilities: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """Give each sentence its index in STRATA. Only the order of the probabilities counts, not their scale.

    The near misses are the likeliest of the unflagged: as many as the flagged, or 3% of those with a cue.
    """
    near_count = max(verdicts.sum(), 0.03 * (cues != NO_CUE).sum())
    is_near = _likeliest(probabilities, ~verdicts, min(0.25, near_count / max(1, (~verdicts).sum())))
    strata = np.where(is_near, _NEAR_MISS + (cues == STRONG_CUE), cues)
    return np.where(verdicts, FLAGGED + _likeliest(probabilities, verdicts, 0.5), strata)


def stratify_format_1(verdicts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Give each sentence its index in FORMAT_1_STRATA, by which the first samples were drawn."""
    near_share = np.clip(2 * verdicts.sum() / max(1, (~verdicts).sum()), 0.02, 0.25)
    is_near = _likeliest(probabilities, ~verdicts, near_share)
    return np.where(verdicts, 2 + _likeliest(probabilities, verdicts, 0.5), is_near)


def _likeliest(probabilities: np.ndarray, among: np.ndarray, share: float) -> np.ndarray:
    cutoff = np.quantile(probabilities[among], 1 - share) if among.any() else 1
    return among & (probabilities > cutoff)


def drawing_order(groups: np.ndarray, strata: np.ndarray, seed: int = 0) -> np.ndarray:
    """Order the sentences' positions so that the first N are a good sample, for any N.

    The groups get equal shares. A group's first rows are one from each stratum. The later ones follow
    Neyman's allocation, with a minimum for each stratum in case it holds more counterfactuals than usual.
    """
    rng = np.random.default_rng(seed)
    cells = groups * len(STRATA) + strata
    sizes = np.bincount(cells, minlength=(groups.max() + 1) * len(STRATA)).reshape(-1, len(STRATA))
    shares = np.array([*USUAL_SHARES.values()])
    spreads = sizes * np.sqrt(shares * (1 - shares))
    allocations = np.maximum(spreads / np.maximum(spreads.sum(axis=1, keepdims=True), 1e-9), _MIN_ALLOCATION)

    # The jitter keeps a row's place in the order from revealing its stratum.
    in_cell = _ranks(rng.permutation(len(cells)), cells)
    jitter = rng.random(len(cells))
    priorities = np.where(in_cell == 0, jitter, (in_cell + jitter) / allocations[groups, strata])
    return np.argsort(_ranks(np.argsort(priorities), groups) + rng.random(len(cells)))


def _ranks(order: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Count for each sentence how many of its group come before it in `order`."""
    ranks = np.empty_like(order)
    ranks[order] = pd.Series(order).groupby(groups[order]).cumcount()
    return ranks
