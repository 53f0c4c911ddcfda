"""Cut a model's findings into strata by score, and draw the rows that are most worth checking."""

import heapq

import numpy as np

# A checked sample names these, and `rates` cuts its findings again. A new rule needs new names.
STRATA = ("unlikely", "near miss", "flagged low", "flagged high")
IS_FLAGGED = np.array([False, False, True, True])
# Scores are seldom calibrated on new text, so the plan rests on these rough shares of wrong verdicts.
_EXPECTED_ERRORS = np.array([0.015, 0.1, 0.3, 0.1])
# However rare the flagged sentences are, their precision is worth knowing.
_SMALLEST_PORTION = 0.08


def stratify(verdicts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Give each sentence its index in STRATA. Equal scores with the same verdict share a stratum.

    The flagged are cut at their median. The near misses are the likeliest of the rest: twice as many as the
    flagged, but between 2% and 25% of the rest.
    """
    flagged = np.asarray(verdicts, dtype=bool)
    strata = 2 * flagged.astype(np.int8)
    near = np.clip(2 * flagged.sum() / max(1, (~flagged).sum()), 0.02, 0.25)
    for rows, upper_part in ((flagged, 0.5), (~flagged, near)):
        if rows.any():
            strata[rows] += probabilities[rows] > np.quantile(probabilities[rows], 1 - upper_part)
    return strata


def allocate(sentences: np.ndarray, size: int) -> np.ndarray:
    """Share `size` rows among strata of these many `sentences`: a few to each, then by Neyman's rule."""
    counts = np.minimum(sentences, max(1, int(_SMALLEST_PORTION * size)))
    spreads = sentences * np.sqrt(_EXPECTED_ERRORS * (1 - _EXPECTED_ERRORS))
    # Each further row goes where it takes most off the estimate's variance.
    gains = [
        (-(spreads[stratum] ** 2) / (count * (count + 1.0)), stratum)
        for stratum in range(len(STRATA))
        for count in range(counts[stratum], min(sentences[stratum], size))
    ]
    for _, stratum in heapq.nsmallest(max(0, size - counts.sum()), gains):
        counts[stratum] += 1
    return counts


def draw(strata: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """Draw the positions of `size` sentences. The strata are mixed evenly, so a reader may stop anywhere."""
    rng = np.random.default_rng(seed)
    counts = allocate(np.bincount(strata, minlength=len(STRATA)), size)
    drawn = [
        rng.choice(np.flatnonzero(strata == at), count, replace=False) for at, count in enumerate(counts)
    ]
    turns = [(np.arange(count) + rng.random(count)) / max(count, 1) for count in counts]
    return np.concatenate(drawn)[np.argsort(np.concatenate(turns))]
