"""Four pointers from one encoding of the sentence: the start and the end of both spans."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from ifonly.data.columns import OFFSETS, SENTENCE
from ifonly.spans.alignment import Window, windows
from ifonly.spans.candidates import Candidates, Distribution
from ifonly.training.batching import Batch, Example
from ifonly.training.device import full_precision
from ifonly.training.encoder import Encoder
from ifonly.training.loop import predict_logits
from ifonly.training.stored import EncoderModel

_FORBIDDEN = -1e4


class Pointers(EncoderModel):
    """Pointing at the classification token means "not here": no consequent, or not in this window."""

    kind = "pointers"

    def __init__(self, encoder: Encoder, max_length: int = 256, no_consequent_threshold: float = 0.5) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Linear(encoder.width, len(OFFSETS))
        self.max_length, self.no_consequent_threshold = max_length, no_consequent_threshold

    def settings(self) -> dict[str, Any]:
        return {"max_length": self.max_length, "no_consequent_threshold": self.no_consequent_threshold}

    def examples(self, rows: pd.DataFrame) -> list[Example]:
        """One training example per window of each labelled row."""
        examples = []
        all_windows = windows(self.encoder, rows[SENTENCE], self.max_length)
        for sentence, offsets, its_windows in zip(
            rows[SENTENCE], rows[OFFSETS].values, all_windows, strict=True
        ):
            antecedent, consequent = tuple(offsets[:2]), tuple(offsets[2:])
            for window in its_windows:
                tokens = (*window.tokens_of(antecedent, sentence), *window.tokens_of(consequent, sentence))
                targets = [window.example["cls_index"] if token is None else token for token in tokens]
                examples.append(_input(window) | dict(zip(OFFSETS, targets, strict=True)))
        return examples

    def forward(self, batch: Batch) -> torch.Tensor:
        """Logits of shape (sentences, pointers, tokens)."""
        tokens = self.encoder(batch)
        with full_precision(tokens):
            logits = self.head(tokens.float()).transpose(1, 2)
            return logits.masked_fill(batch["allowed"][:, None] == 0, _FORBIDDEN)

    def loss(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        targets = torch.stack([batch[pointer] for pointer in OFFSETS], dim=1)
        return nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())

    def candidates(self, sentences: Iterable[str], step: str | None = None) -> list[Candidates]:
        all_windows = windows(self.encoder, sentences, self.max_length)
        logits = iter(predict_logits(self, [_input(window) for its in all_windows for window in its], step))
        return [_merge(its_windows, [next(logits) for _ in its_windows]) for its_windows in all_windows]


def _input(window: Window) -> Example:
    example = window.example
    positions = range(len(example["input_ids"]))
    return example | {
        "allowed": [int(at in window.characters or at == example["cls_index"]) for at in positions]
    }


def _merge(its_windows: Sequence[Window], logits: Sequence[np.ndarray]) -> Candidates:
    """Each character's highest probability in any window. No consequent means that no window has one."""
    boundaries: list[Distribution] = [{} for _ in OFFSETS]
    not_here = []
    for window, its_logits in zip(its_windows, logits, strict=True):
        probabilities = torch.from_numpy(its_logits).double().softmax(dim=-1).tolist()
        not_here.append([pointer[window.example["cls_index"]] for pointer in probabilities[2:]])
        for pointer, merged in enumerate(boundaries):
            for token, characters in window.characters.items():
                character = characters[pointer % 2]
                merged[character] = max(merged.get(character, 0.0), probabilities[pointer][token])
    return Candidates.likeliest(boundaries, np.min(not_here, axis=0).mean())
