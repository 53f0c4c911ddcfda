"""Cache the output of an encoder's frozen layers, so that each training sentence goes through them once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from ifonly.inference.examples import Example, length, sorted_batches
from ifonly.models.batching import Batch, collate

Group = tuple[bytes, ...]  # the keys of sentences that are computed together
Run = Callable[[Batch, bool], Any]  # calls the transformer, with or without `output_hidden_states`

# In these, each layer reads only the output of the one below, and only the embeddings precede the first.
_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "distilbert", "modernbert")
_FIELDS = ("input_ids", "token_type_ids")
_MAX_BYTES = 1_600_000_000  # so that a run with a roberta-large adapter stays under 8 GB
_GROUP_TOKENS = 1024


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
    """An entry for each sentence, with all its vectors from the highest frozen layer.

    Before those, it has the first token's vector from each lower layer, which the mix_cls head reads.
    """

    def __init__(self, frozen: list[nn.Module], upper: list[nn.Module], width: int) -> None:
        self._frozen, self._upper, self._free_vectors = frozen, upper, _MAX_BYTES // (4 * width)
        self._groups: dict[frozenset[str], dict[bytes, Group]] = defaultdict(dict)
        self._entries: dict[Group, dict[bytes, torch.Tensor]] = {}

    def plan(self, examples: Iterable[Example]) -> None:
        """Put each new sentence in a group, while there is room. A group is computed on its first use.

        Rounding errors depend on the group, so fixing it beforehand gives a resumed training the same values.
        Examples with different fields share no group, since one head of a joint model may not use the cache.
        """
        new: dict[frozenset[str], dict[bytes, Example]] = defaultdict(dict)
        for example in examples:
            fields = frozenset([*example, "attention_mask"])
            if fields >= set(_FIELDS) and (key := _key(example)) not in self._groups[fields]:
                new[fields][key] = example
        for fields, by_key in new.items():
            keys, unique = list(by_key), list(by_key.values())
            for rows in sorted_batches(unique, _GROUP_TOKENS):
                self._free_vectors -= len(rows) * (length(unique[rows[0]]) + len(self._frozen) - 1)
                if self._free_vectors >= 0:
                    group = tuple(keys[row] for row in rows)
                    self._groups[fields] |= dict.fromkeys(group, group)

    def run_upper_layers(self, run: Run, batch: Batch, every_layer: bool) -> Any:
        """Return `run(batch, every_layer)`, with the cached vectors in place of the frozen layers' work."""
        mask, planned = batch["attention_mask"], self._groups[frozenset(batch)]
        lengths = mask.flatten(1).sum(dim=1)
        # A user's class may have changed the mask, which then no longer marks only the padding on the right.
        if not planned or not torch.equal(mask, torch.arange(int(lengths.max())) < lengths[:, None]):
            return run(batch, every_layer)
        keys = [_key({name: batch[name][row, :end] for name in _FIELDS}) for row, end in enumerate(lengths)]
        for key in keys:
            if key in planned and planned[key] not in self._entries:
                self._entries[planned[key]] = self._compute(run, planned[key])
        unplanned = tuple(key for key in keys if key not in planned)
        others = self._compute(run, unplanned) if unplanned else {}
        entries = [self._entries[planned[key]][key] if key in planned else others[key] for key in keys]
        padded, lower = pad_sequence(entries, batch_first=True), len(self._frozen) - 1
        top = padded[:, lower:].contiguous()
        outputs = [*(padded[:, [layer]].expand_as(top) for layer in range(lower)), top]
        with _skipped(self._frozen, outputs):
            return run(batch, every_layer)

    def _compute(self, run: Run, group: Group) -> dict[bytes, torch.Tensor]:
        rows = [np.frombuffer(key, np.int64).reshape(len(_FIELDS), -1).tolist() for key in group]
        batch = collate([dict(zip(_FIELDS, row, strict=True)) for row in rows], torch.device("cpu"))
        with _skipped(self._upper, [None] * len(self._upper)):
            *lower, top = run(batch, True).hidden_states[1 : len(self._frozen) + 1]
        vectors = torch.cat([*(layer[:, :1] for layer in lower), top], dim=1)
        ends = len(lower) + batch["attention_mask"].sum(dim=1)
        return {key: entry[:end] for key, entry, end in zip(group, vectors, ends, strict=True)}


def _key(example: Example) -> bytes:
    return b"".join(np.asarray(example[name], np.int64).tobytes() for name in _FIELDS)


@contextmanager
def _skipped(layers: list[nn.Module], outputs: Sequence[torch.Tensor | None]) -> Iterator[None]:
    """Make each layer skip its work, and return the matching item of `outputs`, or its input for None."""
    for layer, output in zip(layers, outputs, strict=True):
        layer.forward = lambda hidden, *_, output=output, **__: hidden if output is None else output
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
