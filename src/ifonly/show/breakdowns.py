"""Break a model's errors down by group and by kind. No sentence is shown, so it can be published."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ifonly.columns import GOLD_LABEL, NO_SPAN, OFFSETS, PRED_LABEL, SENTENCE, Bounds, Offsets
from ifonly.show.plots import BLUE, ORANGE, canvas
from ifonly.task.scores import detection_scores
from ifonly.text.forms import has_cue, sentence_form

SPAN_OUTCOMES = (
    "exact",
    "boundary",
    "missed consequent",
    "invented consequent",
    "swapped roles",
    "wrong place",
)
# A sentence is counted under the first of these cues that it has, so the strongest come first.
_CUES = ("wish", "modal + have", "if", "modal")
_LENGTHS = {"up to 15": 15, "16 to 30": 30, "31 to 45": 45, "more": np.inf}


def detection_errors(gold: pd.DataFrame, predicted: pd.DataFrame) -> Figure:
    """Plot a detector's misses and false alarms by the cue, the form and the length of the sentence."""
    figure, panels = canvas(3, width=10, height=3.2)
    sentences = gold[SENTENCE]
    groupings = {
        "cue": _cues(sentences),
        "form": sentences.map(sentence_form),
        "length in words": _lengths(sentences),
    }
    for axes, (name, groups) in zip(panels, groupings.items(), strict=True):
        rows = detection_by_group(gold, predicted, groups, name)
        labels = [f"{row[name]}\n{row['positives']} of {row['sentences']}" for row in rows.to_dict("records")]
        missed = axes.barh(labels, rows["missed"], color=BLUE)
        alarms = axes.barh(labels, rows["false alarms"], left=rows["missed"], color=ORANGE)
        axes.bar_label(alarms, ["" if np.isnan(f1) else f"F1 {f1:.0f}" for f1 in rows["F1"]], padding=3)
        _style(axes, f"By {name}", "errors", (rows["missed"] + rows["false alarms"]).max())
    title = "Under each group: how many of its sentences are counterfactual"
    figure.legend(
        [missed, alarms], ["missed", "false alarms"], title=title, loc="outside lower center", ncols=2
    )
    return figure


def span_errors(gold: pd.DataFrame, predicted: pd.DataFrame) -> Figure:
    """Plot a span model's errors by their kind, by the offset that is wrong, and by cue and length."""
    figure, panels = canvas(2, width=9, height=4.6, rows=2)
    outcomes = span_outcomes(gold, predicted)
    is_wrong, is_misplaced = outcomes != "exact", gold[OFFSETS] != predicted[OFFSETS]
    shares = {
        "By kind": outcomes.value_counts(normalize=True, sort=False).drop("exact"),
        "By boundary": is_misplaced.mean().rename(lambda name: name.replace("_", " ").removesuffix("id")),
    }
    for title, find_groups in {"By cue": _cues, "By length in words": _lengths}.items():
        grouped = is_wrong.groupby(find_groups(gold[SENTENCE]), observed=True)
        shares[title] = pd.Series({f"{name} ({len(rows)})": rows.mean() for name, rows in grouped})
    for axes, (title, values) in zip(panels.flat, shares.items(), strict=True):
        axes.bar_label(axes.barh(list(values.index), 100 * values, color=BLUE), fmt="%.0f", padding=3)
        _style(axes, title, "% of sentences wrong", 100 * values.max())
    return figure


def detection_by_group(
    gold: pd.DataFrame, predicted: pd.DataFrame, groups: pd.Series, name: str
) -> pd.DataFrame:
    """Count the errors, and give F1 in percent, for each value of `groups`."""
    rows = []
    for group, members in gold.groupby(groups, observed=True):
        labels, predictions = members[GOLD_LABEL], predicted.loc[members.index, PRED_LABEL]
        counts = {
            "sentences": len(members),
            "positives": labels.sum(),
            "false alarms": (predictions > labels).sum(),
            "missed": (predictions < labels).sum(),
        }
        f1 = 100 * detection_scores(labels, predictions)["f1"] if labels.any() else float("nan")
        rows.append({name: group, **counts, "F1": f1})
    return pd.DataFrame(rows)


def span_outcomes(gold: pd.DataFrame, predicted: pd.DataFrame) -> pd.Series:
    """Return one of SPAN_OUTCOMES for each sentence."""
    pairs = zip(gold[OFFSETS].values.tolist(), predicted[OFFSETS].values.tolist(), strict=True)
    outcomes = [_outcome(tuple(true), tuple(pred)) for true, pred in pairs]
    return pd.Series(pd.Categorical(outcomes, SPAN_OUTCOMES), index=gold.index)


def _outcome(gold: Offsets, predicted: Offsets) -> str:
    if gold == predicted:
        return "exact"
    if (gold[2:] == NO_SPAN) != (predicted[2:] == NO_SPAN):
        return "invented consequent" if gold[2:] == NO_SPAN else "missed consequent"
    same_role = [_overlap(gold[:2], predicted[:2]), _overlap(gold[2:], predicted[2:])]
    other_role = [_overlap(gold[:2], predicted[2:]), _overlap(gold[2:], predicted[:2])]
    if gold[2:] == NO_SPAN:
        return "boundary" if same_role[0] else "wrong place"
    if sum(other_role) > sum(same_role) and all(other_role):
        return "swapped roles"
    return "boundary" if all(same_role) else "wrong place"


def _overlap(first: Bounds, second: Bounds) -> int:
    return max(0, min(first[1], second[1]) - max(first[0], second[0]) + 1)


def _cues(sentences: pd.Series) -> pd.Series:
    cues = sentences.map(lambda sentence: next((cue for cue in _CUES if has_cue(sentence, cue)), "none"))
    return cues.astype(pd.CategoricalDtype([*_CUES, "none"]))


def _lengths(sentences: pd.Series) -> pd.Series:
    return pd.cut(sentences.str.split().str.len(), [-1, *_LENGTHS.values()], labels=list(_LENGTHS))


def _style(axes: Any, title: str, xlabel: str, longest: float) -> None:
    axes.set(title=title, xlabel=xlabel, xlim=(0, 1.3 * max(longest, 1)))
    axes.locator_params(axis="x", integer=True, nbins=5)
    axes.invert_yaxis()
    axes.grid(visible=False)
