"""Wrap any Hugging Face encoder and its tokenizer as a plain torch module."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from ifonly.errors import IfonlyError
from ifonly.inference.backbones import Backbone, local_folder
from ifonly.models import lora
from ifonly.models.batching import Batch, Example
from ifonly.models.pretrained import load_pretrained, quietly


class Encoder(nn.Module):
    """An encoder turns tokens into one vector each. `backbone` is a Hugging Face hub name, or a folder.

    With a `lora_rank`, the layers above the frozen ones learn through an adapter of that rank.
    """

    def __init__(
        self, backbone: str | Path, frozen_layers: int = 0, dropout: float | None = None, lora_rank: int = 0
    ) -> None:
        super().__init__()
        self._backbone = str(backbone)
        self.tokenizer, self.transformer = load_pretrained(
            str(local_folder(self._backbone) or backbone), dropout
        )
        self.width: int = self.transformer.config.hidden_size
        self.depth: int = self.transformer.config.num_hidden_layers
        self._takes_types = "token_type_ids" in inspect.signature(self.transformer.forward).parameters
        if frozen_layers:
            self.freeze(frozen_layers)
        if lora_rank:
            self.add_adapter(lora_rank)

    @classmethod
    def from_adapter(cls, backbone: Backbone, folder: Path) -> Self:
        """Load the adapter in `folder` over its backbone, ready to train further, without dropout."""
        backbone.fetch()  # it checks that the files are those that the adapter was trained on
        encoder = cls(backbone.name, dropout=0.0)
        encoder.transformer = lora.with_saved_adapter(encoder.transformer, folder)
        return encoder

    @property
    def has_adapter(self) -> bool:
        return hasattr(self.transformer, "peft_config")

    def add_adapter(self, rank: int) -> None:
        """Add an adapter to the layers that are not frozen. From now on, only the adapter learns."""
        if rank < 1:
            raise IfonlyError(f"lora_rank is {rank}, but must be 0 or more.")
        self.transformer = lora.with_new_adapter(self.transformer, rank)

    def save_adapter(self, folder: Path) -> Backbone:
        """Write the adapter alone, and return what it takes to find its backbone again."""
        backbone = Backbone.as_loaded(self._backbone)
        lora.save_adapter(self.transformer, backbone.name, folder)
        return backbone

    def tokenize(self, texts: Sequence[str], max_length: int, **options: Any) -> Any:
        """Encode `texts`, cut at `max_length` or the backbone's own limit."""
        return self.tokenizer(
            list(texts),
            max_length=min(max_length, self.tokenizer.model_max_length),
            return_token_type_ids=True,
            **{"truncation": True, **options},
        )

    def example(self, encoding: Any, row: int) -> Example:
        """Turn one row of `tokenize`'s result into a model's input."""
        ids = encoding["input_ids"][row]
        # XLNet has its classification token last; an encoder with none uses its first token.
        cls_index = len(ids) - 1 if ids[-1] == self.tokenizer.cls_token_id else 0
        return {"input_ids": ids, "token_type_ids": encoding["token_type_ids"][row], "cls_index": cls_index}

    def forward(self, batch: Batch, every_layer: bool = False) -> torch.Tensor:
        """Return the last layer's vectors; or every layer's, stacked along a first dimension."""
        has_types = self._takes_types and "token_type_ids" in batch
        fields = ["input_ids", "attention_mask"] + (["token_type_ids"] if has_types else [])
        output = self.transformer(
            **{field: batch[field] for field in fields}, output_hidden_states=every_layer
        )
        return torch.stack(output.hidden_states[1:]) if every_layer else output.last_hidden_state

    def save(self, folder: Path) -> None:
        """Write a folder that plain transformers can load."""
        with quietly():
            # Otherwise BERT's weights would get their old names back, which its graph does not know.
            self.transformer.save_pretrained(folder, save_original_format=False)
            self.tokenizer.save_pretrained(folder)

    def freeze(self, count: int) -> None:
        """Freeze the embeddings and the lowest `count` layers, which spares their backward pass."""
        if not 0 < count <= self.depth:
            raise IfonlyError(f"frozen_layers is {count}, but this backbone has {self.depth} layers.")
        lists = (module for module in self.transformer.modules() if isinstance(module, nn.ModuleList))
        # ALBERT repeats one shared layer, so it has no lowest layers: only its embeddings freeze.
        layers = next((modules for modules in lists if len(modules) == self.depth), nn.ModuleList())
        embeddings = getattr(self.transformer, "embeddings", None) or self.transformer.get_input_embeddings()
        for module in (embeddings, *list(layers)[:count]):
            module.requires_grad_(False)
