"""ISCAS's question answering asks one question for each role, and a start and an end pointer answer it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from torch import nn

from ifonly.columns import ROLES, SENTENCE, role_spans
from ifonly.errors import IfonlyError
from ifonly.inference.alignment import Window, windows
from ifonly.inference.candidates import Candidates, RoleBeliefs
from ifonly.inference.pointing import boundaries, pointer_input, pointer_targets
from ifonly.models.batching import Example
from ifonly.models.encoder import Encoder
from ifonly.models.logits import predict_logits
from ifonly.models.pointers import Pointers

# Each pair asks for the antecedent and the consequent. ISCAS quotes the definitions from a dictionary.
QUERIES = {
    "name": ("antecedent", "consequence"),
    "definition": ("a preceding event, condition, or cause", "a result or effect"),
}


class QuestionAnswering(Pointers):
    """This reads a query and a sentence as a pair, and points only at the sentence or the null answer."""

    kind = "question answering"

    def __init__(
        self,
        encoder: Encoder,
        queries: str = "definition",
        max_length: int = 256,
        no_consequent_threshold: float = 0.5,
        clean_up: str = "none",
    ) -> None:
        if queries not in QUERIES:
            raise IfonlyError(f"queries is {queries!r}, but must be one of: none, {', '.join(QUERIES)}.")
        super().__init__(encoder, max_length, no_consequent_threshold, clean_up)
        self.queries, self.head = queries, nn.Linear(encoder.width, 2)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"queries": self.queries}

    def examples(self, rows: pd.DataFrame) -> list[Example]:
        """Make one training example per question and window."""
        examples = []
        for role, query in zip(ROLES, QUERIES[self.queries], strict=True):
            all_windows = windows(self.encoder, rows[SENTENCE], self.max_length, query)
            for sentence, span, sentence_windows in zip(
                rows[SENTENCE], role_spans(rows, role), all_windows, strict=True
            ):
                examples += [
                    pointer_input(window) | pointer_targets(window, [span], sentence)
                    for window in sentence_windows
                ]
        return examples

    def candidates(self, sentences: Iterable[str], step: str | None = None) -> list[Candidates]:
        texts = list(sentences)
        answers = [self._answers(texts, query, step) for query in QUERIES[self.queries]]
        return [Candidates.of_roles(*pair) for pair in zip(*answers, strict=True)]

    def _answers(self, sentences: list[str], query: str, step: str | None) -> list[RoleBeliefs]:
        all_windows = windows(self.encoder, sentences, self.max_length, query)
        inputs = [pointer_input(window) for sentence_windows in all_windows for window in sentence_windows]
        logits = iter(predict_logits(self, inputs, step))
        return [
            _answer(sentence_windows, [next(logits) for _ in sentence_windows])
            for sentence_windows in all_windows
        ]


def _answer(sentence_windows: Sequence[Window], logits: Sequence[np.ndarray]) -> RoleBeliefs:
    starts, ends = boundaries(sentence_windows, logits)
    return starts, ends, min(map(null_chance, sentence_windows, logits))


def null_chance(window: Window, logits: np.ndarray) -> float:
    """Return the chance of no span. By ISCAS's rule, it tops 0.5 just when null outscores the best span."""
    if not window.characters:
        return 1.0
    starts, ends = logits[:, list(window.characters)]
    best_span = (np.maximum.accumulate(starts) + ends).max()
    return float(softmax([logits[:, window.example["cls_index"]].sum(), best_span])[0])
