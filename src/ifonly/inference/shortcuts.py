"""Spare the detector the easy sentences.

A sentence without a cue is not read at all. The detector reads the rest in int8, and the plain negatives
leave it after its first layers. Only the close calls are read again in float32.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ifonly.inference.graphs import GraphDetector, SpanLogits
from ifonly.inference.lengths import Probabilities
from ifonly.text.forms import has_weak_cue

# Counterfactuals without an "if", a wish or a modal have one of these. Some are only the starts of words.
_OTHER_CUE = re.compile(
    r"\b(?:had|were|without|unless|absen[tc]|imagin|assum|regret|rather|instead|as though|id\b)"
    r"|\b(?:circumstances|conditions)\b|\b(?:may|must|need|will|to)\S* (?:\S+ )?have\b|['\u2019]da\b",
    re.IGNORECASE,
)
# Int8 seldom moves the odds by this factor. Odds that are nearer to the threshold's are a close call.
_INT8_MARGIN = 1.5


def has_any_cue(sentence: str) -> bool:
    return has_weak_cue(sentence) or bool(_OTHER_CUE.search(sentence))


@dataclass(frozen=True)
class Shortcuts:
    """With `cues`, a sentence needs a cue. `int8` is the detector in int8, if that is to read first."""

    threshold: float
    cues: bool = False
    int8: GraphDetector | None = None

    def probabilities(
        self, sentences: list[str], detect: Probabilities, span_logits: SpanLogits | None = None
    ) -> np.ndarray:
        """Return the probability from the last stage that read each sentence, or 0. `detect` is the last."""
        found = np.zeros(len(sentences))
        rows = np.flatnonzero([not self.cues or has_any_cue(sentence) for sentence in sentences])
        if self.int8:
            found[rows] = self.int8.probabilities([sentences[row] for row in rows], span_logits)
            odds = self.threshold / (1 - self.threshold) * np.array([1 / _INT8_MARGIN, _INT8_MARGIN])
            lowest, highest = odds / (1 + odds)
            rows = rows[(lowest <= found[rows]) & (found[rows] <= highest)]
        found[rows] = detect([sentences[row] for row in rows])
        return found


def open_shortcuts(detector: GraphDetector, threshold: float, allowed: dict[str, Any]) -> Shortcuts:
    """Open the short cuts that the detector's speed record has `allowed`."""
    if threshold < detector.threshold:
        # The cues and the exit were set for the model's own threshold, and would stop what a lower one flags.
        allowed = {"int8": allowed.get("int8")}
    int8 = GraphDetector(detector.folder, True, allowed.get("exit_below", 0)) if allowed.get("int8") else None
    return Shortcuts(threshold, bool(allowed.get("cues")), int8)
