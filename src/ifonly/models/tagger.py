"""IITK-RSA's tagger is an encoder that gives each token a BIO tag for one of the two roles."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import torch
from torch import nn

from ifonly.columns import OFFSETS, SENTENCE, Bounds, role_spans
from ifonly.inference.alignment import Window, windows
from ifonly.inference.candidates import Candidates, RoleBeliefs
from ifonly.models.batching import Batch, Example
from ifonly.models.device import full_precision
from ifonly.models.encoder import Encoder
from ifonly.models.logits import predict_logits
from ifonly.models.tags import TAG_NAMES, span_beliefs, tags_of


class Tagger(nn.Module):
    """A tagger marks one `role`, "antecedent" or "consequent". The two may overlap, so each has its own."""

    def __init__(self, encoder: Encoder, role: str, max_length: int = 256) -> None:
        super().__init__()
        self.encoder, self.role, self.max_length = encoder, role, max_length
        self.head = nn.Linear(encoder.width, len(TAG_NAMES))

    def examples(self, rows: pd.DataFrame) -> list[Example]:
        """Make one training example per window of each labelled row."""
        all_windows = windows(self.encoder, rows[SENTENCE], self.max_length)
        return [
            window.example | {"tags": tags_of(window, span, sentence), "is_text": window.text_mask()}
            for sentence, span, sentence_windows in zip(
                rows[SENTENCE], role_spans(rows, self.role), all_windows, strict=True
            )
            for window in sentence_windows
        ]

    def forward(self, batch: Batch) -> torch.Tensor:
        """Return logits of shape (sentences, tokens, tags)."""
        tokens = self.encoder(batch)
        with full_precision(tokens):
            return self.head(tokens.float())

    def loss(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Sum the loss over each sentence's tokens, so that its one B counts the same in a long sentence."""
        by_token = nn.functional.cross_entropy(logits.transpose(1, 2), batch["tags"], reduction="none")
        return (by_token * batch["is_text"]).sum(dim=1).mean()

    def token_scores(
        self, sentences: Iterable[str], step: str | None = None
    ) -> list[tuple[list[Bounds], np.ndarray]]:
        """Return each sentence's tokens as character bounds, and a row of log-probabilities for each."""
        all_windows = windows(self.encoder, sentences, self.max_length)
        logits = iter(
            predict_logits(
                self,
                [window.example for sentence_windows in all_windows for window in sentence_windows],
                step,
            )
        )
        return [
            _merge(sentence_windows, [next(logits) for _ in sentence_windows])
            for sentence_windows in all_windows
        ]

    def beliefs(self, sentences: Iterable[str], step: str | None = None) -> list[RoleBeliefs]:
        return [span_beliefs(*scores) for scores in self.token_scores(sentences, step)]


def joined(antecedents: Sequence[RoleBeliefs], consequents: Sequence[RoleBeliefs]) -> list[Candidates]:
    """Join the two taggers' beliefs into one model's candidates."""
    return [Candidates.of_roles(*pair) for pair in zip(antecedents, consequents, strict=True)]


def with_gold_partner(beliefs: Sequence[RoleBeliefs], role: str, gold: pd.DataFrame) -> list[Candidates]:
    """Pair one tagger's beliefs with the gold span of the other role, so that it can be scored alone."""
    known = [Candidates.certain(tuple(offsets)) for offsets in gold[OFFSETS].values.tolist()]
    if role == "antecedent":
        return joined(beliefs, [(row.boundaries[2], row.boundaries[3], row.no_consequent) for row in known])
    return joined([(row.boundaries[0], row.boundaries[1], 0.0) for row in known], beliefs)


def _merge(
    sentence_windows: Sequence[Window], logits: Sequence[np.ndarray]
) -> tuple[list[Bounds], np.ndarray]:
    """Merge a sentence's windows. A token in several is judged where it lies furthest from an edge."""
    best: dict[Bounds, tuple[int, np.ndarray]] = {}
    for window, window_logits in zip(sentence_windows, logits, strict=True):
        scores = torch.from_numpy(window_logits).log_softmax(dim=-1).numpy()
        # The pieces of one character, such as an emoji, share their offsets; the first speaks for them.
        first_tokens = {characters: token for token, characters in reversed(window.characters.items())}
        for characters, token in first_tokens.items():
            margin = min(token, len(window.example["input_ids"]) - token)
            if characters not in best or margin > best[characters][0]:
                best[characters] = margin, scores[token]
    tokens = sorted(best)
    return tokens, np.array([best[characters][1] for characters in tokens]).reshape(-1, len(TAG_NAMES))
