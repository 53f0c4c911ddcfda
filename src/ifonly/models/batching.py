"""Batch examples of similar length to reduce padding, and split batches that do not fit into memory."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ifonly.errors import IfonlyError
from ifonly.inference.examples import Example, length, padded_arrays, sorted_batches

Batch = dict[str, torch.Tensor]

# Sorting within buckets of this many batches leaves little padding, and keeps the batches random.
_BATCHES_PER_BUCKET = 50


def shuffled_batches(examples: Sequence[Example], size: int, rng: np.random.Generator) -> list[list[Example]]:
    """Make shuffled batches. Examples with different fields, as in a joint model, never share one."""
    by_fields = defaultdict(list)
    for index in rng.permutation(len(examples)):
        by_fields[frozenset(examples[index])].append(examples[index])
    batches = []
    for shuffled in by_fields.values():
        for start in range(0, len(shuffled), size * _BATCHES_PER_BUCKET):
            bucket = sorted(shuffled[start : start + size * _BATCHES_PER_BUCKET], key=length)
            batches += [bucket[first : first + size] for first in range(0, len(bucket), size)]
    return [batches[index] for index in rng.permutation(len(batches))]


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    return {field: torch.from_numpy(array).to(device) for field, array in padded_arrays(examples).items()}


@dataclass
class MemoryLimit:
    """The most `tokens` that go through the model at once. It falls whenever the GPU runs out of memory."""

    tokens: int

    def run_in_parts(self, examples: Sequence[Example], work: Callable[[list[list[int]]], Any]) -> Any:
        """Call `work` with the indices of `examples` in parts. If memory runs out, use smaller parts."""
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
                    "a smaller backbone or more frozen_layers. IFONLY_DEVICE=cpu uses the CPU."
                )
            self.tokens = max(len(part) * length(examples[part[0]]) for part in parts if len(part) > 1) // 2
            torch.cuda.empty_cache()
