"""Align characters and tokens: spans to targets, and pointers' logits to candidates."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ifonly.columns import NO_SPAN, Bounds, trim
from ifonly.errors import IfonlyError
from ifonly.inference.candidates import Candidates, Distribution
from ifonly.inference.examples import Example, overlap
from ifonly.text.normalising import Normalised, normalise

if TYPE_CHECKING:  # exported models align without torch
    from ifonly.models.encoder import Encoder

FORBIDDEN = -1e4  # the logit of a token that no pointer may choose
IGNORED = -100  # the target of a pointer whose right token is unknown
_LEAST_ROOM = 4


@dataclass(frozen=True)
class Window:
    """As much of a sentence as the model reads at once."""

    example: Example
    # This maps a token's position to its first and last character. Special and blank tokens are left out,
    # since no span may start or end on one.
    characters: dict[int, Bounds]

    def text_mask(self) -> list[int]:
        return [int(at in self.characters) for at in range(len(self.example["input_ids"]))]

    def tokens_in(self, span: Bounds) -> list[int]:
        """Return the positions of the tokens that share a character with `span`."""
        return [at for at, (first, last) in self.characters.items() if last >= span[0] and first <= span[1]]

    def tokens_of(self, span: Bounds, sentence: str) -> tuple[int | None, int | None]:
        """Return the positions of the span's first and last token, with None for one outside this window."""
        trimmed = None if span == NO_SPAN else trim(sentence, *span)
        if trimmed is None or not (inside := self.tokens_in(trimmed)):
            return None, None
        start, end = trimmed
        window_start, window_end = min(self.characters.values())[0], max(self.characters.values())[1]
        return inside[0] if start >= window_start else None, inside[-1] if end <= window_end else None


def windows(
    encoder: "Encoder", sentences: Iterable[str], max_length: int, query: str | None = None
) -> list[list[Window]]:
    """Cut each sentence into windows: one if it fits in `max_length` tokens, or else several that overlap.

    A `query` stands before the sentence in every window, and has no characters.
    """
    if encoder.is_causal:
        raise IfonlyError(
            f"The backbone {encoder.tokenizer.name_or_path!r} is a decoder, so it cannot mark spans: it "
            "would have to choose where one starts before reading it. Choose an encoder, such as BERT."
        )
    normalised = [normalise(sentence) for sentence in sentences]
    texts = [sentence.text for sentence in normalised]
    if not texts:
        return []
    tokenizer = encoder.tokenizer
    room = min(max_length, tokenizer.model_max_length)
    pair: dict[str, Any] = {}
    if query is not None:
        room -= len(tokenizer.tokenize(query)) + tokenizer.num_special_tokens_to_add(pair=True)
        pair = {"text_pair": texts, "truncation": "only_second"}
    if room < _LEAST_ROOM:
        raise IfonlyError(f"max_length is {max_length}, which leaves no room for the sentence.")
    encoding = encoder.tokenize(
        texts if query is None else [query] * len(texts),
        max_length,
        stride=overlap(room),
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
        **pair,
    )
    result: list[list[Window]] = [[] for _ in texts]
    for row, index in enumerate(encoding["overflow_to_sample_mapping"]):
        is_text = [sequence == (0 if query is None else 1) for sequence in encoding.sequence_ids(row)]
        offsets = encoding["offset_mapping"][row]
        result[index].append(align(encoder.example(encoding, row), normalised[index], offsets, is_text))
    return result


def align(
    example: Example, sentence: Normalised, offsets: Sequence[Bounds], is_text: Iterable[bool]
) -> Window:
    """Make a window from tokens of the normalised `sentence`, with offsets into the text as it was given."""
    characters = {
        token: sentence.as_given(span)
        for token, ((start, stop), in_text) in enumerate(zip(offsets, is_text, strict=True))
        if in_text and (span := trim(sentence.text, start, stop - 1))
    }
    return Window(example, characters)


def pointer_input(window: Window) -> Example:
    """Make a window's input. A pointer may choose a text token, or the classification token: no span."""
    allowed = window.text_mask()
    allowed[window.example["cls_index"]] = 1
    return window.example | {"allowed": allowed}


def pointer_targets(window: Window, spans: Sequence[Bounds | None], sentence: str) -> dict[str, np.ndarray]:
    """Find the right token for the start and for the end of each of `spans`. An unknown span is None."""
    pairs = [(IGNORED, IGNORED) if span is None else window.tokens_of(span, sentence) for span in spans]
    tokens = [token for pair in pairs for token in pair]
    return {"targets": np.array([window.example["cls_index"] if at is None else at for at in tokens])}


def boundaries(sentence_windows: Sequence[Window], logits: Sequence[np.ndarray]) -> list[Distribution]:
    """Give each character its highest probability in any window. Pointers alternate: start, end."""
    merged: list[Distribution] = [{} for _ in logits[0]]
    for window, window_logits in zip(sentence_windows, logits, strict=True):
        for pointer, probabilities in enumerate(_softmax(window_logits).tolist()):
            for token, characters in window.characters.items():
                character = characters[pointer % 2]
                merged[pointer][character] = max(merged[pointer].get(character, 0.0), probabilities[token])
    return merged


def merged_candidates(sentence_windows: Sequence[Window], logits: Sequence[np.ndarray]) -> Candidates:
    """Merge the windows of one sentence. It lacks a consequent only if every window does."""
    probabilities = [_softmax(window_logits) for window_logits in logits]  # each is (pointers, tokens)
    pairs = list(zip(sentence_windows, probabilities, strict=True))
    no_span = np.array([by_pointer[:, window.example["cls_index"]] for window, by_pointer in pairs])
    merged = boundaries(sentence_windows, logits)
    candidates = Candidates.likeliest(merged[:4], no_span[:, 2:4].min(axis=0).mean())
    if len(merged) == 4:
        return candidates
    # A window that misses the antecedent would report a lone consequent. So use the window that is most
    # confident of the antecedent's start.
    confidence = [by_pointer[0, list(window.characters)].max(initial=0) for window, by_pointer in pairs]
    lone = Candidates.likeliest(merged[4:], no_span[np.argmax(confidence), 4:].mean())
    return replace(candidates, lone_consequent=(lone.boundaries[0], lone.boundaries[1], lone.no_consequent))


def predict_candidates(
    by_sentence: Sequence[Sequence[Window]], model: Callable[[list[Example]], list[np.ndarray]]
) -> list[Candidates]:
    """Give `model` the windows of all sentences at once, and gather each sentence's candidates."""
    logits = iter(model([pointer_input(window) for windows in by_sentence for window in windows]))
    return [merged_candidates(windows, [next(logits) for _ in windows]) for windows in by_sentence]


def _softmax(logits: np.ndarray) -> np.ndarray:
    # scipy has one too, but importing it would slow the start of `ifonly predict`.
    weights = np.exp(logits.astype(float) - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
