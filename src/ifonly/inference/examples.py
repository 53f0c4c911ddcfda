"""Make a model's inputs, sort them by length, and pad them into batches. This needs no torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# One input of a model. A field that is a list has an entry per token, and is padded. Others are not.
Example = dict[str, Any]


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
    """Return the number of tokens that two neighbouring windows share."""
    return window_length // 3
