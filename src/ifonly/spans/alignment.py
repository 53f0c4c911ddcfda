"""The one alignment between character offsets and an encoder's tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ifonly.data.columns import NO_SPAN, Span
from ifonly.training.batching import Example
from ifonly.training.encoder import Encoder


@dataclass(frozen=True)
class Window:
    """As much of a sentence as the encoder reads at once."""

    example: Example
    # Inclusive characters by token position. Special and blank tokens are left out: no span may start
    # or end on one.
    characters: dict[int, Span]

    def tokens_of(self, span: Span, sentence: str) -> tuple[int | None, int | None]:
        """The positions of the span's first and last token; None for an end outside this window."""
        trimmed = None if span == NO_SPAN else trim(sentence, *span)
        if trimmed is None or not self.characters:
            return None, None
        start, end = trimmed
        inside = [token for token, (first, last) in self.characters.items() if last >= start and first <= end]
        if not inside:
            return None, None
        window_start, window_end = min(self.characters.values())[0], max(self.characters.values())[1]
        return inside[0] if start >= window_start else None, inside[-1] if end <= window_end else None


def trim(sentence: str, start: int, end: int) -> Span | None:
    """The inclusive span without the white space at its ends, or None if nothing is left."""
    text = sentence[start : end + 1]
    if not text.strip():
        return None
    return start + len(text) - len(text.lstrip()), start + len(text.rstrip()) - 1


def windows(encoder: Encoder, sentences: Iterable[str], max_length: int) -> list[list[Window]]:
    """Each sentence's windows: one if it fits in `max_length` tokens, else several that overlap."""
    texts = list(sentences)
    if not texts:
        return []
    overlap = min(max_length, encoder.tokenizer.model_max_length) // 3
    encoding = encoder.tokenize(
        texts, max_length, stride=overlap, return_overflowing_tokens=True, return_offsets_mapping=True
    )
    result: list[list[Window]] = [[] for _ in texts]
    for row, index in enumerate(encoding["overflow_to_sample_mapping"]):
        characters = _characters(texts[index], encoding["offset_mapping"][row], encoding.sequence_ids(row))
        result[index].append(Window(encoder.example(encoding, row), characters))
    return result


def _characters(
    sentence: str, offsets: Sequence[Span], sequence_ids: Sequence[int | None]
) -> dict[int, Span]:
    return {
        token: span
        for token, (start, stop) in enumerate(offsets)
        if sequence_ids[token] is not None and (span := trim(sentence, start, stop - 1))
    }
