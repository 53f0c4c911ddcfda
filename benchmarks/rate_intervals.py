"""Measure how often the 95% intervals of `ifonly rates` and `evaluate` hold the truth, and their width.

Every trial makes a new corpus with known labels, draws a sample as `ifonly sample` does, and fills it in.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from ifonly.corpus.shares import UNCHECKED, rate_columns
from ifonly.corpus.strata import draw, stratify
from ifonly.corpus.weighted import scores_with_intervals, weighted_scores


@dataclass(frozen=True)
class Scenario:
    rate: float
    precision: float = 0.85
    recall: float = 0.85
    documents: int = 100
    sentences: int = 20_000
    spread: float = 0.0  # the standard deviation of the documents' rates, as a multiple of `rate`
    groups: int = 1
    size: int = 200
    filled: float = 1.0  # how far down the sample its reader gets
    hides_misses: bool = False  # a miss scores like any other plain sentence
    is_biased: bool = False  # the false alarms all fall in the first group


CASES = {
    "good model": {},
    "poor model": {"precision": 0.5, "recall": 0.6},
    "good model, misses score low": {"hides_misses": True},
    "poor model, misses score low": {"precision": 0.5, "recall": 0.6, "hides_misses": True},
    "documents differ": {"spread": 0.7},
    "8 documents that differ": {"spread": 0.7, "documents": 8},
    "one document": {"documents": 1, "sentences": 2000},
    "half filled in": {"filled": 0.5},
    "2 groups, false alarms in one": {"groups": 2, "precision": 0.6, "is_biased": True, "spread": 0.3},
    "10 groups": {"groups": 10, "spread": 0.3},
    "100 groups of one document": {"groups": 100},
    "1,000 rows checked": {"size": 1000},
}


def corpus(scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    """Make sentences with their `label`, the model's `verdict` and `score`, and each one's `flag_rate`."""
    rate, count = scenario.rate, scenario.documents
    lengths = rng.uniform(1, 4, count)
    documents = np.repeat(np.arange(count), rng.multinomial(scenario.sentences, lengths / lengths.sum()))
    groups = documents % scenario.groups
    rates = np.full(count, rate)
    if scenario.spread:
        concentration = (1 - rate) / (rate * scenario.spread**2) - 1
        rates = rng.beta(rate * concentration, (1 - rate) * concentration, count)
    labels = rng.random(scenario.sentences) < rates[documents]
    alarms = np.full(len(labels), rate * scenario.recall * (1 / scenario.precision - 1) / (1 - rate))
    if scenario.is_biased:
        alarms = np.where(groups == 0, alarms * scenario.groups, 1e-6)
    logits = rng.normal(ndtri(np.where(labels, scenario.recall, alarms)))
    if scenario.hides_misses:
        misses = labels & (logits < 0)
        logits[misses] = rng.choice(logits[~labels & (logits < 0)], misses.sum())
    columns = {"document": documents, "group": groups, "label": labels, "verdict": logits >= 0}
    flag_rates = rate * scenario.recall + (1 - rate) * alarms
    return pd.DataFrame(columns | {"score": expit(3 * logits), "flag_rate": flag_rates})


def wilson_width(hits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Give the width of Wilson's 95% interval, the usual one for rows drawn at random."""
    z = ndtri(0.975)
    return 2 * z * np.sqrt(hits * (counts - hits) / np.maximum(counts, 1) + z**2 / 4) / (counts + z**2)


def trial(scenario: Scenario, rng: np.random.Generator, with_scores: bool = False) -> dict[str, float]:
    """Say for one corpus which intervals held the truth, averaged over its groups, and how wide they were."""
    rows = corpus(scenario, rng)
    groups, truth, verdicts = (rows[name].to_numpy() for name in ("group", "label", "verdict"))
    strata = stratify(verdicts, rows["score"].to_numpy())
    read = draw(strata, scenario.size, int(rng.integers(2**32)))[: round(scenario.filled * scenario.size)]
    labels = np.full(len(rows), UNCHECKED)
    labels[read] = truth[read]
    found = rate_columns(groups, rows["document"].to_numpy(), strata, labels)
    low, high = found["corrected_low"], found["corrected_high"]
    own_rates, flag_rates = (
        np.bincount(groups, of) / found["sentences"] for of in (truth, rows["flag_rate"])
    )
    at_random = rng.choice(len(rows), len(read), replace=False)
    counts, hits = (np.bincount(groups[at_random], of, scenario.groups) for of in (None, truth[at_random]))
    outcome = {
        "covers the source": np.mean((low <= scenario.rate) & (scenario.rate <= high)),
        "covers the corpus": np.mean((low <= own_rates) & (own_rates <= high)),
        "width": np.mean(high - low),
        "width at random": np.mean(wilson_width(hits, counts)),
        "uncorrected covers flag rate": np.mean((found["low"] <= flag_rates) & (flag_rates <= found["high"])),
    }
    if with_scores:
        weights = np.bincount(strata)[strata[read]] / np.bincount(strata[read])[strata[read]]
        estimates = scores_with_intervals(truth[read], verdicts[read], weights, strata[read])
        for metric, value in weighted_scores(truth, verdicts).items():
            outcome[metric] = estimates[metric].low <= value <= estimates[metric].high
    return outcome


def simulate(scenario: Scenario, trials: int, seed: int = 0, with_scores: bool = False) -> pd.Series:
    rng = np.random.default_rng(seed)
    return pd.DataFrame([trial(scenario, rng, with_scores) for _ in range(trials)]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="for each case")
    parser.add_argument("--rates", type=float, nargs="+", default=[0.01, 0.15], help="the true rates")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scores", action="store_true", help="also test the intervals of `ifonly evaluate`")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    options = parser.parse_args()
    for number, (name, rate) in enumerate((name, rate) for name in options.only for rate in options.rates):
        means = simulate(Scenario(rate, **CASES[name]), options.trials, options.seed, options.scores)
        if number == 0:
            print("| case | true rate |", " | ".join(means.index), "|\n|---|" + "--:|" * (len(means) + 1))
        print(f"| {name} | {rate:.0%} |", " | ".join(f"{mean:.1%}" for mean in means), "|", flush=True)


if __name__ == "__main__":
    main()
