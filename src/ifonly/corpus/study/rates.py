"""Estimate each group's rate of counterfactual sentences, and describe the method in words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ifonly import __version__
from ifonly.corpus.counting import describe_left_out
from ifonly.corpus.study import intervals
from ifonly.corpus.study.checks import FORMAT, Check, strata_in_format
from ifonly.corpus.study.findings import Findings
from ifonly.corpus.study.groups import find_group, group_labels, list_some
from ifonly.corpus.study.strata import NO_CUE
from ifonly.tables.escapes import terminal_safe

COUNTS = ["sentences", "flagged"]
ESTIMATES = {
    "flagged": ["rate", "low", "high"],
    "corrected": ["corrected_rate", "corrected_low", "corrected_high"],
    "ratio": ["ratio", "ratio_low", "ratio_high"],
}
_FEW_CHECKED = 30
_UNCHECKED_METHOD = (
    "Rates are the shares of sentences that the model flags, with no correction for its errors. Their 95% "
    "intervals allow for clustering by {cluster} (Korn and Graubard, 1998)."
)
_HIERARCHICAL_METHOD = (
    "A group's corrected rate counts its checked counterfactuals, plus an estimated share of its unchecked "
    "sentences in each stratum. These shares have a hierarchical beta-binomial model across groups, with "
    "Jeffreys priors on the strata's means, except that sentences without a cue have a half-Cauchy prior "
    f"whose median is {intervals.NO_CUE_SHARE:.0%} of the counterfactuals found elsewhere. The 95% intervals "
    "impute the unchecked labels from the posterior, and allow for clustering by {cluster} (Korn and "
    "Graubard, 1998)."
)
_ASSUMPTION_FREE_METHOD = (
    "A group's corrected rate is the stratified estimate from its own checked sentences. Its 95% interval "
    "combines the strata's Jeffreys intervals with one for clustering by {cluster} (Korn and Graubard, 1998) "
    "by the method of variance estimates recovery (MOVER)."
)


@dataclass(frozen=True)
class Rates:
    """`groups` has a row for each group, and `whole` one for all sentences. The other fields are text."""

    name: str
    groups: pd.DataFrame
    whole: pd.DataFrame
    against: str | None
    answer: str  # whether a difference shows; empty without `against`
    clustered_by: str  # a column of the findings or of the metadata
    notes: list[str]
    methods: str


def estimate_rates(
    findings: Findings,
    check: Check | None = None,
    against: str | None = None,
    assumes: bool = True,
    by: Sequence[str] | None = None,
) -> Rates:
    """Compute what `ifonly rates` writes. `by` takes some of the findings' keys, and by default all."""
    groups, names = findings.group(by)
    labels = group_labels(names)
    reference = None if against is None else find_group(against, labels)
    notes, is_hierarchical = _plan_correction(findings, groups, check, assumes) if check else ([], False)
    notes = [*filter(None, [findings.repeats_warning]), _describe_clusters(findings, groups), *notes]
    reserved = [name for columns in (COUNTS, *ESTIMATES.values()) for name in columns]
    table = names.rename(columns={name: f"input_{name}" for name in reserved})
    table = table.assign(**_rate_columns(findings, groups, check, is_hierarchical, reference))
    whole = pd.DataFrame(_rate_columns(findings, 0 * groups, check, is_hierarchical, None))
    against = None if reference is None else labels[reference]
    answer = "" if against is None else _compare(table, labels, against)
    methods = _describe_methods(findings, check, is_hierarchical, against)
    return Rates(str(findings.path), table, whole, against, answer, findings.clustered_by, notes, methods)


def _rate_columns(
    findings: Findings, groups: np.ndarray, check: Check | None, is_hierarchical: bool, reference: int | None
) -> dict[str, np.ndarray]:
    clusters, verdicts = findings.clusters, findings.verdicts
    rates = intervals.flagged_rates(groups, clusters, verdicts)
    counts = np.bincount(groups), np.bincount(groups, verdicts).astype(int)
    columns = dict(zip(COUNTS + ESTIMATES["flagged"], [*counts, *rates], strict=True))
    ratios = None
    if check:
        strata, _ = strata_in_format(findings, check.format)
        if is_hierarchical:
            rates, ratios = intervals.corrected_rates(groups, clusters, strata, check.rows, reference or 0)
        else:
            rates = intervals.assumption_free_rates(groups, clusters, strata, verdicts, check.rows)
        columns |= zip(ESTIMATES["corrected"], rates, strict=True)
    if reference is not None:
        columns |= zip(ESTIMATES["ratio"], ratios or intervals.ratios(rates, reference), strict=True)
    return columns


def _describe_clusters(findings: Findings, groups: np.ndarray) -> str:
    column = terminal_safe(findings.clustered_by)
    note = (
        f"Clustered by {column}: the intervals allow for the sentences of one {column} being alike. "
        f"Clusters: {len(np.unique(findings.clusters)):,}. --cluster chooses another column."
    )
    per_group = pd.Series(findings.clusters).groupby(groups).nunique()
    if lone := (per_group == 1).sum():
        note += (
            f" In {lone:,} of {len(per_group):,} groups there is only one {column}. Their intervals describe "
            f"just that {column}, with passages of {intervals.PASSAGE_LENGTH} sentences as the clusters."
        )
    return note


def _plan_correction(
    findings: Findings, groups: np.ndarray, check: Check, assumes: bool
) -> tuple[list[str], bool]:
    """Return notes on the corrected rates, and whether the check allows the hierarchical model."""
    strata, names = strata_in_format(findings, check.format)
    checked = check.rows.assign(stratum=strata[check.rows.index])
    unseen = [names[stratum] for stratum in np.setdiff1d(strata, checked["stratum"])]
    is_hierarchical = assumes and check.format == FORMAT and set(unseen) <= {names[NO_CUE]}
    notes = [f"The corrected rates rest on {len(checked):,} checked rows."]
    if is_hierarchical:
        labels = checked["label"][checked["stratum"] == NO_CUE]
        notes.append(
            f"Assumed: sentences without a cue hold about {intervals.NO_CUE_SHARE:.0%} of the "
            f"counterfactuals, unless the check shows more. It has {labels.sum()} in {len(labels)} such rows"
            f"{', which raises that share' if labels.any() else ''}. --assume-nothing drops this."
        )
    else:
        notes.append("Assumed: nothing about the unchecked sentences.")
    if check.format != FORMAT:
        notes.append("An earlier ifonly drew this sample. A new one would give narrower intervals.")
    if unseen and not is_hierarchical:
        notes.append(
            f"No row is checked in the stratum {', '.join(map(repr, unseen))}. The model's verdicts are used "
            "there, and the intervals allow for all of them being wrong."
        )
    sizes = np.bincount(groups)
    counts = np.bincount(groups[checked.index], minlength=len(sizes))
    if few := (counts < np.minimum(_FEW_CHECKED, sizes)).sum():
        notes.append(
            f"{few:,} of {len(sizes):,} groups have under {_FEW_CHECKED} checked rows, so their corrections "
            "are rough. Check more rows, or make fewer groups."
        )
    return notes, is_hierarchical


def _compare(table: pd.DataFrame, labels: list[str], against: str) -> str:
    ratios = intervals.Interval(*table[ESTIMATES["ratio"]].to_numpy().T)
    stage = "After the check" if "corrected_rate" in table else "By the model's flags alone"
    others = [at for at, label in enumerate(labels) if label != against]
    different = np.flatnonzero(intervals.differs(ratios)).tolist()
    figures = [
        f"{labels[at]} has {format_ratio(*(column[at] for column in ratios))} times that rate"
        for at in different or (others if len(others) <= 2 else [])
    ]
    verdict = f"{'a' if different else 'no'} difference from {against} shows"
    allowing = f", allowing for {len(others):,} comparisons" if len(others) > 1 else ""
    return f"{stage}, {verdict}{allowing}{': ' if figures else ''}{list_some(figures, '; ')}."


def _describe_methods(
    findings: Findings, check: Check | None, is_hierarchical: bool, against: str | None
) -> str:
    used = [(name, pd.to_numeric(threshold, errors="coerce")) for name, threshold in findings.models if name]
    models = [
        f"the model {name}" + (f" at a threshold of {threshold:g}" if threshold > 0 else "")
        for name, threshold in used
    ]
    model = " and ".join(models) or "a model whose name and threshold the findings do not record"
    parts = [
        f"Counterfactual sentences were detected with {model}, and rates were computed with ifonly "
        f"{__version__}. The model flagged {findings.verdicts.sum():,} of {len(findings.ids):,} sentences in "
        f"{findings.document_count:,} documents.",
        *describe_left_out(findings.left_out),
    ]
    if check:
        criteria = (
            "verdict, cue words and probability" if check.format == FORMAT else "verdict and probability"
        )
        parts.append(
            f"A random sample of {len(check.rows):,} sentences, stratified by {criteria}, was checked, and "
            f"{check.rows['label'].sum():,} of them were counterfactual."
        )
    method = (
        _HIERARCHICAL_METHOD if is_hierarchical else _ASSUMPTION_FREE_METHOD if check else _UNCHECKED_METHOD
    )
    parts.append(method.format(cluster=findings.clustered_by))
    if against is not None:
        source = (
            "the same draws" if is_hierarchical else "those of the two rates (MOVER-R; Donner and Zou, 2012)"
        )
        parts.append(f"Ratios are to the rate of {against}, with intervals from {source}.")
    return terminal_safe(" ".join(parts))


def format_ratio(*value_and_ends: float) -> str:
    if set(value_and_ends) == {1}:  # This is the group that the others are compared with.
        return "1"
    figures = ("?" if np.isnan(figure) else f"{figure:.2f}" for figure in value_and_ends)
    return "{} ({} to {})".format(*figures).replace("inf", "infinity")
