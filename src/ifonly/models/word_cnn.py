"""This module holds Kim's CNN on word vectors, and the cures for imbalance in a form that suits it."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from torch import nn

from ifonly.models.batching import Batch, Example
from ifonly.models.device import full_precision
from ifonly.models.heads import CnnHead
from ifonly.models.imbalance import rebalance, with_class_weights
from ifonly.models.network import DetectorNetwork
from ifonly.models.parses import parse
from ifonly.models.vectors import Vocabulary


def embedding_table(vocabulary: Vocabulary, fine_tune: bool) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.tensor(vocabulary.matrix), freeze=not fine_tune, padding_idx=0)


class WordCnn(DetectorNetwork):
    def __init__(
        self,
        vocabulary: Vocabulary,
        fine_tune: bool = False,
        filter_widths: Sequence[int] = (3, 4, 5),
        filters: int = 100,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.embeddings = embedding_table(vocabulary, fine_tune)
        self.head = CnnHead(self.embeddings.embedding_dim, filter_widths, filters, dropout)

    def inputs(self, sentences: list[str]) -> list[Example]:
        return [{"input_ids": self.vocabulary.ids(parsed) or [0]} for parsed in parse(sentences)]

    def forward(self, batch: Batch) -> torch.Tensor:
        vectors = self.embeddings(batch["input_ids"])
        if "partner_ids" in batch:
            vectors = vectors.lerp(
                self.embeddings(batch["partner_ids"]), batch["partner_share"][:, None, None]
            )
        with full_precision(vectors):
            return self.head(vectors, batch)


def cured_examples(examples: list[Example], cure: str, vocabulary: Vocabulary, seed: int) -> list[Example]:
    """Return one epoch's examples under one of `imbalance.RESAMPLERS`."""
    if cure == "weights":
        return with_class_weights(examples)
    labels = np.array([example["label"] for example in examples], dtype=int)
    positions = np.arange(len(examples))[:, None]
    rows = rebalance(positions, labels, "oversample" if cure == "smote" else cure, seed)[0].ravel()
    if cure != "smote":
        return [examples[row] for row in rows]
    # imbalanced-learn's SMOTE wants rows of one size, and sentences are not. So its oversampler picks
    # the rows, and each copy is moved part of the way to a neighbour, word vector by word vector.
    copies = rows[len(examples) :]
    if not len(copies):
        return examples
    minority = np.flatnonzero(labels == labels[copies[0]])
    means = np.array([vocabulary.matrix[examples[row]["input_ids"]].mean(axis=0) for row in minority])
    nearest = (
        NearestNeighbors(n_neighbors=min(5, len(minority) - 1)).fit(means).kneighbors(return_distance=False)
    )
    neighbours = dict(zip(minority, minority[nearest], strict=True))
    rng = np.random.default_rng(seed)
    synthetic = [_blend(examples[row], examples[rng.choice(neighbours[row])], rng.random()) for row in copies]
    return [_blend(example, example, 0.0) for example in examples] + synthetic


def _blend(example: Example, partner: Example, share: float) -> Example:
    own, other = example["input_ids"], partner["input_ids"]
    own, other = (ids + [0] * (max(len(own), len(other)) - len(ids)) for ids in (own, other))
    return example | {"input_ids": own, "partner_ids": other, "partner_share": share}
