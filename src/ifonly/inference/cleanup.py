"""Tidy the boundaries of predicted spans."""

from collections.abc import Callable

from ifonly.columns import NO_SPAN, Bounds, Offsets, offsets_fault
from ifonly.errors import IfonlyError

_LOOSE = " ,;:.!?-\u2013\u2014"


def whole_words(sentence: str, span: Bounds) -> Bounds:
    """Grow a span that starts or ends inside a word to take in all of that word."""
    start, end = span
    while start > 0 and sentence[start - 1 : start + 1].isalnum():
        start -= 1
    while end < len(sentence) - 1 and sentence[end : end + 2].isalnum():
        end += 1
    return start, end


def without_punctuation(sentence: str, span: Bounds) -> Bounds:
    """Grow a span to whole words, and drop the commas, stops and dashes at either end."""
    start, end = whole_words(sentence, span)
    text = sentence[start : end + 1]
    if not text.strip(_LOOSE):
        return span
    return start + len(text) - len(text.lstrip(_LOOSE)), start + len(text.rstrip(_LOOSE)) - 1


CLEAN_UPS: dict[str, Callable[[str, Bounds], Bounds]] = {
    "none": lambda sentence, span: span,
    "words": whole_words,
    "punctuation": without_punctuation,
}


def cleaned(sentence: str, offsets: Offsets, clean_up: str) -> Offsets:
    """Apply one of CLEAN_UPS to `offsets`, unless that would make the row illegal."""
    if clean_up not in CLEAN_UPS:
        raise IfonlyError(f"{clean_up!r} is not a clean-up. There are: {', '.join(CLEAN_UPS)}.")
    antecedent, consequent = (
        span if span == NO_SPAN else CLEAN_UPS[clean_up](sentence, span)
        for span in (offsets[:2], offsets[2:])
    )
    tidy = (*antecedent, *consequent)
    return offsets if offsets_fault(tidy, len(sentence)) else tidy
