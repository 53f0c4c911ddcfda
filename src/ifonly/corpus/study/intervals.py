"""The statistics of rates: 95% intervals for a share of sentences, before and after a check, and for ratios.

Every function works on many groups at once, and numbers them from 0. A check is a table with a row for each
checked sentence, indexed by its position: its `label`, and its `weight`, the sentences that it stands for.
A cluster is a set of sentences that may be alike, such as a document.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, betaln, expit, ndtri, softmax, stdtrit

from ifonly.corpus.study.strata import NO_CUE, STRATA

# Sentences without a cue hold about this share of the counterfactuals, in news and in reviews.
NO_CUE_SHARE = 0.01
_LOW, _HIGH = 0.025, 0.975
PASSAGE_LENGTH = 10  # sentences
_MIN_VISIBLE = 0.3  # a lower bound on a divisor, which is noisy in a group with few counterfactuals
# The posterior of a stratum's share is worked out on this grid, which is even in the log-odds.
_GRID = expit(np.linspace(-18, 12, 400))
# With this concentration, a small share's standard deviation between groups is twice its mean.
# A higher concentration showed differences between groups that were equal.
_CONCENTRATION = 0.25


class Interval(NamedTuple):
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Cells(NamedTuple):
    """Counts with a row for each group and a column for each stratum.

    `rows` is Kish's effective size of `checked`, and `hits` is that of `positives`. They differ from the
    plain counts only if the sample was drawn by other groups, so that a cell's rows have unequal weights.
    """

    sentences: np.ndarray
    checked: np.ndarray
    positives: np.ndarray
    rows: np.ndarray
    hits: np.ndarray


def flagged_rates(groups: np.ndarray, clusters: np.ndarray, verdicts: np.ndarray) -> Interval:
    rates = np.bincount(groups, verdicts) / np.bincount(groups)
    return _exact_interval(rates, effective_sizes(groups, clusters, verdicts))


def corrected_rates(
    groups: np.ndarray,
    clusters: np.ndarray,
    strata: np.ndarray,
    check: pd.DataFrame,
    reference: int = 0,
    draws: int = 20_000,
) -> tuple[Interval, Interval]:
    """Estimate each group's true rate, and its ratio to that of the `reference` group.

    A rate counts the checked counterfactuals, and a share of each stratum's unchecked sentences. These
    shares have a hierarchical beta-binomial model, so groups inform each other as far as they agree. The
    intervals impute the unchecked labels `draws` times, and each time add the variation between clusters.
    """
    # Only unchecked sentences are estimated. A row's weight includes the row itself, so subtract 1.
    cells = _count(groups, strata, check.assign(weight=np.maximum(check["weight"] - 1, 0.01)))
    unchecked, totals = cells.sentences - cells.checked, cells.sentences.sum(axis=1)
    shares, posteriors = _fit_shares(cells)
    rates = (cells.positives + unchecked * shares).sum(axis=1) / totals
    expected = shares[groups, strata]
    expected[check.index] = check["label"]
    sizes = effective_sizes(groups, clusters, expected)

    rng = np.random.default_rng(0)
    draws = min(draws, max(1000, 100 * draws // len(totals)))  # Thousands of groups would take minutes.
    alphas, betas = _beta_around(
        np.array([rng.choice(_GRID, draws, p=posterior) for posterior in posteriors])
    )

    def draw_rates(group: int) -> list[np.ndarray]:
        """Draw for the low end, for ratios and for the high end, as in Clopper and Pearson's interval."""
        count = np.full(draws, cells.positives[group].sum())
        for at in np.flatnonzero(unchecked[group]):
            hits, misses = cells.hits[group, at], cells.rows[group, at] - cells.hits[group, at]
            count += rng.binomial(unchecked[group, at], rng.beta(alphas[at] + hits, betas[at] + misses))
        found = sizes[group] * np.clip(count / totals[group], 1e-12, 1 - 1e-12)
        return [rng.beta(found + extra, sizes[group] - found + 1 - extra) for extra in (0, 0.5, 1)]

    _, base, _ = draw_rates(reference)
    ends = np.array(
        [
            [np.quantile(low, _LOW), np.quantile(high, _HIGH), *np.quantile(middle / base, [_LOW, _HIGH])]
            for low, middle, high in map(draw_rates, range(len(totals)))
        ]
    ).T
    estimates = Interval(rates, np.minimum(ends[0], rates), np.maximum(ends[1], rates))
    return estimates, _ratios_between(rates, reference, ends[2], ends[3])


def _fit_shares(cells: Cells) -> tuple[np.ndarray, list[np.ndarray]]:
    """Estimate each cell's share of counterfactuals. Also return each stratum's posterior over _GRID."""
    rows, hits, unchecked = cells.rows, cells.hits, cells.sentences - cells.checked
    overall = np.clip(hits.sum(axis=0) / np.maximum(rows.sum(axis=0), 1e-9), 1e-12, 1 - 1e-12)
    with_cue = np.delete(cells.positives + unchecked * overall, NO_CUE, axis=1).sum()
    assumed = NO_CUE_SHARE * max(with_cue, 1) / max(cells.sentences[:, NO_CUE].sum(), 1)

    # The priors are densities over the log-odds. The stratum without a cue has a half-Cauchy prior, whose
    # long tail lets a few checked rows overrule it. The others have Jeffreys's.
    priors = np.tile(np.sqrt(_GRID * (1 - _GRID)), (len(STRATA), 1))
    priors[NO_CUE] = _GRID * (1 - _GRID) / (1 + (_GRID / assumed) ** 2)
    posteriors = [_posterior(*stratum) for stratum in zip(priors, rows.T, hits.T, strict=True)]
    overall[NO_CUE] = _GRID[np.searchsorted(posteriors[NO_CUE].cumsum(), 0.5)]
    alpha, beta = _beta_around(overall)
    return (alpha + hits) / (alpha + beta + rows), posteriors


def _beta_around(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the beta distribution of the groups' shares in a stratum whose mean share is `share`."""
    return _CONCENTRATION / (1 - share), _CONCENTRATION / share


def _posterior(prior: np.ndarray, rows: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Return the posterior probability of each mean share in _GRID, given all groups' rows of a stratum."""
    alpha, beta = _beta_around(_GRID)
    hits, misses = hits[rows > 0, None], (rows - hits)[rows > 0, None]
    return softmax(np.log(prior) + (betaln(alpha + hits, beta + misses) - betaln(alpha, beta)).sum(axis=0))


def assumption_free_rates(
    groups: np.ndarray, clusters: np.ndarray, strata: np.ndarray, verdicts: np.ndarray, check: pd.DataFrame
) -> Interval:
    """Estimate each group's true rate from its own checked rows alone. Any strata will do."""
    sentences, checked, _, rows, hits = _count(groups, strata, check)
    is_seen, portions = checked > 0, sentences / sentences.sum(axis=1, keepdims=True)
    # Where a group has no checked row, use the other groups' share, or else the model's verdict.
    is_flagged = np.bincount(strata, verdicts, len(STRATA)) > 0
    overall = np.divide(hits.sum(axis=0), rows.sum(axis=0), out=is_flagged * 1.0, where=is_seen.any(axis=0))
    shares = np.where(is_seen, hits / np.maximum(rows, 1e-9), overall)
    rates = np.clip((portions * shares).sum(axis=1), 0, 1)

    # Jeffreys's interval, extended to 0 or 1 where at most one case was seen: it is too narrow there.
    misses = rows - hits
    lows = np.where(hits.round(6) > 1, betaincinv(hits + 0.5, misses + 0.5, _LOW), 0)
    highs = np.where(misses.round(6) > 1, betaincinv(hits + 0.5, misses + 0.5, _HIGH), 1)
    unchecked = 1 - checked / np.maximum(sentences, 1)

    def margin(of_shares: np.ndarray, of_clusters: np.ndarray) -> np.ndarray:
        # Independent margins add as squares (Zou and Donner's MOVER). Unchecked strata count in full.
        squares = ((portions * of_shares) ** 2 * unchecked * is_seen).sum(axis=1) + of_clusters**2
        return np.sqrt(squares) + (portions * of_shares * ~is_seen).sum(axis=1)

    known = verdicts.astype(float)
    known[check.index] = check["label"]
    _, low, high = _exact_interval(rates, effective_sizes(groups, clusters, known))
    below, above = margin(shares - lows, rates - low), margin(highs - shares, high - rates)
    return Interval(rates, np.clip(rates - below, 0, 1), np.clip(rates + above, 0, 1))


def _count(groups: np.ndarray, strata: np.ndarray, check: pd.DataFrame) -> Cells:
    cells, shape = groups.astype(np.int64) * len(STRATA) + strata, (groups.max() + 1, len(STRATA))

    def add_up(of: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(of, values, shape[0] * shape[1]).reshape(shape)

    checked_cells, weights, labels = cells[check.index], check["weight"].to_numpy(), check["label"].to_numpy()
    scale = add_up(checked_cells, weights) / np.maximum(add_up(checked_cells, weights**2), 1e-9)
    rows, hits = scale * add_up(checked_cells, weights), scale * add_up(checked_cells, weights * labels)
    return Cells(add_up(cells), add_up(checked_cells), add_up(checked_cells[labels == 1]), rows, hits)


def ratios(rates: Interval, reference: int) -> Interval:
    """Divide each group's rate by the reference group's. The ends are Donner and Zou's (2012) MOVER-R."""
    base = Interval(*(column[reference] for column in rates))

    def low_end(top: Interval, bottom: Interval) -> np.ndarray:
        product, above = top.value * bottom.value, top.low * (2 * top.value - top.low)
        root = np.sqrt(np.maximum(product**2 - above * bottom.high * (2 * bottom.value - bottom.high), 0))
        return np.where(above > 0, above / (product + root), 0)

    with np.errstate(divide="ignore", invalid="ignore"):
        return _ratios_between(rates.value, reference, low_end(rates, base), 1 / low_end(base, rates))


def _ratios_between(rates: np.ndarray, reference: int, low: np.ndarray, high: np.ndarray) -> Interval:
    with np.errstate(divide="ignore", invalid="ignore"):
        values = rates / rates[reference]
    values[reference] = low[reference] = high[reference] = 1
    return Interval(values, np.fmin(low, values), np.fmax(high, values))


def differs(ratio: Interval) -> np.ndarray:
    """Say which groups differ from the reference. Several comparisons get Bonferroni's correction."""
    stretch = ndtri(_LOW / max(1, len(ratio.value) - 1)) / ndtri(_LOW)
    with np.errstate(divide="ignore", invalid="ignore"):
        clearance = np.log(np.maximum(ratio.low, 1 / ratio.high))
        margin = np.nan_to_num(np.abs(np.log(ratio.value)) - clearance, posinf=1)
    return clearance > (stretch - 1) * margin


def effective_sizes(groups: np.ndarray, clusters: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Compute each group's effective number of independent sentences, after Korn and Graubard (1998).

    Each argument has an entry for each sentence. The size is smaller the more a group's clusters differ, and
    the fewer they are. In a group with only one cluster, its passages are used as clusters.
    """
    by_cluster, cluster_count, effective_count = _clustered_sizes(groups, clusters, values)
    # The spread of a few clusters is itself uncertain, as in Student's t.
    sizes = by_cluster * (ndtri(_HIGH) / stdtrit(np.maximum(effective_count - 1, 1), _HIGH)) ** 2
    if (is_one_cluster := cluster_count == 1).any():
        positions = pd.Series(groups).groupby(groups).cumcount().to_numpy()
        by_passage, _, _ = _clustered_sizes(groups, positions // PASSAGE_LENGTH, values)
        sizes[is_one_cluster] = by_passage[is_one_cluster]
    return sizes


def _clustered_sizes(
    groups: np.ndarray, clusters: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each group's effective size, its number of clusters, and its effective number of clusters."""
    sizes = np.bincount(groups)
    rates = np.bincount(groups, values) / sizes
    span = int(clusters.max()) + 1
    cluster_of, pairs = pd.factorize(groups.astype(np.int64) * span + clusters)
    group = pairs // span
    portions = np.bincount(cluster_of) / sizes[group]
    residuals = np.bincount(cluster_of, values) / sizes[group] - portions * rates[group]
    # A large cluster pulls the rate towards its own, which shrinks its residual.
    squares = np.divide(residuals**2, 1 - portions, out=np.zeros(len(pairs)), where=portions < 1)
    # Values between 0 and 1 are expected labels. They vary less than true labels do, by the factor `visible`.
    label_variance, value_variance = rates * (1 - rates), np.bincount(groups, values**2) / sizes - rates**2
    visible = np.clip(value_variance / np.maximum(label_variance, 1e-12), _MIN_VISIBLE, 1)
    between = np.maximum(np.bincount(group, squares) - value_variance / sizes, 0) / visible**2
    effective = sizes / (1 + sizes * between / np.maximum(label_variance, 1e-12))
    return effective, np.bincount(group), 1 / np.bincount(group, portions**2)


def _exact_interval(rates: np.ndarray, sizes: np.ndarray) -> Interval:
    """Return Clopper and Pearson's interval. The sizes need not be whole."""
    hits, rest = rates * sizes, (1 - rates) * sizes
    low = np.where(hits > 0, betaincinv(hits, rest + 1, _LOW), 0)
    return Interval(rates, low, np.where(rest > 0, betaincinv(hits + 1, rest, _HIGH), 1))
