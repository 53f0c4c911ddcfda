"""Pointers find the start and the end of both spans, from one encoding of the sentence."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from ifonly.columns import LONE_OFFSETS, NO_SPAN, OFFSETS, SENTENCE, Bounds
from ifonly.inference.alignment import (
    FORBIDDEN,
    IGNORED,
    pointer_input,
    pointer_targets,
    predict_candidates,
    windows,
)
from ifonly.inference.candidates import Candidates
from ifonly.inference.examples import Example
from ifonly.models.batching import Batch
from ifonly.models.device import full_precision
from ifonly.models.encoder import Encoder
from ifonly.models.logits import predict_logits
from ifonly.models.stored import EncoderModel


class Pointers(EncoderModel):
    """A span model that points at the first and the last token of each span.

    Pointing at the classification token means that there is no such span, or none in this window.
    With `marks_implied`, two more pointers follow the task's four. They find a lone consequent: one whose
    antecedent is only implied.
    """

    kind = "pointers"

    def __init__(
        self,
        encoder: Encoder,
        max_length: int = 256,
        no_consequent_threshold: float = 0.5,
        clean_up: str = "none",
        marks_implied: bool = False,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Linear(encoder.width, len(OFFSETS + LONE_OFFSETS if marks_implied else OFFSETS))
        self.max_length, self.no_consequent_threshold = max_length, no_consequent_threshold
        self.clean_up, self.marks_implied = clean_up, marks_implied

    def settings(self) -> dict[str, Any]:
        names = ("max_length", "no_consequent_threshold", "clean_up", "marks_implied")
        return {name: getattr(self, name) for name in names}

    def examples(self, rows: pd.DataFrame) -> list[Example]:
        """Make a training example per window of each row. Offsets that are missing get no loss."""
        all_windows = windows(self.encoder, rows[SENTENCE], self.max_length)
        labels = [spans if self.marks_implied else spans[:2] for spans in _spans_to_learn(rows)]
        return [
            pointer_input(window) | pointer_targets(window, spans, sentence)
            for sentence, spans, sentence_windows in zip(rows[SENTENCE], labels, all_windows, strict=True)
            for window in sentence_windows
        ]

    def forward(self, batch: Batch) -> torch.Tensor:
        tokens = self.encoder(batch)  # (windows, tokens, width)
        with full_precision(tokens):
            logits = self.head(tokens.float()).transpose(1, 2)  # (windows, pointers, tokens)
            return logits.masked_fill(batch["allowed"][:, None] == 0, FORBIDDEN)

    def loss(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Treat each pointer as a choice among the tokens. `targets` is (windows, pointers)."""
        targets = batch["targets"].flatten()
        # Unknown targets count as 0, so that a window's weight does not depend on the rest of its batch.
        total = nn.functional.cross_entropy(
            logits.flatten(0, 1), targets, ignore_index=IGNORED, reduction="sum"
        )
        return total / len(targets)

    def candidates(self, sentences: Iterable[str], step: str | None = None) -> list[Candidates]:
        by_sentence = windows(self.encoder, sentences, self.max_length)
        return predict_candidates(by_sentence, lambda inputs: predict_logits(self, inputs, step))


def _spans_to_learn(rows: pd.DataFrame) -> Iterator[list[Bounds | None]]:
    """Yield each row's antecedent, consequent and lone consequent, with None for one that is unknown."""
    offsets = rows.reindex(columns=OFFSETS + LONE_OFFSETS).to_numpy(dtype=float, na_value=np.nan)
    for pairs in offsets.reshape(-1, 3, 2):
        spans = [None if np.isnan(pair).any() else (int(pair[0]), int(pair[1])) for pair in pairs]
        if spans[0] == NO_SPAN:  # An implied antecedent: the task's own two spans are unknown.
            spans = [None, None, spans[2] if spans[1] in (None, NO_SPAN) else spans[1]]
        yield spans
