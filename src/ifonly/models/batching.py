"""Make batches of examples of similar length, so that little goes on padding, and fit them into memory."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ifonly.errors import IfonlyError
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


@dataclass
class MemoryLimit:
    """The most `tokens` that go through the model at once. It falls whenever the GPU runs out of memory."""

    tokens: int

    def run_in_parts(self, examples: Sequence[Example], work: Callable[[list[list[int]]], Any]) -> Any:
        """Give `work` the indices of `examples` in parts, and smaller parts until it has the memory."""
        while True:
            parts = sorted_batches(examples, self.tokens)
            try:
                return work(parts)
            except RuntimeError as error:
                # Apple's MPS has no error class for running out of memory.
                if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                    raise
            # Outside the `except` block, the error no longer holds on to the failed attempt's tensors.
            if len(parts) == len(examples):
                raise IfonlyError(
                    "The GPU has too little memory for even one sentence. Close what else uses it, or choose "
                    "a smaller backbone or more frozen_layers. IFONLY_DEVICE=cpu does without it."
                )
            self.tokens = max(len(part) * length(examples[part[0]]) for part in parts if len(part) > 1) // 2
            torch.cuda.empty_cache()
