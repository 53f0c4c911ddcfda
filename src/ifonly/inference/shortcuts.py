"""Spare the detector the easy sentences.

A sentence without a cue is not read at all, and the detector in int8 stops the plain negatives among the
rest. Both can only say no, so whatever is flagged has the probability and the spans that `--exact` gives it.
"""

import re
from dataclasses import dataclass

import numpy as np

from ifonly.inference.graphs import GraphDetector
from ifonly.inference.lengths import Probabilities
from ifonly.text.forms import has_weak_cue

# Counterfactuals without an "if", a wish or a modal have one of these. Some are only the starts of words.
_OTHER_CUE = re.compile(
    r"\b(?:had|were|without|unless|absen[tc]|imagin|assum|regret|rather|instead|as though|id\b)"
    r"|\b(?:circumstances|conditions)\b|\b(?:may|must|need|will|to)\S* (?:\S+ )?have\b|['\u2019]da\b",
    re.IGNORECASE,
)
# Int8 moves the odds by up to five times. Only odds this many times below the threshold's are a no.
_INT8_MARGIN = 20


def has_any_cue(sentence: str) -> bool:
    return has_weak_cue(sentence) or bool(_OTHER_CUE.search(sentence))


@dataclass(frozen=True)
class Shortcuts:
    """With `cues`, a sentence needs a cue. `int8` is the detector in int8, if that is to read first."""

    threshold: float
    cues: bool = False
    int8: GraphDetector | None = None

    def probabilities(self, sentences: list[str], detect: Probabilities) -> np.ndarray:
        """Return the probability from the last stage that read each sentence, or 0. `detect` is the last."""
        found = np.zeros(len(sentences))
        rows = np.flatnonzero([not self.cues or has_any_cue(sentence) for sentence in sentences])
        if self.int8:
            found[rows] = self.int8.probabilities([sentences[row] for row in rows])
            lowest_odds = self.threshold / (1 - self.threshold) / _INT8_MARGIN
            rows = rows[found[rows] >= lowest_odds / (1 + lowest_odds)]
        found[rows] = detect([sentences[row] for row in rows])
        return found
