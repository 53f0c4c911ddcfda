"""A fine-tuned encoder that says how likely a sentence is to be counterfactual."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from ifonly.errors import IfonlyError
from ifonly.training.batching import Batch, Example
from ifonly.training.device import full_precision
from ifonly.training.encoder import Encoder
from ifonly.training.loop import predict_logits
from ifonly.training.stored import EncoderModel

HEADS = ("cls", "mean", "max")


class PooledHead(nn.Module):
    """Pools the tokens into one vector, then a dense layer with tanh, then one logit."""

    def __init__(self, width: int, pooling: str) -> None:
        super().__init__()
        self.pooling = pooling
        self.layers = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))

    def forward(self, tokens: torch.Tensor, batch: Batch) -> torch.Tensor:
        is_real = batch["attention_mask"].bool()[..., None]
        if self.pooling == "cls":
            pooled = tokens[torch.arange(len(tokens), device=tokens.device), batch["cls_index"]]
        elif self.pooling == "mean":
            pooled = (tokens * is_real).sum(dim=1) / is_real.sum(dim=1)
        else:
            pooled = tokens.masked_fill(~is_real, -torch.inf).amax(dim=1)
        return self.layers(pooled).squeeze(-1)


class Detector(EncoderModel):
    kind = "detector"

    def __init__(
        self, encoder: Encoder, head: str = "cls", max_length: int = 128, threshold: float = 0.5
    ) -> None:
        super().__init__()
        if head not in HEADS:
            raise IfonlyError(f"head is {head!r}, but must be one of: {', '.join(HEADS)}.")
        self.encoder = encoder
        self.head = PooledHead(encoder.width, head)
        self.head_name, self.max_length, self.threshold = head, max_length, threshold

    def settings(self) -> dict[str, Any]:
        return {"head": self.head_name, "max_length": self.max_length, "threshold": self.threshold}

    def examples(self, sentences: Iterable[str], labels: Iterable[int] | None = None) -> list[Example]:
        texts = list(sentences)
        if not texts:
            return []
        encoding = self.encoder.tokenize(texts, self.max_length)
        examples = [self.encoder.example(encoding, row) for row in range(len(texts))]
        if labels is None:
            return examples
        return [example | {"label": float(label)} for example, label in zip(examples, labels, strict=True)]

    def forward(self, batch: Batch) -> torch.Tensor:
        tokens = self.encoder(batch)
        with full_precision(tokens):
            return self.head(tokens.float(), batch)

    def loss(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        return nn.functional.binary_cross_entropy_with_logits(logits, batch["label"])

    def probabilities(self, sentences: Iterable[str], step: str | None = None) -> np.ndarray:
        logits = np.array(predict_logits(self, self.examples(sentences), step), dtype=np.float64)
        return torch.from_numpy(logits).sigmoid().numpy()
