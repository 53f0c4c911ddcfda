"""Detect faster, in stages.

A sentence without a cue is skipped. The others go through the detector in int8, and clear negatives exit
after its first layers. Only sentences near the threshold are run again in float32.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ifonly.inference.detections import Detect, Detection
from ifonly.inference.exported import GraphDetector
from ifonly.text.forms import has_weak_cue

# Counterfactuals without an "if", a wish or a modal have one of these. Some are only the starts of words.
_OTHER_CUE = re.compile(
    r"\b(?:had|were|without|unless|absen[tc]|imagin|assum|regret|rather|instead|as though|id\b)"
    r"|\b(?:circumstances|conditions)\b|\b(?:may|must|need|will|to)\S* (?:\S+ )?have\b|['\u2019]da\b",
    re.IGNORECASE,
)
# Int8 seldom changes the odds by this factor. Odds within it of the threshold's are recomputed in float32.
_INT8_MARGIN = 1.5


def has_any_cue(sentence: str) -> bool:
    return has_weak_cue(sentence) or bool(_OTHER_CUE.search(sentence))


@dataclass(frozen=True)
class Shortcuts:
    """With `cues`, a sentence without a cue is skipped. `int8` is the quantised detector, if it is used."""

    threshold: float
    cues: bool = False
    int8: GraphDetector | None = None

    def detect(self, sentences: list[str], exact: Detect) -> list[Detection]:
        """Return the detection of the last stage that read each sentence. `exact` is the last stage."""
        rows = [row for row, sentence in enumerate(sentences) if not self.cues or has_any_cue(sentence)]
        found: dict[int, Detection] = {}
        if self.int8:
            found.update(zip(rows, self.int8.detect([sentences[row] for row in rows]), strict=True))
            odds = self.threshold / (1 - self.threshold) * np.array([1 / _INT8_MARGIN, _INT8_MARGIN])
            lowest, highest = odds / (1 + odds)
            rows = [row for row in rows if lowest <= found[row].probability <= highest]
        found.update(zip(rows, exact([sentences[row] for row in rows]), strict=True))
        return [found.get(row, Detection(0.0)) for row in range(len(sentences))]


def open_shortcuts(detector: GraphDetector, threshold: float, allowed: dict[str, Any]) -> Shortcuts:
    """Open the short cuts that the detector's speed record has `allowed`."""
    if threshold < detector.threshold:
        # The cues and the exit were tuned for the model's threshold, and would skip what a lower one flags.
        allowed = {"int8": allowed.get("int8")}
    int8 = GraphDetector(detector.folder, True, allowed.get("exit_below", 0)) if allowed.get("int8") else None
    return Shortcuts(threshold, bool(allowed.get("cues")), int8)
