"""The statistics of rates: 95% intervals for a share of sentences, before and after a check.

Every function works on many groups at once, and numbers them from 0.
"""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, stdtrit

from ifonly.corpus.strata import IS_FLAGGED, STRATA

RATE_COLUMNS = ("sentences", "flagged", "rate", "low", "high")
CORRECTED_COLUMNS = ("corrected_rate", "corrected_low", "corrected_high")
UNCHECKED = -1
_LOW, _HIGH = 0.025, 0.975
_PASSAGE = 10  # sentences


def effective_sizes(groups: np.ndarray, documents: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Count how many independent sentences each group is worth, after Korn and Graubard (1998).

    Each argument has an entry for each sentence. A group is worth less the more its documents differ, and
    the fewer they are. In a group that is one document, its passages take the place of documents.
    """
    by_document, document_count, even_count = _clustered_sizes(groups, documents, values)
    # The spread of a few documents is itself uncertain, as in Student's t.
    sizes = by_document * (ndtri(_HIGH) / stdtrit(np.maximum(even_count - 1, 1), _HIGH)) ** 2
    if (is_one_document := document_count == 1).any():
        positions = pd.Series(groups).groupby(groups).cumcount().to_numpy()
        by_passage, _, _ = _clustered_sizes(groups, positions // _PASSAGE, values)
        sizes[is_one_document] = by_passage[is_one_document]
    return sizes


def _clustered_sizes(
    groups: np.ndarray, clusters: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each group's effective size, its number of clusters, and how many equal clusters they match."""
    sizes = np.bincount(groups)
    rates = np.bincount(groups, values) / sizes
    span = int(clusters.max()) + 1
    cluster_of, pairs = pd.factorize(groups.astype(np.int64) * span + clusters)
    group = pairs // span
    portions = np.bincount(cluster_of) / sizes[group]
    residuals = np.bincount(cluster_of, values) / sizes[group] - portions * rates[group]
    # A large cluster pulls the rate towards its own, which shrinks its residual.
    squares = np.divide(residuals**2, 1 - portions, out=np.zeros(len(pairs)), where=portions < 1)
    variances = np.bincount(group, squares)
    worth = np.divide(rates * (1 - rates), variances, out=sizes.astype(float), where=variances > 0)
    return np.minimum(worth, sizes), np.bincount(group), 1 / np.bincount(group, portions**2)


def exact_interval(rates: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give Clopper and Pearson's interval. The sizes need not be whole."""
    hits, rest = rates * sizes, (1 - rates) * sizes
    low = np.where(hits > 0, betaincinv(hits, rest + 1, _LOW), 0)
    return low, np.where(rest > 0, betaincinv(hits + 1, rest, _HIGH), 1)


def corrected_rates(
    sentences: np.ndarray, checked: np.ndarray, positives: np.ndarray, guesses: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Estimate each group's true rate from its own checked rows, and give the interval's two ends.

    The three counts have a row for each group and a column for each stratum. `guesses` are the strata's
    shares to fall back on where nothing was checked, and `sizes` are the groups' effective sizes.
    """
    is_seen = checked > 0
    portions = sentences / sentences.sum(axis=1, keepdims=True)
    shares = np.where(is_seen, positives / np.maximum(checked, 1), guesses)
    rates = np.clip((portions * shares).sum(axis=1), 0, 1)

    # Jeffreys's interval stays open where no error was seen. After a single case it would close too early.
    negatives = checked - positives
    lows = np.where(positives > 1, betaincinv(positives + 0.5, negatives + 0.5, _LOW), 0)
    highs = np.where(negatives > 1, betaincinv(positives + 0.5, negatives + 0.5, _HIGH), 1)
    unread = 1 - checked / np.maximum(sentences, 1)

    def margin(of_shares: np.ndarray, of_documents: np.ndarray) -> np.ndarray:
        # Independent margins add as squares (Zou and Donner's MOVER). Unchecked strata count in full.
        squares = ((portions * of_shares) ** 2 * unread * is_seen).sum(axis=1) + of_documents**2
        return np.sqrt(squares) + (portions * of_shares * ~is_seen).sum(axis=1)

    low, high = exact_interval(rates, sizes)
    below, above = margin(shares - lows, rates - low), margin(highs - shares, high - rates)
    return rates, np.clip(rates - below, 0, 1), np.clip(rates + above, 0, 1)


def rate_columns(
    groups: np.ndarray, documents: np.ndarray, strata: np.ndarray, labels: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Compute what `ifonly rates` writes. `labels` has a 0 or 1 for a checked sentence, else UNCHECKED."""
    verdicts = IS_FLAGGED[strata]
    sentences, flagged = np.bincount(groups), np.bincount(groups, verdicts).astype(int)
    rates = flagged / sentences
    low, high = exact_interval(rates, effective_sizes(groups, documents, verdicts))
    columns = dict(zip(RATE_COLUMNS, (sentences, flagged, rates, low, high), strict=True))
    if labels is None:
        return columns
    is_checked = labels != UNCHECKED
    cells = groups.astype(np.int64) * len(STRATA) + strata
    in_cell, checked, positives = (
        np.bincount(cells[rows], minlength=len(sentences) * len(STRATA)).reshape(-1, len(STRATA))
        for rows in (slice(None), is_checked, labels == 1)
    )
    pooled = np.divide(positives.sum(0), checked.sum(0), out=IS_FLAGGED * 1.0, where=checked.any(0))
    sizes = effective_sizes(groups, documents, np.where(is_checked, labels, verdicts))
    corrected = corrected_rates(in_cell, checked, positives, pooled, sizes)
    return columns | dict(zip(CORRECTED_COLUMNS, corrected, strict=True))
