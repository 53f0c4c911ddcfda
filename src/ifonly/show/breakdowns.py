"""Break a model's errors down by group and by kind."""

from collections.abc import Iterable

import pandas as pd

from ifonly.columns import GOLD_LABEL, NO_SPAN, OFFSETS, PRED_LABEL, Bounds, Offsets
from ifonly.task.scores import detection_scores

SPAN_OUTCOMES = (
    "exact",
    "boundary",
    "missed consequent",
    "invented consequent",
    "swapped roles",
    "wrong place",
)


def detection_by_group(
    gold: pd.DataFrame, predicted: pd.DataFrame, groups: pd.Series, name: str
) -> pd.DataFrame:
    """Count the errors, and give F1 in percent, for each value of `groups`."""
    rows = []
    for group, members in gold.groupby(groups, observed=True):
        labels, flags = members[GOLD_LABEL], predicted.loc[members.index, PRED_LABEL]
        counts = {
            "sentences": len(members),
            "positives": labels.sum(),
            "false alarms": (flags > labels).sum(),
            "missed": (flags < labels).sum(),
        }
        f1 = 100 * detection_scores(labels, flags)["f1"] if labels.any() else float("nan")
        rows.append({name: group, **counts, "F1": f1})
    return pd.DataFrame(rows)


def span_outcomes(gold: pd.DataFrame, predicted: pd.DataFrame) -> pd.Series:
    """Return one of SPAN_OUTCOMES for each sentence."""
    pairs = zip(_offsets(gold), _offsets(predicted), strict=True)
    outcomes = [_outcome(truth, guess) for truth, guess in pairs]
    return pd.Series(pd.Categorical(outcomes, SPAN_OUTCOMES), index=gold.index)


def _offsets(rows: pd.DataFrame) -> Iterable[Offsets]:
    return map(tuple, rows[OFFSETS].values.tolist())


def _outcome(gold: Offsets, predicted: Offsets) -> str:
    if gold == predicted:
        return "exact"
    if (gold[2:] == NO_SPAN) != (predicted[2:] == NO_SPAN):
        return "invented consequent" if gold[2:] == NO_SPAN else "missed consequent"
    straight = [_shared(gold[:2], predicted[:2]), _shared(gold[2:], predicted[2:])]
    crossed = [_shared(gold[:2], predicted[2:]), _shared(gold[2:], predicted[:2])]
    if gold[2:] == NO_SPAN:
        return "boundary" if straight[0] else "wrong place"
    if sum(crossed) > sum(straight) and all(crossed):
        return "swapped roles"
    return "boundary" if all(straight) else "wrong place"


def _shared(first: Bounds, second: Bounds) -> int:
    return max(0, min(first[1], second[1]) - max(first[0], second[0]) + 1)
