"""Measure the coverage and the width of the 95% intervals of `ifonly rates` and `evaluate`.

Every trial makes a new corpus with known labels, draws a sample as `ifonly sample` does, and fills it in.
The sentences are simulated, or with --prose they are drawn from real findings that have labels.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ifonly.corpus.study.intervals import (
    assumption_free_rates,
    corrected_rates,
    differs,
    flagged_rates,
    ratios,
)
from ifonly.corpus.study.scores import scores_with_intervals, weighted_scores
from ifonly.corpus.study.strata import NO_CUE, STRATA, cue_strength, drawing_order, stratify

# The product makes 20 times as many draws for an interval, which only makes its ends less noisy.
DRAWS = 1000
POOL = 200_000
# Of the sentences that are not counterfactual, in speech, these shares have no cue, a weak and a strong one.
NEGATIVE_CUES = (0.84, 0.15, 0.01)


@dataclass(frozen=True)
class Model:
    """A model, and the text that it reads."""

    precision: float = 0.85
    recall: float = 0.85
    hidden: float = 0.3  # the share of its misses that score like any negative with their cue
    weak: float = 0.24  # the share of counterfactuals that have only a weak cue
    no_cue: float = 0.01  # and of those that have none, which the model always misses


@dataclass(frozen=True)
class Scenario:
    rate: float = 0.004
    model: Model = Model()
    first_model: Model | None = None  # how the model does in the first group, if not as in the others
    gap: float = 1.0  # the first group's rate, as a multiple of `rate`
    sentences: int = 20_000
    documents: int = 120
    spread: float = 0.0  # the standard deviation of the documents' rates, as a multiple of their group's
    groups: int = 3
    size: int = 400
    drawn_by: str = "group"  # or "nothing", or "other groups", of which one is small
    prose: tuple[Path, Path] | None = None  # findings and labels that take the place of `model`
    assumes: bool = True
    with_scores: bool = False

    @property
    def true_rates(self) -> np.ndarray:
        return self.rate * np.array([self.gap] + [1] * (self.groups - 1))


LOW_RECALL = Model(recall=0.6)
HIDDEN_MISSES = Scenario(model=Model(recall=0.95), first_model=Model(recall=0.5, hidden=1, weak=0.5))
CASES = {
    "good model": Scenario(),
    "60% recall": Scenario(model=LOW_RECALL),
    "60% recall, 50% precision": Scenario(model=Model(0.5, 0.6)),
    "60% recall, all misses score low": Scenario(model=Model(recall=0.6, hidden=1)),
    "false alarms in one group": Scenario(model=Model(precision=0.99), first_model=Model(precision=0.45)),
    "misses in one group": Scenario(model=Model(recall=0.95), first_model=Model(recall=0.5)),
    "misses in one group, all scoring low": HIDDEN_MISSES,
    "the same, with 2 groups": replace(HIDDEN_MISSES, groups=2),
    "5% have no cue": Scenario(model=Model(no_cue=0.05)),
    "the first group at twice the rate": Scenario(model=LOW_RECALL, gap=2),
    "documents differ": Scenario(spread=0.7),
    "documents differ, 60% recall, 50% precision": Scenario(model=Model(0.5, 0.6), spread=0.7),
    "8 documents in a group, which differ": Scenario(spread=0.7, documents=24),
    "one document in a group": Scenario(documents=3, sentences=6000),
    "one group": Scenario(model=LOW_RECALL, groups=1),
    "10 groups": Scenario(groups=10, spread=0.3),
    "drawn without `--by`": Scenario(model=LOW_RECALL, drawn_by="nothing"),
    "drawn by other groups": Scenario(model=LOW_RECALL, drawn_by="other groups"),
    "100 rows checked": Scenario(size=100),
    "2,000 rows checked": Scenario(size=2000),
    "100,000 sentences": Scenario(sentences=100_000),
}


def simulated_pool(model: Model, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Make sentences to draw from: for each label, rows of a verdict, a probability and a cue."""
    cues = rng.choice(3, POOL, p=(model.no_cue, model.weak, 1 - model.no_cue - model.weak))
    verdicts = (cues != NO_CUE) & (rng.random(POOL) < model.recall / (1 - model.no_cue))
    is_hidden = (cues == NO_CUE) | (rng.random(POOL) < model.hidden)
    scores = rng.normal(np.where(verdicts, 13, np.where(is_hidden, cues, 5)))
    positives = np.column_stack([verdicts, expit(scores - 9), cues])

    cues = rng.choice(3, POOL, p=NEGATIVE_CUES)
    alarms = round(POOL * rate * model.recall * (1 / model.precision - 1) / (1 - rate))
    scores = rng.normal(cues)
    verdicts = np.isin(np.arange(POOL), np.argsort(-scores - 9 * (cues != NO_CUE))[:alarms])
    scores[verdicts] = rng.normal(12, size=alarms)
    return np.array([np.column_stack([verdicts, expit(scores - 9), cues]), positives])


def prose_pool(found: Path, labels: Path, rng: np.random.Generator) -> np.ndarray:
    """Make the same from findings, and a table of some of their sentences with a `label` of 0 or 1.

    A labelled sentence stands for the unlabelled ones of its stratum. Where none is, all count as negative.
    """
    rows = pd.read_csv(found, usecols=["sentence", "is_counterfactual", "probability"]).dropna()
    rows["cue"], rows["verdict"] = rows["sentence"].map(cue_strength), rows["is_counterfactual"].astype(int)
    strata = stratify(rows["verdict"].to_numpy(bool), rows["probability"].to_numpy(), rows["cue"].to_numpy())
    known = pd.read_csv(labels, dtype=str).query("label in ['0', '1']")
    label_of = dict(zip(map(_words, known["sentence"]), known["label"].astype(float), strict=True))
    label = rows["sentence"].map(_words).map(label_of)
    rates = label.fillna(label.groupby(strata).transform("mean")).fillna(0).to_numpy()
    kinds = rows[["verdict", "probability", "cue"]].to_numpy(float)
    return np.array([rng.choice(kinds, POOL, p=p / p.sum()) for p in (1 - rates, rates)])


def _words(sentence: str) -> str:
    return " ".join(sentence.split())


def make_corpus(scenario: Scenario, pools: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Give each sentence its document, label, verdict, probability and cue. Each group has its pool."""
    lengths = rng.uniform(1, 4, scenario.documents)
    documents = np.repeat(range(len(lengths)), rng.multinomial(scenario.sentences, lengths / lengths.sum()))
    rates = np.resize(scenario.true_rates, scenario.documents)
    if scenario.spread:
        concentration = (1 - rates) / (rates * scenario.spread**2) - 1
        rates = rng.beta(rates * concentration, (1 - rates) * concentration)
    labels = (rng.random(len(documents)) < rates[documents]).astype(int)
    picks = rng.integers(POOL, size=len(documents))
    verdicts, probabilities, cues = pools[documents % scenario.groups, labels, picks].T
    return [documents, labels, verdicts.astype(bool), probabilities, cues.astype(int)]


def trial(
    scenario: Scenario, pools: np.ndarray, flag_rates: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Say for one corpus which intervals covered the true value. Ratios are to the last group."""
    documents, labels, verdicts, probabilities, cues = make_corpus(scenario, pools, rng)
    groups, strata = documents % scenario.groups, stratify(verdicts, probabilities, cues)
    is_early = documents < scenario.documents / 10
    drawn_by = {"group": groups, "nothing": 0 * groups, "other groups": 1 * is_early}[scenario.drawn_by]
    checked = drawing_order(drawn_by, strata, int(rng.integers(2**32)))[: scenario.size]
    cells = drawn_by * len(STRATA) + strata
    weights = np.bincount(cells)[cells[checked]] / np.bincount(cells[checked])[cells[checked]]
    check = pd.DataFrame({"label": labels[checked], "weight": weights}, checked)
    if scenario.assumes:
        found, ratio = corrected_rates(groups, documents, strata, check, scenario.groups - 1, DRAWS)
    else:
        found = assumption_free_rates(groups, documents, strata, verdicts, check)
        ratio = ratios(found, scenario.groups - 1)

    truth = scenario.true_rates
    outcome = {
        "rate covered": covers(found, truth),
        "ratio covered": covers(ratio, truth / truth[-1])[:-1],
        "difference shows": [differs(ratio).any()],
        "flag rate covered": covers(flagged_rates(groups, documents, verdicts), flag_rates),
        "estimate": found.value / truth,
        "lower end": found.low / truth,
        "upper end": found.high / truth,
    }
    if scenario.with_scores:
        names = np.array(STRATA)[strata[checked]]
        estimates = scores_with_intervals(
            labels[checked], verdicts[checked], weights, names, scenario.assumes
        )
        for metric, value in weighted_scores(labels, verdicts).items():
            outcome[f"{metric} covered"] = [covers(estimates[metric], value)]
    return outcome


def covers(interval: Any, truth: Any) -> np.ndarray:
    return (interval.low <= truth) & (truth <= interval.high)


def simulate(scenario: Scenario, trials: int, seed: int = 0) -> dict[str, float]:
    """Return shares of all trials and groups. The estimate and its ends are medians, over the true rate."""
    rng = np.random.default_rng(seed)
    if scenario.prose:
        first = other = prose_pool(*scenario.prose, rng)
    else:
        models = scenario.first_model or scenario.model, scenario.model
        first, other = (simulated_pool(model, scenario.rate, rng) for model in models)
    pools = np.array([first] + [other] * (scenario.groups - 1))
    alarms, recalls = pools[..., 0].mean(axis=-1).T
    flag_rates = (1 - scenario.true_rates) * alarms + scenario.true_rates * recalls
    outcomes = [trial(scenario, pools, flag_rates, rng) for _ in range(trials)]
    joined = {name: pd.Series(np.concatenate([one[name] for one in outcomes])) for name in outcomes[0]}
    return {
        name: values.mean() if values.dtype == bool else values.median() for name, values in joined.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500, help="for each row")
    parser.add_argument("--rates", type=float, nargs="+", default=[0.004, 0.15], help="the true rates")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    for name in ("size", "sentences", "groups"):
        parser.add_argument(f"--{name}", type=int, help="in place of each case's own")
    parser.add_argument("--prose", type=Path, nargs=2, metavar=("FOUND", "LABELS"), help="real sentences")
    parser.add_argument("--assume-nothing", dest="assumes", action="store_false")
    parser.add_argument("--scores", dest="with_scores", action="store_true", help="test `evaluate` too")
    options = parser.parse_args()
    changes = {
        name: value for name, value in vars(options).items() if hasattr(Scenario, name) and value is not None
    }
    for number, (name, rate) in enumerate((name, rate) for name in options.only for rate in options.rates):
        figures = simulate(replace(CASES[name], rate=rate, **changes), options.trials, options.seed)
        if number == 0:
            print("| case | true rate |", " | ".join(figures), "|\n|---|" + "--:|" * (len(figures) + 1))
        cells = [
            f"{value:.1%}" if key.endswith(("covered", "shows")) else f"{value:.2f}"
            for key, value in figures.items()
        ]
        print(f"| {name} | {rate:.1%} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
