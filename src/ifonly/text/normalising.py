"""Put text into the one form in which models read it, in training and in prediction alike.

It has one space between words and composed accents, so that the way a text was wrapped or typed does not
change a model's answer.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ifonly.columns import Bounds

# JSON can hold a lone surrogate, such as half of an emoji, and tokenizers reject it.
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Normalised:
    """Normalised `text`. Its character i came from offsets `firsts[i]` to `lasts[i]` of the given text."""

    text: str
    firsts: Sequence[int]
    lasts: Sequence[int]

    def as_given(self, bounds: Bounds) -> Bounds:
        """Convert bounds in `text` to bounds in the given text."""
        return self.firsts[bounds[0]], self.lasts[bounds[1]]


def sentence_key(sentence: str) -> str:
    """Return a key that is equal for sentences that differ only in case, spacing or punctuation."""
    return "".join(filter(str.isalnum, sentence.lower()))


def normalise(given: str) -> Normalised:
    given = _SURROGATE.sub("\ufffd", given)
    spaced = " ".join(given.split())
    if len(spaced) == len(given) and unicodedata.is_normalized("NFC", spaced):
        return Normalised(spaced, range(len(given)), range(len(given)))
    characters, firsts, lasts = [], [], []
    for first, last in _letters_and_gaps(given):
        composed = " " if given[first].isspace() else unicodedata.normalize("NFC", given[first : last + 1])
        characters.append(composed)
        firsts += [first] * len(composed)
        lasts += [last] * len(composed)
    return Normalised("".join(characters), firsts, lasts)


def _letters_and_gaps(given: str) -> list[Bounds]:
    """Find each character together with its accents, and each run of white space between two words."""
    found: list[Bounds] = []
    for at in range(len(given) - len(given.lstrip()), len(given.rstrip())):
        extends_previous = (
            given[at].isspace() if given[at - 1].isspace() else unicodedata.combining(given[at])
        )
        if found and extends_previous:
            found[-1] = (found[-1][0], at)
        else:
            found.append((at, at))
    return found
