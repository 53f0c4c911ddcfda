"""Split a batch that does not fit in a GPU's memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

from ifonly.errors import IfonlyError
from ifonly.inference.lengths import Example, length, sorted_batches

Outcome = TypeVar("Outcome")


@dataclass
class Passes:
    """This splits batches so that at most `tokens` go through the model at once. The limit only falls."""

    tokens: int

    def fitted(self, examples: Sequence[Example], work: Callable[[list[list[int]]], Outcome]) -> Outcome:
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
