"""Cache the output of an encoder's frozen layers on a CPU, so that a sentence goes through them only once.

A training keeps that output in memory, for all its epochs. A prediction keeps it in files, which other runs
over the same frozen layers read.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from ifonly import resuming
from ifonly.files import staged_file
from ifonly.inference.examples import Example, length, sorted_batches
from ifonly.models.batching import Batch, collate

Group = tuple[bytes, ...]  # the keys of sentences that are computed together
Run = Callable[[Batch], Any]  # calls the transformer, and returns its output with all hidden states

# In these, each layer reads only the output of the one below, and only the embeddings precede the first.
_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "distilbert", "modernbert")
_FIELDS = ("input_ids", "token_type_ids")
_MAX_VALUES = 500_000_000  # 1 GB in bfloat16, which is 11,000 of the task's sentences in roberta-large
_GROUP_TOKENS = 1024
_SPARE_DISK_BYTES = 5e9  # No file is added to a disk that has less room than this.


def cacheable_layers(transformer: Any, layers: Sequence[nn.Module]) -> list[nn.Module]:
    """Return the lowest layers whose output for a sentence is always the same. The top one never counts."""

    def is_constant(part: nn.Module) -> bool:
        # Transformers' own hooks only collect the hidden states. A user's hook must see every sentence.
        hooks = [
            hook for one in part.modules() for hook in (one._forward_pre_hooks | one._forward_hooks).values()
        ]
        return not (
            any(weights.requires_grad for weights in part.parameters())
            or any(isinstance(module, nn.Dropout) and module.p for module in part.modules())
            or any(not hook.__module__.startswith("transformers.") for hook in hooks)
        )

    is_supported = transformer.config.model_type in _MODEL_TYPES and is_constant(transformer.embeddings)
    return list(takewhile(is_constant, layers[:-1])) if is_supported else []


class FrozenOutputs:
    """The vectors that leave the highest of the `frozen` layers. `identity` describes all that lies below."""

    def __init__(self, frozen: list[nn.Module], upper: list[nn.Module], width: int, identity: str) -> None:
        self.frozen, self.identity = frozen, identity
        self._upper, self._free_tokens = upper, _MAX_VALUES // width
        self._groups: dict[bytes, Group] = {}
        self._vectors: dict[bytes, torch.Tensor] = {}

    def plan(self, examples: Iterable[Example]) -> None:
        """Put each new training sentence in a group, while there is room. A group is computed on first use.

        Rounding errors depend on the group, so fixing it beforehand gives a resumed training the same values.
        """
        by_key = {_key(example): example for example in examples if example.keys() >= set(_FIELDS)}
        keys = [key for key in by_key if key not in self._groups]
        for rows in reversed(sorted_batches([by_key[key] for key in keys], _GROUP_TOKENS)):
            group = tuple(keys[row] for row in rows)
            self._free_tokens -= len(group) * length(by_key[group[0]])
            if self._free_tokens >= 0:
                self._groups |= dict.fromkeys(group, group)

    def run_upper_layers(self, run: Run, batch: Batch) -> Any:
        """Return `run(batch)`, with cached vectors in place of the frozen layers' work if there are any."""
        vectors = self._from_memory(run, batch) if torch.is_grad_enabled() else self._from_file(run, batch)
        if vectors is None:
            return run(batch)
        with _skipped(self.frozen, vectors):
            return run(batch)

    def _from_memory(self, run: Run, batch: Batch) -> torch.Tensor | None:
        mask = batch["attention_mask"]
        lengths = mask.flatten(1).sum(dim=1)
        # A user's class may have changed the mask, which then no longer marks only the padding on the right.
        if not self._groups or not torch.equal(mask, torch.arange(int(lengths.max())) < lengths[:, None]):
            return None
        keys = [_key({name: batch[name][row, :end] for name in _FIELDS}) for row, end in enumerate(lengths)]
        if not all(key in self._groups for key in keys):
            return None
        for key in keys:
            if key not in self._vectors:
                self._compute_group(run, self._groups[key])
        return pad_sequence([self._vectors[key] for key in keys], batch_first=True).float()

    def _compute_group(self, run: Run, group: Group) -> None:
        rows = [np.frombuffer(key, np.int64).reshape(len(_FIELDS), -1).tolist() for key in group]
        batch = collate([dict(zip(_FIELDS, row, strict=True)) for row in rows], torch.device("cpu"))
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        vectors, lengths = self._compute(run, batch).to(dtype), batch["attention_mask"].sum(dim=1)
        self._vectors |= {key: row[:end] for key, row, end in zip(group, vectors, lengths, strict=True)}

    def _from_file(self, run: Run, batch: Batch) -> torch.Tensor | None:
        """A file holds one whole batch, unrounded. So a prediction is the same with or without the file."""
        if (folder := resuming.shared_folder) is None:
            return None
        inputs = [batch[name].tolist() for name in (*_FIELDS, "attention_mask") if name in batch]
        described = (self.identity, torch.is_autocast_enabled("cpu"), torch.get_num_threads(), inputs)
        path = folder / f"{hashlib.sha256(repr(described).encode()).hexdigest()}.safetensors"
        # Any command that ends deletes the folder, so reading and writing may both fail.
        with suppress(OSError, SafetensorError):
            return load_file(path)["vectors"].clone()
        vectors = self._compute(run, batch).contiguous()
        with suppress(OSError, SafetensorError):
            if shutil.disk_usage(folder.parent).free > _SPARE_DISK_BYTES:
                with staged_file(path) as draft:
                    save_file({"vectors": vectors}, draft)
        return vectors

    def _compute(self, run: Run, batch: Batch) -> torch.Tensor:
        with _skipped(self._upper):
            return run(batch).hidden_states[len(self.frozen)]


def _key(example: Example) -> bytes:
    return b"".join(np.asarray(example[name], np.int64).tobytes() for name in _FIELDS)


@contextmanager
def _skipped(layers: list[nn.Module], output: torch.Tensor | None = None) -> Iterator[None]:
    """Make each layer skip its work, and return `output`, or else its own input."""
    for layer in layers:
        layer.forward = lambda hidden, *_, **__: hidden if output is None else output
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
