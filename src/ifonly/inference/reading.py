"""Turn sentences into results. Every prediction on a user's text goes through `read`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ifonly.columns import ABSENT
from ifonly.inference.candidates import cleaned, decode
from ifonly.inference.results import Result, Span
from ifonly.text.language import is_foreign
from ifonly.text.normalising import Normalised, normalise

Probabilities = Callable[[list[str]], np.ndarray]

# A detector reads about this many characters, so a longer sentence is read in pieces that overlap.
_PIECE, _PIECE_STEP = 500, 300
_MOST_PIECES_AT_ONCE = 2048


def read(
    sentences: list[str], detect: Probabilities, threshold: float, pointers: Callable[[], Any] | None
) -> list[Result]:
    """Judge each sentence, and mark the spans of the counterfactual ones.

    `pointers` gives the span model, and is called only if that is needed. With None, there are no spans.
    """
    normalised = [normalise(sentence) for sentence in sentences]
    foreign = [is_foreign(sentence.text) for sentence in normalised]
    texts = ["" if skip else sentence.text for sentence, skip in zip(normalised, foreign, strict=True)]
    probabilities, starts = likeliest_pieces(texts, detect)
    results = [
        Result(sentence, None, None, is_english=False)
        if skip
        else Result(sentence, probability >= threshold, float(f"{probability:.4g}"))
        for sentence, probability, skip in zip(sentences, probabilities, foreign, strict=True)
    ]
    flagged = [row for row, result in enumerate(results) if result.is_counterfactual]
    if not (flagged and pointers):
        return results
    model = pointers()
    stretches = [_stretch_to_mark(normalised[row], starts[row]) for row in flagged]
    texts = [sentences[row][stretch] for row, stretch in zip(flagged, stretches, strict=True)]
    for row, stretch, text, candidates in zip(
        flagged, stretches, texts, model.candidates(texts), strict=True
    ):
        offsets = cleaned(text, decode(text, candidates, model.no_consequent_threshold), model.clean_up)
        antecedent, consequent = (
            None
            if start == ABSENT
            else Span(text[start : end + 1], stretch.start + start, stretch.start + end)
            for start, end in (offsets[:2], offsets[2:])
        )
        results[row] = replace(results[row], antecedent=antecedent, consequent=consequent)
    return results


def likeliest_pieces(sentences: list[str], detect: Probabilities) -> tuple[list[float], list[int]]:
    """Find each sentence's highest probability, and where the piece that has it starts."""
    pieces = [
        (row, start)
        for row, sentence in enumerate(sentences)
        if any(map(str.isalpha, sentence))  # without a letter, its probability stays 0
        for start in range(0, max(1, len(sentence) - _PIECE + _PIECE_STEP), _PIECE_STEP)
    ]
    highest, starts = [0.0] * len(sentences), [0] * len(sentences)
    for first in range(0, len(pieces), _MOST_PIECES_AT_ONCE):
        batch = pieces[first : first + _MOST_PIECES_AT_ONCE]
        found = detect([sentences[row][start : start + _PIECE] for row, start in batch])
        for (row, start), probability in zip(batch, found.tolist(), strict=True):
            if probability > highest[row]:
                highest[row], starts[row] = probability, start
    return highest, starts


def _stretch_to_mark(sentence: Normalised, likeliest_start: int) -> slice:
    """Choose what the span model reads: of a very long sentence, only the likeliest piece and its sides."""
    if len(sentence.text) <= 3 * _PIECE:
        return slice(0, None)
    first = max(0, likeliest_start - _PIECE)
    start, end = sentence.as_given((first, min(first + 3 * _PIECE, len(sentence.text)) - 1))
    return slice(start, end + 1)
