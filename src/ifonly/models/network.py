"""Every neural detector gets its loss and its probabilities from this module."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import nn

from ifonly.models.batching import Batch, Example
from ifonly.models.logits import predict_logits


class DetectorNetwork(nn.Module):
    """A subclass turns sentences into `inputs`, and its `forward` gives one logit for each."""

    def inputs(self, sentences: list[str]) -> list[Example]:
        raise NotImplementedError

    def examples(self, sentences: Iterable[str], labels: Iterable[float] | None = None) -> list[Example]:
        texts = list(sentences)
        examples = self.inputs(texts) if texts else []
        if labels is None:
            return examples
        return [example | {"label": float(label)} for example, label in zip(examples, labels, strict=True)]

    def loss(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Return the binary cross-entropy, weighted if the examples went through `with_class_weights`."""
        return nn.functional.binary_cross_entropy_with_logits(logits, batch["label"], batch.get("weight"))

    def probabilities(self, sentences: Iterable[str], step: str | None = None) -> np.ndarray:
        logits = np.array(predict_logits(self, self.examples(sentences), step), dtype=np.float64)
        return torch.from_numpy(logits).sigmoid().numpy()
