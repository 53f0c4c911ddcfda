"""Detectors give the probability that a sentence is counterfactual: a base class, and one on an encoder."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer
from torch import nn

from ifonly.errors import IfonlyError
from ifonly.inference.examples import Example
from ifonly.models.batching import Batch
from ifonly.models.device import full_precision
from ifonly.models.encoder import Encoder
from ifonly.models.heads import MIXED, build_head
from ifonly.models.logits import predict_logits
from ifonly.models.ngrams import ngram_features
from ifonly.models.stored import EncoderModel
from ifonly.text.normalising import normalise


class DetectorNetwork(nn.Module):
    """Any neural detector. A subclass defines `inputs`, and a `forward` with one logit per sentence."""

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


def with_class_weights(examples: Sequence[Example]) -> list[Example]:
    """Weight examples inversely to their class's share. The mean is 1, so the loss keeps its scale."""
    classes = np.array([example["label"] for example in examples], dtype=int)
    weights = len(classes) / (2 * np.bincount(classes)[classes])
    return [example | {"weight": float(weight)} for example, weight in zip(examples, weights, strict=True)]


class Detector(EncoderModel, DetectorNetwork):
    """An encoder with a head that gives one logit. `head` names a built-in head, or is your own module."""

    kind = "detector"

    def __init__(
        self,
        encoder: Encoder,
        head: str | nn.Module = "cls",
        max_length: int = 128,
        threshold: float = 0.5,
        trigrams: Sequence[str] = (),  # for the "ngrams" head
        lowest_mixed_layer: int = 1,  # for the "mix" heads, which read this layer and all above it
    ) -> None:
        super().__init__()
        self.encoder, self.lowest_mixed_layer = encoder, lowest_mixed_layer
        if isinstance(head, str):
            mixed_layers = encoder.depth - lowest_mixed_layer + 1
            self.head_name, self.head = head, build_head(head, encoder.width, mixed_layers, len(trigrams))
        else:
            self.head_name, self.head = "", head
        self.max_length, self.threshold, self.trigrams = max_length, threshold, list(trigrams)

    def settings(self) -> dict[str, Any]:
        if not self.head_name:
            raise IfonlyError(
                f"A model with your own head, {type(self.head).__name__}, cannot be saved: `ifonly predict` "
                "would not have its code. Use `ifonly submit`, or add the head to models/heads.py."
            )
        return {
            "head": self.head_name,
            "max_length": self.max_length,
            "threshold": self.threshold,
            "trigrams": self.trigrams,
            "lowest_mixed_layer": self.lowest_mixed_layer,
        }

    def inputs(self, sentences: list[str]) -> list[Example]:
        encoding = self.encoder.tokenize(
            [normalise(sentence).text for sentence in sentences], self.max_length
        )
        examples = [self.encoder.example(encoding, row) for row in range(len(sentences))]
        if self.head_name == "mix_cnn":
            for row, example in enumerate(examples):
                pairs = pairwise([None, *encoding.word_ids(row)])
                example["starts_word"] = [int(word is not None and word != before) for before, word in pairs]
                example["starts_word"][0] |= not any(example["starts_word"])  # a blank text has no word
        if self.head_name == "ngrams":
            vectorizer = CountVectorizer(analyzer=list, vocabulary=self.trigrams, binary=True, dtype=bool)
            present = vectorizer.transform(ngram_features(sentences, ["words", "pos"])).toarray()
            for example, found in zip(examples, present, strict=True):
                example["trigrams"] = found
        return examples

    def forward(self, batch: Batch) -> torch.Tensor:
        tokens = self.encoder(batch, self.head_name in MIXED, self.lowest_mixed_layer)
        with full_precision(tokens):
            return self.head(tokens.float(), batch)
