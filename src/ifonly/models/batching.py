"""Make batches of examples of similar length, so that little time goes on padding."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from ifonly.inference.lengths import Example as Example
from ifonly.inference.lengths import length, padded_arrays
from ifonly.inference.lengths import sorted_batches as sorted_batches

Batch = dict[str, torch.Tensor]

# Sorting within pools of this many batches leaves little padding, and still mixes the batches.
_BATCHES_PER_POOL = 50


def shuffled_batches(examples: Sequence[Example], size: int, rng: np.random.Generator) -> list[list[Example]]:
    """Deal `examples` into batches. Those with different fields, as a joint model has, never share one."""
    by_fields = defaultdict(list)
    for index in rng.permutation(len(examples)):
        by_fields[frozenset(examples[index])].append(examples[index])
    batches = []
    for shuffled in by_fields.values():
        for start in range(0, len(shuffled), size * _BATCHES_PER_POOL):
            pool = sorted(shuffled[start : start + size * _BATCHES_PER_POOL], key=length)
            batches += [pool[first : first + size] for first in range(0, len(pool), size)]
    return [batches[index] for index in rng.permutation(len(batches))]


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    return {field: torch.from_numpy(array).to(device) for field, array in padded_arrays(examples).items()}
