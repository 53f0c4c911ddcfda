"""Turn candidate boundaries into one legal row of offsets."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ifonly.columns import NO_SPAN, OFFSETS, Bounds, Offsets
from ifonly.inference.candidates import Candidates, Distribution, to_columns
from ifonly.inference.cleanup import cleaned

if TYPE_CHECKING:
    import pandas as pd

# The two spans overlap in under 1% of the training rows.
_OVERLAP_PRIOR = 0.005


def decode(sentence: str, candidates: Candidates, no_consequent_threshold: float = 0.5) -> Offsets:
    """Choose the likeliest pair of spans. They are chosen together, so they seldom claim the same words."""
    antecedents = _spans(candidates.boundaries[:2], shortest=2) or {(0, len(sentence) - 1): 1.0}
    consequents = _spans(candidates.boundaries[2:], shortest=1)
    if candidates.no_consequent > no_consequent_threshold or not consequents:
        consequents = {NO_SPAN: 1.0}

    def likelihood(pair: tuple[Bounds, Bounds]) -> float:
        antecedent, consequent = pair
        overlap = max(antecedent[0], consequent[0]) <= min(antecedent[1], consequent[1])
        return antecedents[antecedent] * consequents[consequent] * (_OVERLAP_PRIOR if overlap else 1)

    antecedent, consequent = max(((a, c) for a in antecedents for c in consequents), key=likelihood)
    # A model that finds no consequent may still point at a full stop, or at the antecedent itself.
    has_word = any(character.isalnum() for character in sentence[consequent[0] : consequent[1] + 1])
    return (*antecedent, *(consequent if has_word and consequent != antecedent else NO_SPAN))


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
        cleaned(sentence, decode(sentence, beliefs, no_consequent_threshold), clean_up)
        for sentence, beliefs in pairs
    ]
    return pd.concat([pd.DataFrame(offsets, columns=OFFSETS), to_columns(candidates)], axis=1)


def _spans(boundaries: Sequence[Distribution], shortest: int) -> dict[Bounds, float]:
    starts, ends = boundaries
    return {
        (start, end): start_probability * end_probability
        for start, start_probability in starts.items()
        for end, end_probability in ends.items()
        if end - start + 1 >= shortest
    }
