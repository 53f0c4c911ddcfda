"""Store, average and decode span probabilities. They are by character, so any two models can be mixed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from ifonly.columns import ABSENT, NO_SPAN, OFFSETS, Bounds, Offsets, offsets_fault
from ifonly.errors import IfonlyError

if TYPE_CHECKING:
    import pandas as pd

BOUNDARIES = ["antecedent_starts", "antecedent_ends", "consequent_starts", "consequent_ends"]
NO_CONSEQUENT = "no_consequent"

_MOST_CANDIDATES = 8
_LEAST_PROBABILITY = 1e-3
_DIGITS = 4

Key = TypeVar("Key")
Distribution = dict[int, float]
# For one role, the probabilities of each start, of each end, and of there being no such span.
SpanProbabilities = tuple[Distribution, Distribution, float]


@dataclass(frozen=True)
class Candidates:
    """The likeliest characters for each of the four offsets, and the probability of no consequent.

    The consequent's probabilities assume that there is one. A model that marks implied antecedents also has
    probabilities for a `lone_consequent`. Only findings use those, so a run folder does not store them.
    """

    boundaries: tuple[Distribution, ...]
    no_consequent: float
    lone_consequent: SpanProbabilities | None = None

    @classmethod
    def likeliest(cls, boundaries: Iterable[Mapping[int, float]], no_consequent: float) -> Self:
        """Prune and round candidates as a run folder stores them, so that a reloaded run decodes the same."""
        return cls(tuple(map(_pruned, boundaries)), round(float(no_consequent), _DIGITS))

    @classmethod
    def of_roles(cls, antecedent: SpanProbabilities, consequent: SpanProbabilities) -> Self:
        """Combine two roles that were predicted separately. There is always an antecedent."""
        return cls.likeliest([*antecedent[:2], *consequent[:2]], consequent[2])

    @classmethod
    def certain(cls, offsets: Offsets) -> Self:
        """Make the candidates of a method without probabilities, such as a rule."""
        boundaries = tuple({} if offset == ABSENT else {offset: 1.0} for offset in offsets)
        return cls(boundaries, float(offsets[2] == ABSENT))


def average(members: Sequence[Candidates], weights: Sequence[float] | None = None) -> Candidates:
    """Average several models' candidates. Each consequent is weighted by the probability that it exists."""
    weights = [1.0] * len(members) if weights is None else weights
    boundaries = []
    for boundary in range(len(BOUNDARIES)):
        summed: Distribution = defaultdict(float)
        for member, weight in zip(members, weights, strict=True):
            confidence = 1.0 if boundary < 2 else max(1 - member.no_consequent, _LEAST_PROBABILITY)
            for character, probability in member.boundaries[boundary].items():
                summed[character] += weight * confidence * probability
        boundaries.append(summed)
    weighted = (weight * member.no_consequent for member, weight in zip(members, weights, strict=True))
    averaged = Candidates.likeliest(boundaries, sum(weighted) / sum(weights))
    return replace(averaged, lone_consequent=_average_lone_consequents(members, weights))


def _average_lone_consequents(
    members: Sequence[Candidates], weights: Sequence[float]
) -> SpanProbabilities | None:
    """Average them like other consequents, among the models that mark implied antecedents."""
    voters = [
        (Candidates(({}, {}, *lone[:2]), lone[2]), weight)
        for member, weight in zip(members, weights, strict=True)
        if weight and (lone := member.lone_consequent)
    ]
    if not voters:
        return None
    averaged = average([voter for voter, _ in voters], [weight for _, weight in voters])
    return averaged.boundaries[2], averaged.boundaries[3], averaged.no_consequent


def to_columns(candidates: Sequence[Candidates]) -> "pd.DataFrame":
    """Make a table with a row for each sentence. A boundary is written like "12:0.9731 0:0.0214"."""
    import pandas as pd  # slow to import, and `ifonly predict` does without it

    columns: dict[str, list[str] | list[float]] = {
        name: [
            " ".join(f"{at}:{probability:g}" for at, probability in row.boundaries[index].items())
            for row in candidates
        ]
        for index, name in enumerate(BOUNDARIES)
    }
    columns[NO_CONSEQUENT] = [row.no_consequent for row in candidates]
    return pd.DataFrame(columns)


def from_columns(rows: "pd.DataFrame") -> list[Candidates]:
    return [
        Candidates(tuple(map(_distribution, cells)), float(no_consequent))
        for *cells, no_consequent in rows[[*BOUNDARIES, NO_CONSEQUENT]].itertuples(index=False)
    ]


def _distribution(cell: str) -> Distribution:
    pairs = (entry.split(":") for entry in cell.split())
    return {int(character): float(probability) for character, probability in pairs}


def _pruned(weights: Mapping[int, float]) -> Distribution:
    total = sum(weights.values())
    if total <= 0:
        return {}
    ranked = sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:_MOST_CANDIDATES]
    least = min(_LEAST_PROBABILITY * total, ranked[0][1])
    return {int(at): round(float(weight / total), _DIGITS) for at, weight in ranked if weight >= least}


# The two spans overlap in under 1% of the training rows.
_OVERLAP_PRIOR = 0.005
_MOST_ROWS = 16
# One word more or less hardly changes F1. This bonus for an exact match breaks such near-ties.
_EXACT_MATCH_CREDIT = 0.1


def decode(sentence: str, candidates: Candidates, no_consequent_threshold: float = 0.5) -> Offsets:
    """Turn candidates into the four offsets of one sentence."""
    return choose_row(likeliest_rows(sentence, candidates, no_consequent_threshold))


def likeliest_rows(
    sentence: str, candidates: Candidates, no_consequent_threshold: float = 0.5
) -> dict[Offsets, float]:
    """Return the likeliest pairs of spans, with their probabilities. Overlapping pairs are penalised."""
    antecedents = _spans(candidates.boundaries[:2], shortest=2) or {(0, len(sentence) - 1): 1.0}
    consequents = _spans(candidates.boundaries[2:], shortest=1)
    if candidates.no_consequent > no_consequent_threshold or not consequents:
        consequents = {NO_SPAN: 1.0}
    rows: dict[Offsets, float] = defaultdict(float)
    for consequent, consequent_probability in consequents.items():
        # A model that finds no consequent may still point at a full stop, or at the antecedent itself.
        has_word = any(map(str.isalnum, sentence[consequent[0] : consequent[1] + 1]))
        for antecedent, antecedent_probability in antecedents.items():
            overlap = consequent[0] <= antecedent[1] and antecedent[0] <= consequent[1]
            row = (*antecedent, *(consequent if has_word and consequent != antecedent else NO_SPAN))
            rows[row] += antecedent_probability * consequent_probability * (_OVERLAP_PRIOR if overlap else 1)
    return _likeliest(rows)


def choose_row(probabilities: Mapping[Offsets, float]) -> Offsets:
    """Choose the row with the highest expected F1, given each row's probability of being the right one."""
    rows = np.array(list(probabilities))  # (rows, offsets)
    starts, ends = rows[:, 0::2], rows[:, 1::2]  # (rows, roles)
    stops = np.where(ends == ABSENT, starts, ends + 1)
    shared = (np.minimum(stops[:, None], stops) - np.maximum(starts[:, None], starts)).clip(0).sum(axis=2)
    lengths = shared.diagonal()
    # The task's F1 counts words. Counting characters gives equally good choices, and needs no sentence.
    f1 = 2 * shared / (lengths[:, None] + lengths).clip(1)  # (rows, rows)
    expected = (f1 + _EXACT_MATCH_CREDIT * np.eye(len(rows))) @ list(probabilities.values())
    return list(probabilities)[expected.argmax()]


def span_predictions(
    sentences: Iterable[str],
    candidates: Sequence[Candidates],
    no_consequent_threshold: float = 0.5,
    clean_up: str = "none",
) -> "pd.DataFrame":
    """Make a run's predictions: the four offsets of each sentence, and the candidates behind them."""
    import pandas as pd  # slow to import, and `ifonly predict` does without it

    pairs = zip(sentences, candidates, strict=True)
    offsets = [
        clean_offsets(sentence, decode(sentence, row, no_consequent_threshold), clean_up)
        for sentence, row in pairs
    ]
    return pd.concat([pd.DataFrame(offsets, columns=OFFSETS), to_columns(candidates)], axis=1)


def _spans(boundaries: Sequence[Distribution], shortest: int) -> dict[Bounds, float]:
    starts, ends = boundaries
    spans = {
        (start, end): start_probability * end_probability
        for start, start_probability in starts.items()
        for end, end_probability in ends.items()
        if end - start + 1 >= shortest
    }
    return _likeliest(spans)


def _likeliest(probabilities: Mapping[Key, float]) -> dict[Key, float]:
    return {
        key: probabilities[key]
        for key in sorted(probabilities, key=lambda key: -probabilities[key])[:_MOST_ROWS]
    }


_EDGE_PUNCTUATION = " ,;:.!?-\u2013\u2014"


def whole_words(sentence: str, span: Bounds) -> Bounds:
    """Grow a span that starts or ends inside a word to take in all of that word."""
    start, end = span
    while start > 0 and sentence[start - 1 : start + 1].isalnum():
        start -= 1
    while end < len(sentence) - 1 and sentence[end : end + 2].isalnum():
        end += 1
    return start, end


def without_punctuation(sentence: str, span: Bounds) -> Bounds:
    """Grow a span to whole words, and drop the commas, stops and dashes at either end."""
    start, end = whole_words(sentence, span)
    text = sentence[start : end + 1]
    if not text.strip(_EDGE_PUNCTUATION):
        return span
    return start + len(text) - len(text.lstrip(_EDGE_PUNCTUATION)), start + len(
        text.rstrip(_EDGE_PUNCTUATION)
    ) - 1


CLEAN_UPS: dict[str, Callable[[str, Bounds], Bounds]] = {
    "none": lambda sentence, span: span,
    "words": whole_words,
    "punctuation": without_punctuation,
}


def clean_offsets(sentence: str, offsets: Offsets, clean_up: str) -> Offsets:
    """Apply one of CLEAN_UPS to `offsets`, unless that would make the row invalid."""
    if clean_up not in CLEAN_UPS:
        raise IfonlyError(f"{clean_up!r} is not a clean-up. There are: {', '.join(CLEAN_UPS)}.")
    antecedent, consequent = (
        span if span == NO_SPAN else CLEAN_UPS[clean_up](sentence, span)
        for span in (offsets[:2], offsets[2:])
    )
    cleaned = (*antecedent, *consequent)
    return offsets if offsets_fault(cleaned, len(sentence)) else cleaned


def finding_offsets(
    sentence: str, candidates: Candidates, no_consequent_threshold: float = 0.5, clean_up: str = "none"
) -> Offsets:
    """Decode a finding's spans. Unlike in the task, an antecedent that is probably implied is -1,-1."""
    as_in_task = clean_offsets(sentence, decode(sentence, candidates, no_consequent_threshold), clean_up)
    starts, ends, is_stated = candidates.lone_consequent or ({}, {}, 1.0)
    spans = [(start, end) for start in starts for end in ends if has_letter(sentence[start : end + 1])]
    if is_stated >= 0.5 or not spans:
        return as_in_task
    likeliest = max(spans, key=lambda span: starts[span[0]] * ends[span[1]])
    return (*NO_SPAN, *CLEAN_UPS[clean_up](sentence, likeliest))


def has_letter(text: str) -> bool:
    return any(map(str.isalpha, text))
