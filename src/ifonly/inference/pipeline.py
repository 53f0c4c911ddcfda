"""Turn sentences into results. Every prediction on a user's text goes through `predict`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ifonly.columns import ABSENT
from ifonly.inference.candidates import finding_offsets, has_letter
from ifonly.inference.detections import Detect, Detection, detect_in_pieces
from ifonly.inference.engines import find_candidates
from ifonly.inference.results import Result, Span
from ifonly.text.language import is_foreign
from ifonly.text.normalising import Normalised, normalise

# A very long sentence is scored in overlapping pieces of this many characters, to locate its counterfactual.
# If a piece has more tokens than a model reads at once, that model cuts it again.
_PIECE, _PIECE_STEP = 500, 300


def predict(
    sentences: list[str], detect: Detect, threshold: float, pointers: Callable[[], Any] | None
) -> list[Result]:
    """Score each English sentence with `detect`, and mark the spans of the counterfactuals.

    `pointers` returns the span model, and is called only if that is needed. With None, there are no spans.
    """
    normalised = [normalise(sentence) for sentence in sentences]
    english = [row for row, sentence in enumerate(normalised) if not is_foreign(sentence.text)]
    found = detect_sentences([normalised[row].text for row in english], detect)
    results = [Result(sentence, None, None, is_english=False) for sentence in sentences]
    extracts, flagged = {}, []
    for row, detection, piece_start in zip(english, *found, strict=True):
        is_flagged = detection.probability >= threshold
        results[row] = Result(sentences[row], is_flagged, float(f"{detection.probability:.4g}"))
        if is_flagged:
            extracts[row] = _extract_for_spans(normalised[row], piece_start)
            flagged.append(detection)
    if not (flagged and pointers):
        return results
    model, texts = pointers(), [sentences[row][extract] for row, extract in extracts.items()]
    for row, text, candidates in zip(extracts, texts, find_candidates(model, texts, flagged), strict=True):
        offsets = finding_offsets(text, candidates, model.no_consequent_threshold, model.clean_up)
        shift = extracts[row].start
        antecedent, consequent = (
            None if start == ABSENT else Span(text[start : end + 1], shift + start, shift + end)
            for start, end in (offsets[:2], offsets[2:])
        )
        results[row] = replace(results[row], antecedent=antecedent, consequent=consequent)
    return results


def detect_sentences(sentences: list[str], detect: Detect) -> tuple[list[Detection], list[int]]:
    """Return the detection of each normalised sentence's likeliest piece, and where that piece starts."""
    return detect_in_pieces(sentences, _cut_into_pieces, detect)


def _cut_into_pieces(sentence: str) -> list[slice]:
    if not has_letter(sentence):
        return []  # without a letter, its probability stays 0
    starts = range(0, max(1, len(sentence) - _PIECE + _PIECE_STEP), _PIECE_STEP)
    return [slice(start, start + _PIECE) for start in starts]


def _extract_for_spans(sentence: Normalised, likeliest_start: int) -> slice:
    """Choose what the span model reads: the sentence, or the text around a very long one's best piece."""
    if len(sentence.text) <= 3 * _PIECE:
        return slice(0, None)
    first = max(0, likeliest_start - _PIECE)
    start, end = sentence.as_given((first, min(first + 3 * _PIECE, len(sentence.text)) - 1))
    return slice(start, end + 1)
