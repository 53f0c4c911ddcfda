"""Fit text to a model: cut it into windows, sort examples by length, and pad them. It needs no torch."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any

import numpy as np

from ifonly.text.normalising import normalise

# An example is one input of a model. A list has an entry per token, and is padded; the rest has a fixed size.
Example = dict[str, Any]
Probabilities = Callable[[list[str]], np.ndarray]

_MOST_PIECES_AT_ONCE = 2048


def make_example(ids: list[int], type_ids: list[int], cls_id: int | None, is_causal: bool) -> Example:
    """Make a transformer's input. `cls_index` is the position of the token that summarises the sentence.

    That is the first token, except in two cases. XLNet puts its classification token last, and in a causal
    model only the last token has seen all the others.
    """
    cls_index = len(ids) - 1 if is_causal or ids[-1] == cls_id else 0
    return {"input_ids": ids, "token_type_ids": type_ids, "cls_index": cls_index}


def length(example: Example) -> int:
    return len(example["input_ids"])


def sorted_batches(examples: Sequence[Example], max_tokens: int) -> list[list[int]]:
    """Batch the indices of `examples`, longest first. A batch has at most `max_tokens`, with its padding."""
    batches: list[list[int]] = []
    for index in sorted(range(len(examples)), key=lambda index: -length(examples[index])):
        if batches and (len(batches[-1]) + 1) * length(examples[batches[-1][0]]) <= max_tokens:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def padded_arrays(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """Pad on the right with zeros. `attention_mask` hides them, so no model needs its own pad token."""
    lengths = np.array([length(example) for example in examples])
    width = int(lengths.max())
    batch = {"attention_mask": (np.arange(width) < lengths[:, None]).astype(np.int64)}
    for field, first in examples[0].items():
        values = [example[field] for example in examples]
        if isinstance(first, list):
            blank = [0] * len(first[0]) if isinstance(first[0], list) else 0
            values = [value + [blank] * (width - len(value)) for value in values]
        array = np.array(values)
        batch[field] = array.astype(np.float32) if array.dtype == np.float64 else array
    return batch


def overlap(window_length: int) -> int:
    """Count the tokens that two neighbouring windows share."""
    return window_length // 3


def detect_in_windows(
    sentences: Iterable[str], encode: Callable[[str], Sized], max_length: int, detect: Probabilities
) -> np.ndarray:
    """Give each sentence its highest probability in any window of `max_length` tokens. Most need only one."""

    def count(text: str) -> int:
        return len(encode(normalise(text).text))

    def count_fitting(text: str, tokens: int, from_end: bool = False) -> int:
        """Count the characters that fit, by trial: a cut word can take more tokens than a whole one."""
        sizes = range(1, len(text))
        return bisect_right(sizes, tokens, key=lambda size: count(text[-size:] if from_end else text[:size]))

    def cut(text: str) -> Iterable[slice]:
        start = 0
        while count(text[start:]) > max_length:
            stop = start + max(1, count_fitting(text[start:], max_length))
            yield slice(start, stop)
            start = stop - count_fitting(text[start:stop], overlap(max_length), from_end=True)
        yield slice(start, None)

    return np.array(find_likeliest(list(sentences), cut, detect)[0])


def find_likeliest(
    texts: list[str], cut: Callable[[str], Iterable[slice]], detect: Probabilities
) -> tuple[list[float], list[int]]:
    """Cut each text into pieces. Return its highest probability, and where the piece that has it starts."""
    pieces = [(row, piece) for row, text in enumerate(texts) for piece in cut(text)]
    highest, starts = [0.0] * len(texts), [0] * len(texts)
    for first in range(0, len(pieces), _MOST_PIECES_AT_ONCE):
        batch = pieces[first : first + _MOST_PIECES_AT_ONCE]
        found = detect([texts[row][piece] for row, piece in batch])
        for (row, piece), probability in zip(batch, found.tolist(), strict=True):
            if probability > highest[row]:
                highest[row], starts[row] = probability, piece.start
    return highest, starts
