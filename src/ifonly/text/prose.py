"""Tell sentences from the citations, headings, numbers and rules of dashes that stand between them."""

import re

from ifonly.text.boundaries import CLOSERS, ITEM_NUMBER, SMILEY
from ifonly.text.forms import has_weak_cue

_LINK = re.compile(r"(?:https?://|www\.)\S+")
_WORD = re.compile(r"[^\W\d_]{2}|\bI\b(?![.)])")
# Headings and citations do not address anyone: "THANK YOU", "I'M HERE", "Yes, Your Honor", "Nice :)".
_CONVERSATION = re.compile(
    r"\b(?i:you|we|he|she|they|it's|yes|yeah|thanks|please|sorry|oh|ok|okay|hi|hello|lol|wow|omg)\b(?![.-]\w)"
    rf"|(?i:n['\u2019]t)\b|(?:^|\W)I(?:['\u2019]| [A-Z]{{2}})|\b(?:IS|ARE|WAS|THIS|THAT|MY|ME)\b|\s{SMILEY}$"
)
# Titles and citations have these in lower case too, so they are no sign of a sentence.
_MINOR_WORDS = (
    "an|and|as|at|by|for|from|in|of|on|or|the|to|with|de|van|see|also|generally|accord|id|et|al|ex|re|supra"
    r"|ante|post|infra|slip|note|denied|citing|quoting|aff['\u2019]d|(?:cert|op|ed|vol|no|pp|pt|tit|seq|rel)(?=\.)"
)
_LOWER_CASE_WORD = re.compile(rf"(?<![\w'\u2019.&-])(?!(?:{_MINOR_WORDS})\b)[a-z]{{2,}}")
# "Ott v. Vale", "Id.", "9 F.3d 1", "§ 12", "Br. at 31", "(2014)" or "(Washington, D.C.: 2022)".
_CITATION = re.compile(
    r"\bv\. |\b(?:Id|Ibid)\b|\d [A-Z][\w. ]{0,20}\.\w{0,2} \d|[\u00a7\u00b6]|[.,] at \d"
    r"|\b[12]\d{3}\)|^\W*See\b.*\d"
)
# A note such as "(emphasis added)" is part of a citation. A longer one says something of its own.
_SHORT_NOTE = re.compile(r"\((?:[^\s()]+\s+){0,5}[^\s()]+\)")
_NUMBER = re.compile(r"(?<!\S)[^\w\s]*\d")
_NUMBERED_HEADING = re.compile(rf"\W*{ITEM_NUMBER}[.)]\s")
_ROMAN_NUMERAL = re.compile(r"\W*(?:[IVX]+|[ivx]+)[.)]*")


def is_prose(sentence: str, may_be_heading: bool = True) -> bool:
    """Say whether a piece of text is a sentence that someone wrote or said. In doubt, it is.

    Text with a cue word is always prose, so that no likely counterfactual is left out of a rate.
    """
    text = " ".join(_LINK.sub("", sentence).split())
    if not _WORD.search(text) or _ROMAN_NUMERAL.fullmatch(text):
        return False
    if has_weak_cue(text) or is_conversational(text):
        return True
    if _CITATION.search(text):
        return bool(_LOWER_CASE_WORD.search(_SHORT_NOTE.sub("", text)))
    return not (may_be_heading and _is_heading_or_table_row(text))


def _is_heading_or_table_row(text: str) -> bool:
    ending, word_count = text.rstrip(CLOSERS), len(text.split())
    has_lower_case_word = bool(_LOWER_CASE_WORD.search(text))
    if ending.endswith(("?", "!", "--", "\u2014", "...", "\u2026")):
        return False
    if ending.endswith("."):  # "A. The Scheme." and "THE NEAR EAST.", but not "Poor Tom." or "NO."
        is_in_capitals = text.isupper() and word_count > 2
        return is_in_capitals or (bool(_NUMBERED_HEADING.match(text)) and not has_lower_case_word)
    is_table_row = len(_NUMBER.findall(text)) >= max(2, word_count / 3)  # "Small schools 404 3 1"
    return is_table_row or not has_lower_case_word


def is_conversational(text: str) -> bool:
    """Say whether text has a word that is typical of talk, such as "you" or "thanks"."""
    return bool(_CONVERSATION.search(text))
