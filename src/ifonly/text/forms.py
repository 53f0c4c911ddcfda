"""Find IITK-RSA's four sentence forms, and the cue words that hint at a counterfactual."""

import re
from collections.abc import Iterable

import numpy as np

from ifonly.errors import IfonlyError

FORMS = ("if, then modal", "modal, then if", "wish", "other")

_IF = r"\bif\b"
_MODAL = r"(?:\b(?:would|could|should|might|may|must|ought)(?:n['\u2019]t)?\b|['\u2019]d\b)"
_WISH = r"\bwish(?:es|ed|ing)?\b"
# This matches "would never have" and "I'd have", and also "shoulda" and "could of".
_MODAL_HAVE = (
    r"\b(?:would|could|should|might|ought to)(?:n['\u2019]?t| not)?"
    r"(?:(?: \w+)? have| ?(?:['\u2019]?ve|have|of|a))\b|['\u2019]d have\b"
)

CUES = {
    "if": _IF,
    "if only": r"\bif only\b",
    "even if": r"\beven if\b",
    "wish": _WISH,
    "modal": _MODAL,
    "modal + have": _MODAL_HAVE,
    "had": r"\bhad(?:n['\u2019]t)?\b",
    "were": r"\bwere(?:n['\u2019]t)?\b",
    "without": r"\bwithout\b",
    "but for": r"\bbut for\b",
    "will": r"\bwill\b",
    "unless": r"\bunless\b",
}


# In text of any kind, most counterfactuals have one of these.
_STRONG_CUE = re.compile("|".join(CUES[cue] for cue in ("wish", "if only", "modal + have")), re.IGNORECASE)
# Nearly every counterfactual has one of these, and only about one sentence in ten of ordinary text does.
_WEAK_CUE = re.compile(
    r"\b(?:if\b|wish|would|could|should|might|ought|suppos|otherwise|but for\b)|['\u2019]d\b", re.IGNORECASE
)


def has_strong_cue(sentence: str) -> bool:
    return bool(_STRONG_CUE.search(sentence))


def has_weak_cue(sentence: str) -> bool:
    return bool(_WEAK_CUE.search(sentence))


def cue_positions(sentence: str, cue: str) -> list[int]:
    return [match.start() for match in re.finditer(CUES[cue], sentence, re.IGNORECASE)]


def has_cue(sentence: str, cue: str) -> bool:
    return bool(cue_positions(sentence, cue))


def sentence_form(sentence: str) -> str:
    """Return the first of FORMS that fits."""
    patterns = (f"{_IF}.*{_MODAL}", f"{_MODAL}.*{_IF}", _WISH)
    for form, pattern in zip(FORMS, patterns, strict=False):
        if re.search(pattern, sentence, re.IGNORECASE | re.DOTALL):
            return form
    return FORMS[-1]


def has_form(sentences: Iterable[str], form: str) -> np.ndarray:
    """Mark the sentences of `form`. Every sentence has the form "any"."""
    if form not in ("any", *FORMS):
        raise IfonlyError(f"form is {form!r}, but must be 'any' or one of: {', '.join(map(repr, FORMS))}.")
    return np.array([form == "any" or sentence_form(sentence) == form for sentence in sentences], dtype=bool)


def cue_is_quoted(sentence: str) -> bool:
    """Say whether an "if", a wish or a modal stands in double quotes. An unclosed quote runs to the end."""
    quoted = re.split('["\u201c\u201d]', sentence)[1::2]
    return any(has_cue(passage, cue) for passage in quoted for cue in ("if", "wish", "modal"))
