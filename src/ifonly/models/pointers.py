"""Four pointers find the start and the end of both spans, from one encoding of the sentence."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import torch
from torch import nn

from ifonly.columns import OFFSETS, ROLES, SENTENCE, role_spans
from ifonly.inference.alignment import FORBIDDEN, pointed_candidates, pointer_input, pointer_targets, windows
from ifonly.inference.candidates import Candidates
from ifonly.models.batching import Batch, Example
from ifonly.models.device import full_precision
from ifonly.models.encoder import Encoder
from ifonly.models.logits import predict_logits
from ifonly.models.stored import EncoderModel


class Pointers(EncoderModel):
    """A span model that points at the first and the last token of each span.

    Pointing at the classification token means "not here": there is no consequent, or not in this window.
    """

    kind = "pointers"

    def __init__(
        self,
        encoder: Encoder,
        max_length: int = 256,
        no_consequent_threshold: float = 0.5,
        clean_up: str = "none",
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Linear(encoder.width, len(OFFSETS))
        self.max_length, self.no_consequent_threshold = max_length, no_consequent_threshold
        self.clean_up = clean_up

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("max_length", "no_consequent_threshold", "clean_up")}

    def examples(self, rows: pd.DataFrame) -> list[Example]:
        """Make a training example per window of each labelled row."""
        all_windows = windows(self.encoder, rows[SENTENCE], self.max_length)
        labels = zip(rows[SENTENCE], *(role_spans(rows, role) for role in ROLES), strict=True)
        return [
            pointer_input(window) | pointer_targets(window, spans, sentence)
            for (sentence, *spans), sentence_windows in zip(labels, all_windows, strict=True)
            for window in sentence_windows
        ]

    def forward(self, batch: Batch) -> torch.Tensor:
        tokens = self.encoder(batch)  # (windows, tokens, width)
        with full_precision(tokens):
            logits = self.head(tokens.float()).transpose(1, 2)  # (windows, pointers, tokens)
            return logits.masked_fill(batch["allowed"][:, None] == 0, FORBIDDEN)

    def loss(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Treat each pointer as a choice among the tokens. `targets` is (windows, pointers)."""
        return nn.functional.cross_entropy(logits.flatten(0, 1), batch["targets"].flatten())

    def candidates(self, sentences: Iterable[str], step: str | None = None) -> list[Candidates]:
        by_sentence = windows(self.encoder, sentences, self.max_length)
        return pointed_candidates(by_sentence, lambda inputs: predict_logits(self, inputs, step))
