"""Turn a span into a BIO tag for each token, and tags back into one span."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from ifonly.columns import NO_SPAN, Bounds
from ifonly.inference.alignment import Window
from ifonly.inference.candidates import Distribution

OUTSIDE, BEGIN, INSIDE = range(3)
TAG_NAMES = "OBI"


def tags_of(window: Window, span: Bounds, sentence: str) -> list[int]:
    """Return a tag for every position. A span that began in an earlier window goes on with INSIDE."""
    tags = [OUTSIDE] * len(window.example["input_ids"])
    for token in window.tokens_in(span):
        tags[token] = INSIDE
    first, _ = window.tokens_of(span, sentence)
    if first is not None:
        tags[first] = BEGIN
    return tags


def span_beliefs(
    tokens: Sequence[Bounds], log_probabilities: np.ndarray
) -> tuple[Distribution, Distribution, float]:
    """Return the chance of each start, of each end and of no span, if the tags form at most one span.

    Each token's best tag alone may give an I without a B, or two spans. So every legal sequence, O* B I* O*
    or all O, is weighed by the product of its tags' probabilities.
    """
    if not tokens:
        return {}, {}, 1.0
    # Scores are relative to tagging everything O, which then has the score 0.
    begin, inside = (log_probabilities[:, [BEGIN, INSIDE]] - log_probabilities[:, [OUTSIDE]]).T.astype(float)
    through = np.cumsum(inside)
    opening = begin - through  # the span from i to j scores opening[i] + through[j]
    starts = opening + np.logaddexp.accumulate(through[::-1])[::-1]
    ends = through + np.logaddexp.accumulate(opening)
    any_span = logsumexp(starts)
    return (
        _by_character([start for start, _ in tokens], np.exp(starts - any_span)),
        _by_character([end for _, end in tokens], np.exp(ends - any_span)),
        float(np.exp(-np.logaddexp(0, any_span))),
    )


def longest_span(tokens: Sequence[Bounds], tags: Sequence[int]) -> Bounds:
    """Return the longest of the spans that `tags` mark, or NO_SPAN."""
    spans: list[Bounds] = []
    for (start, end), tag, before in zip(tokens, tags, [OUTSIDE, *tags], strict=False):
        if tag == INSIDE and before != OUTSIDE:
            spans[-1] = (spans[-1][0], end)
        elif tag != OUTSIDE:
            spans.append((start, end))
    return max(spans, key=lambda span: span[1] - span[0], default=NO_SPAN)


def _by_character(characters: Sequence[int], chances: np.ndarray) -> Distribution:
    summed: Distribution = {}
    for character, chance in zip(characters, chances, strict=True):
        summed[character] = summed.get(character, 0.0) + float(chance)
    return summed
