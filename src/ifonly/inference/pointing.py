"""Make pointer models' inputs and read their logits. This needs no torch, so exported models share it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ifonly.columns import Bounds
from ifonly.inference.alignment import Window
from ifonly.inference.candidates import Candidates, Distribution

FORBIDDEN = -1e4  # the logit of a token that no pointer may rest on


def pointer_input(window: Window) -> dict[str, Any]:
    """Make a window's input. Pointers may rest on the text, or on the classification token for "not here"."""
    allowed = window.text_mask()
    allowed[window.example["cls_index"]] = 1
    return window.example | {"allowed": allowed}


def pointer_targets(window: Window, spans: Sequence[Bounds], sentence: str) -> dict[str, np.ndarray]:
    """Find the right token for the start and for the end of each of `spans`."""
    tokens = [token for span in spans for token in window.tokens_of(span, sentence)]
    return {"targets": np.array([window.example["cls_index"] if at is None else at for at in tokens])}


def boundaries(its_windows: Sequence[Window], logits: Sequence[np.ndarray]) -> list[Distribution]:
    """Give each character its highest probability in any window. The pointers are starts and ends in turn."""
    merged: list[Distribution] = [{} for _ in logits[0]]
    for window, window_logits in zip(its_windows, logits, strict=True):
        for pointer, chances in enumerate(_softmax(window_logits).tolist()):
            for token, characters in window.characters.items():
                character = characters[pointer % 2]
                merged[pointer][character] = max(merged[pointer].get(character, 0.0), chances[token])
    return merged


def four_pointer_candidates(its_windows: Sequence[Window], logits: Sequence[np.ndarray]) -> Candidates:
    """Merge the windows of one sentence. It lacks a consequent only if every window does."""
    not_here = [
        _softmax(window_logits)[2:, window.example["cls_index"]]
        for window, window_logits in zip(its_windows, logits, strict=True)
    ]
    return Candidates.likeliest(boundaries(its_windows, logits), np.min(not_here, axis=0).mean())


def pointed_candidates(
    by_sentence: Sequence[Sequence[Window]], model: Callable[[list[dict[str, Any]]], list[np.ndarray]]
) -> list[Candidates]:
    """Give `model` the windows of all sentences at once, and gather each sentence's candidates."""
    logits = iter(model([pointer_input(window) for windows in by_sentence for window in windows]))
    return [four_pointer_candidates(windows, [next(logits) for _ in windows]) for windows in by_sentence]


def _softmax(logits: np.ndarray) -> np.ndarray:
    # This is not scipy's, whose import would delay the first answer of `ifonly predict`.
    weights = np.exp(logits.astype(float) - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
