"""What a detector returns for a text, and how it scores a text that is too long to read at once."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sized
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ifonly.inference.examples import overlap
from ifonly.text.normalising import normalise

_MOST_PIECES_AT_ONCE = 2048


class SpanLogits(NamedTuple):
    """The pointers' `logits` that a joint model's `graph` computed for these `tokens`."""

    graph: Path
    tokens: tuple[int, ...]
    logits: np.ndarray


class Detection(NamedTuple):
    """A text's probability. Each joint model adds its span logits, so that spans need no second pass."""

    probability: float
    span_logits: tuple[SpanLogits, ...] = ()


Detect = Callable[[list[str]], list[Detection]]


def probabilities_of(detections: Iterable[Detection]) -> np.ndarray:
    return np.array([detection.probability for detection in detections])


def detect_in_pieces(
    texts: list[str], cut: Callable[[str], Iterable[slice]], detect: Detect
) -> tuple[list[Detection], list[int]]:
    """Cut each text into pieces. Return the detection of its likeliest piece, and where that piece starts."""
    pieces = [(row, piece) for row, text in enumerate(texts) for piece in cut(text)]
    likeliest, starts = [Detection(0.0)] * len(texts), [0] * len(texts)
    for first in range(0, len(pieces), _MOST_PIECES_AT_ONCE):
        batch = pieces[first : first + _MOST_PIECES_AT_ONCE]
        found = detect([texts[row][piece] for row, piece in batch])
        for (row, piece), detection in zip(batch, found, strict=True):
            if detection.probability > likeliest[row].probability:
                likeliest[row], starts[row] = detection, piece.start
    return likeliest, starts


def detect_in_windows(
    sentences: Iterable[str], encode: Callable[[str], Sized], max_length: int, detect: Detect
) -> list[Detection]:
    """Give each sentence its highest probability in any window of `max_length` tokens. Most need only one."""

    def count_tokens(text: str) -> int:
        return len(encode(normalise(text).text))

    def fitting_characters(text: str, tokens: int, from_end: bool = False) -> int:
        """Find by bisection how many fit, because a cut word can take more tokens than a whole one."""
        sizes = range(1, len(text))
        return bisect_right(sizes, tokens, key=lambda n: count_tokens(text[-n:] if from_end else text[:n]))

    def cut(text: str) -> Iterable[slice]:
        start = 0
        while count_tokens(text[start:]) > max_length:
            stop = start + max(1, fitting_characters(text[start:], max_length))
            yield slice(start, stop)
            start = stop - fitting_characters(text[start:stop], overlap(max_length), from_end=True)
        yield slice(start, None)

    return detect_in_pieces(list(sentences), cut, detect)[0]
