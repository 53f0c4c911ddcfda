"""Turn sentences into results. Every prediction on a user's text goes through `read`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ifonly.columns import ABSENT
from ifonly.inference.candidates import finding_offsets, has_letter
from ifonly.inference.engines import find_candidates
from ifonly.inference.graphs import SpanLogits
from ifonly.inference.lengths import Probabilities, find_likeliest
from ifonly.inference.results import Result, Span
from ifonly.text.language import is_foreign
from ifonly.text.normalising import Normalised, normalise

# A very long sentence is judged in pieces of this many characters, so that its counterfactual can be
# placed. Each model then cuts a piece by its own tokens, if it holds more than the model can read at once.
_PIECE, _PIECE_STEP = 500, 300


def read(
    sentences: list[str],
    detect: Callable[..., np.ndarray],
    threshold: float,
    pointers: Callable[[], Any] | None,
) -> list[Result]:
    """Judge each English sentence with `detect(texts, span_logits)`, and mark the counterfactuals' spans.

    `pointers` gives the span model, and is called only if that is needed. With None, there are no spans.
    """
    span_logits: SpanLogits = {}
    normalised = [normalise(sentence) for sentence in sentences]
    english = [row for row, sentence in enumerate(normalised) if not is_foreign(sentence.text)]
    found = judge([normalised[row].text for row in english], partial(detect, span_logits=span_logits))
    results = [Result(sentence, None, None, is_english=False) for sentence in sentences]
    stretches = {}
    for row, probability, piece_start in zip(english, *found, strict=True):
        results[row] = Result(sentences[row], probability >= threshold, float(f"{probability:.4g}"))
        if probability >= threshold:
            stretches[row] = _stretch_to_mark(normalised[row], piece_start)
    if not (stretches and pointers):
        return results
    model, texts = pointers(), [sentences[row][stretch] for row, stretch in stretches.items()]
    for row, text, candidates in zip(
        stretches, texts, find_candidates(model, texts, span_logits), strict=True
    ):
        offsets = finding_offsets(text, candidates, model.no_consequent_threshold, model.clean_up)
        shift = stretches[row].start
        antecedent, consequent = (
            None if start == ABSENT else Span(text[start : end + 1], shift + start, shift + end)
            for start, end in (offsets[:2], offsets[2:])
        )
        results[row] = replace(results[row], antecedent=antecedent, consequent=consequent)
    return results


def judge(sentences: list[str], detect: Probabilities) -> tuple[list[float], list[int]]:
    """Find each normalised sentence's probability, and where the piece that has it starts."""
    return find_likeliest(sentences, _cut_into_pieces, detect)


def _cut_into_pieces(sentence: str) -> list[slice]:
    if not has_letter(sentence):
        return []  # without a letter, its probability stays 0
    starts = range(0, max(1, len(sentence) - _PIECE + _PIECE_STEP), _PIECE_STEP)
    return [slice(start, start + _PIECE) for start in starts]


def _stretch_to_mark(sentence: Normalised, likeliest_start: int) -> slice:
    """Choose what the span model reads: of a very long sentence, only the likeliest piece and its sides."""
    if len(sentence.text) <= 3 * _PIECE:
        return slice(0, None)
    first = max(0, likeliest_start - _PIECE)
    start, end = sentence.as_given((first, min(first + 3 * _PIECE, len(sentence.text)) - 1))
    return slice(start, end + 1)
