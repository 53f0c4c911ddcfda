"""Batches of similar length, so that little time goes on padding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

# One input of a model. A list has an entry per token, and is padded; anything else has a fixed size.
Example = dict[str, Any]
Batch = dict[str, torch.Tensor]

# Sorting within pools of this many batches leaves little padding, and still mixes the batches.
_BATCHES_PER_POOL = 50


def length(example: Example) -> int:
    return len(example["input_ids"])


def shuffled_batches(examples: Sequence[Example], size: int, rng: np.random.Generator) -> list[list[Example]]:
    shuffled = [examples[index] for index in rng.permutation(len(examples))]
    batches = []
    for start in range(0, len(shuffled), size * _BATCHES_PER_POOL):
        pool = sorted(shuffled[start : start + size * _BATCHES_PER_POOL], key=length)
        batches += [pool[first : first + size] for first in range(0, len(pool), size)]
    return [batches[index] for index in rng.permutation(len(batches))]


def sorted_batches(examples: Sequence[Example], max_tokens: int) -> list[list[int]]:
    """Indices of `examples`, longest first, in batches of at most `max_tokens` with their padding."""
    batches: list[list[int]] = []
    for index in sorted(range(len(examples)), key=lambda index: -length(examples[index])):
        if batches and (len(batches[-1]) + 1) * length(examples[batches[-1][0]]) <= max_tokens:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    """Pad on the right with zeros. `attention_mask` hides them, so no model needs its own pad token."""
    lengths = torch.tensor([length(example) for example in examples])
    width = int(lengths.max())
    batch = {"attention_mask": (torch.arange(width) < lengths[:, None]).long()}
    for field, first in examples[0].items():
        values = [example[field] for example in examples]
        if isinstance(first, list):
            blank = [0] * len(first[0]) if isinstance(first[0], list) else 0
            values = [value + [blank] * (width - len(value)) for value in values]
        batch[field] = torch.tensor(np.stack(values) if isinstance(first, np.ndarray) else values)
    return {field: tensor.to(device) for field, tensor in batch.items()}
