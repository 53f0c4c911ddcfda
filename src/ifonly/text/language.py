"""Notice sentences that are not English, which the models would otherwise score as if they were."""

import re
import unicodedata
from functools import cache

import pycld2
from spellchecker import SpellChecker

from ifonly.text.forms import has_cue, has_strong_cue

_CHARACTERS_READ = 300
_ENGLISH = ("en", "sco", "un")  # CLD2 often takes English for Scots, and "un" is its word for unknown.
# On fewer words than this, CLD2 is unreliable, so only a widely written language is accepted.
_ENOUGH_WORDS = 5
_WIDELY_WRITTEN = re.compile("ca|cs|da|de|es|fi|fr|gl|hr|hu|id|it|ms|nl|nn|no|pl|pt|ro|sk|sv|sw|tl|tr|vi")
# A word counts as English from this frequency in the dictionary. Many rarer ones occur in other languages.
_LOWEST_FREQUENCY = 500
_MOST_ENGLISH = 0.6  # In a foreign sentence, up to this share of the words happen to be English ones too.

_LATIN = "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u024f\u1e00-\u1eff"
_CODE = re.compile(r"[!-~]*(?:[0-9@/_=#]|[A-Za-z]\.[A-Za-z])[!-~]*")  # Links, numbers and identifiers.
_LATIN_WORD = re.compile(rf"[{_LATIN}]+(?:'[{_LATIN}]+)?")
_OTHER_WORD = re.compile(rf"[^\W\d_{_LATIN}][^\s!-~{_LATIN}]+")


def is_foreign(sentence: str) -> bool:
    """Say whether a sentence is in another language. In doubt, it counts as English.

    CLD2 alone takes one English sentence in seventy for foreign, so a dictionary has to agree.
    """
    start = sentence[:_CHARACTERS_READ]
    if _guess_language(start) in _ENGLISH or has_strong_cue(sentence) or has_cue(sentence, "if"):
        return False
    start = _CODE.sub(" ", unicodedata.normalize("NFKC", start).replace("\u2019", "'"))
    latin, other = _without_names(_LATIN_WORD.findall(start)), _OTHER_WORD.findall(start)
    words = latin + other
    language = _guess_language(" ".join(words))
    is_enough = len(words) >= (2 if _WIDELY_WRITTEN.fullmatch(language) else _ENOUGH_WORDS)
    if language in _ENGLISH or not (other or is_enough):
        return False
    english = sum(load_dictionary()[word] >= _LOWEST_FREQUENCY for word in latin)
    # One odd word beside an English one is more often slang or a typo than another language.
    return english <= (_MOST_ENGLISH * len(words) if other or len(words) > 2 else 0)


def _guess_language(text: str) -> str:
    if not text.isprintable():  # CLD2 refuses control characters.
        text = "".join(character if character.isprintable() else " " for character in text)
    _, _, ((_, code, *_), *_) = pycld2.detect(text, isPlainText=True, bestEffort=True)
    return code


def _without_names(words: list[str]) -> list[str]:
    """Drop initials, and the words with a capital after the first: names look foreign in any language."""
    is_in_capitals = len(words) >= _ENOUGH_WORDS and all(map(str.isupper, words))
    return [
        word
        for at, word in enumerate(words)
        if len(word) > 1 and (not at or word.islower() or is_in_capitals)
    ]


@cache
def load_dictionary() -> SpellChecker:
    return SpellChecker()
