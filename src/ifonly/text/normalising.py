"""Put text into the one form in which models read it, in training and in prediction alike.

It has one space between words and composed accents, so that the way a text was wrapped or typed does not
change a model's answer.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ifonly.columns import Bounds

# Half an emoji, which JSON can hold, is no character to a tokenizer.
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Normalised:
    """This is normalised `text`. Each character stands for the given text's, from `firsts` to `lasts`."""

    text: str
    firsts: Sequence[int]
    lasts: Sequence[int]

    def as_given(self, bounds: Bounds) -> Bounds:
        """Move the bounds of a part of `text` to where that part stands in the given text."""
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
        goes_on = given[at].isspace() if given[at - 1].isspace() else unicodedata.combining(given[at])
        if found and goes_on:
            found[-1] = (found[-1][0], at)
        else:
            found.append((at, at))
    return found
