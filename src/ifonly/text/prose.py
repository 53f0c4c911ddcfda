"""Tell sentences from the citations, headings, numbers and rules of dashes that stand between them."""

import re

from ifonly.text.boundaries import CLOSERS
from ifonly.text.forms import has_weak_cue

_WORD = re.compile(r"[^\W\d_]{2,}|\bI\b")
# These stay in lower case in a title or a citation, so they are no sign of a sentence.
_MINOR_WORDS = "a|an|and|at|by|for|from|in|of|on|or|the|to|with|also|see|id|et|al|supra"
_LOWER_CASE_WORD = re.compile(rf"(?<![\w'\u2019.-])(?!(?:{_MINOR_WORDS})\b)[a-z]{{2,}}")
_CITATION = re.compile(r"\d.*\d|\bv\. |\b(?:Id|Ibid)\.")


def is_prose(sentence: str) -> bool:
    """Say whether a piece of text is a sentence that someone wrote or said. In doubt, it is."""
    if not _WORD.search(sentence):
        return False
    if has_weak_cue(sentence) or _LOWER_CASE_WORD.search(sentence):
        return True
    return sentence.rstrip(CLOSERS).endswith((".", "!", "?")) and not _CITATION.search(sentence)
