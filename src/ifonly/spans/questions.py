"""ISCAS's question answering: one question for each role, answered by a start and an end pointer."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from torch import nn

from ifonly.data.columns import ROLES, SENTENCE, role_spans
from ifonly.errors import IfonlyError
from ifonly.spans.alignment import Window, windows
from ifonly.spans.candidates import Candidates, RoleBeliefs
from ifonly.spans.pointers import Pointers
from ifonly.spans.pointing import boundaries, pointer_input, pointer_targets
from ifonly.training.batching import Example
from ifonly.training.encoder import Encoder
from ifonly.training.loop import predict_logits

# For the antecedent and for the consequent. The definitions are the dictionary's, as ISCAS quotes them.
QUERIES = {
    "name": ("antecedent", "consequence"),
    "definition": ("a preceding event, condition, or cause", "a result or effect"),
}


class QuestionAnswering(Pointers):
    """Reads the query and the sentence as a pair. Only the sentence and the null answer can be pointed at."""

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
        """One training example per question and window."""
        examples = []
        for role, query in zip(ROLES, QUERIES[self.queries], strict=True):
            all_windows = windows(self.encoder, rows[SENTENCE], self.max_length, query)
            for sentence, span, its in zip(rows[SENTENCE], role_spans(rows, role), all_windows, strict=True):
                examples += [
                    pointer_input(window) | pointer_targets(window, [span], sentence) for window in its
                ]
        return examples

    def candidates(self, sentences: Iterable[str], step: str | None = None) -> list[Candidates]:
        texts = list(sentences)
        answers = [self._answers(texts, query, step) for query in QUERIES[self.queries]]
        return [Candidates.of_roles(*pair) for pair in zip(*answers, strict=True)]

    def _answers(self, sentences: list[str], query: str, step: str | None) -> list[RoleBeliefs]:
        all_windows = windows(self.encoder, sentences, self.max_length, query)
        inputs = [pointer_input(window) for its in all_windows for window in its]
        logits = iter(predict_logits(self, inputs, step))
        return [_answer(its, [next(logits) for _ in its]) for its in all_windows]


def _answer(its_windows: Sequence[Window], logits: Sequence[np.ndarray]) -> RoleBeliefs:
    starts, ends = boundaries(its_windows, logits)
    return starts, ends, min(map(null_chance, its_windows, logits))


def null_chance(window: Window, logits: np.ndarray) -> float:
    """Above a half exactly when the null answer outscores the best span, which is ISCAS's rule."""
    if not window.characters:
        return 1.0
    starts, ends = logits[:, list(window.characters)]
    best_span = (np.maximum.accumulate(starts) + ends).max()
    return float(softmax([logits[:, window.example["cls_index"]].sum(), best_span])[0])
