"""Spare the detector the easy sentences.

A linear SVM on words stops the plain negatives, and a small student of the detector stops most of the rest.
Both can only say no: whatever is flagged has been read by the detector.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Self

import numpy as np

from ifonly.errors import DamagedError
from ifonly.files import read_record, write_record
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.graphs import GraphDetector
from ifonly.text.forms import has_strong_cue, has_weak_cue

SHORTCUTS, STUDENT = "shortcuts", "student"
_RECORD, _FORMAT_VERSION = "shortcuts.json", 1
_WORD = re.compile(r"\w+|[^\w\s]")
_STOPPED_CEILING = 1e-3


def word_ngrams(sentence: str) -> list[str]:
    """List the n-grams of words. There are no tags, since a tagger would take longer than the student."""
    words = _WORD.findall(sentence.lower().replace("\u2019", "'"))
    pairs, triples = pairwise(words), zip(words, words[1:], words[2:], strict=False)
    ngrams = chain(words, map(" ".join, pairs), map(" ".join, triples))
    return list(dict.fromkeys(ngrams))  # a set's order, and so the sum, would differ in each process


@dataclass(frozen=True)
class WordGate:
    weights: dict[str, float]
    bias: float
    # Nearly all the task's sentences have a cue, so the SVM cannot learn how much the lack of one says.
    no_cue_penalty: float = 0.0

    def scores(self, sentences: Iterable[str]) -> np.ndarray:
        """Score each sentence. The SVM knows only one kind of text, so a strong cue always passes it."""
        return np.array(
            [np.inf if has_strong_cue(sentence) else self._score(sentence) for sentence in sentences]
        )

    def _score(self, sentence: str) -> float:
        score = self.bias + sum(map(self.weights.get, word_ngrams(sentence), repeat(0.0)))
        return score if has_weak_cue(sentence) else score - self.no_cue_penalty


@dataclass(frozen=True)
class Shortcuts:
    """The SVM stops scores below `cut`, and the student stops probabilities below `doubt[0]`.

    `doubt[1]` is part of the stored format, and has no effect.
    """

    gate: WordGate
    student: GraphDetector
    cut: float
    doubt: tuple[float, float]

    def probabilities(self, sentences: list[str], detector: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        scores = self.gate.scores(sentences)
        probabilities = min(_STOPPED_CEILING, self.doubt[0]) / (1 + np.exp(-scores))
        passed = np.flatnonzero(scores >= self.cut)
        probabilities[passed] = self.student.probabilities([sentences[row] for row in passed])
        doubted = passed[probabilities[passed] >= self.doubt[0]]
        probabilities[doubted] = detector([sentences[row] for row in doubted])
        return probabilities

    def save(self, folder: Path) -> None:
        """Write the record beside the student, which is in `folder` already."""
        record = {"cut": self.cut, "doubt": self.doubt, **asdict(self.gate)}
        write_record(folder / _RECORD, _FORMAT_VERSION, record)

    @classmethod
    def load(cls, folder: Path, int8: bool = False) -> Self:
        record = read_record(folder / _RECORD, _FORMAT_VERSION)
        try:
            gate = WordGate(record["weights"], record["bias"], record.get("no_cue_penalty", 0.0))
            low, high = record["doubt"]
            return cls(
                gate, GraphDetector(assemble_if_needed(folder / STUDENT), int8), record["cut"], (low, high)
            )
        except KeyError as error:
            raise DamagedError(
                f"{folder / _RECORD} lacks {error}. Delete its folder, or use --exact."
            ) from None
