"""The detector is a fine-tuned encoder that says how likely a sentence is to be counterfactual."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from sklearn.feature_extraction.text import CountVectorizer

from ifonly.models.batching import Batch, Example
from ifonly.models.device import full_precision
from ifonly.models.encoder import Encoder
from ifonly.models.heads import MIXED, new_head
from ifonly.models.network import DetectorNetwork
from ifonly.models.ngrams import ngram_features
from ifonly.models.stored import EncoderModel
from ifonly.text.normalising import normalise


class Detector(EncoderModel, DetectorNetwork):
    """A detector is an encoder under a head that gives one logit. Only the "ngrams" head uses `trigrams`."""

    kind = "detector"

    def __init__(
        self,
        encoder: Encoder,
        head: str = "cls",
        max_length: int = 128,
        threshold: float = 0.5,
        trigrams: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = new_head(head, encoder.width, encoder.depth, len(trigrams))
        self.head_name, self.max_length, self.threshold = head, max_length, threshold
        self.trigrams = list(trigrams)

    def settings(self) -> dict[str, Any]:
        return {
            "head": self.head_name,
            "max_length": self.max_length,
            "threshold": self.threshold,
            "trigrams": self.trigrams,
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
        tokens = self.encoder(batch, every_layer=self.head_name in MIXED)
        with full_precision(tokens):
            return self.head(tokens.float(), batch)
