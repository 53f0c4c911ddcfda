"""Notice text that is not English, which the models would score without a complaint."""

import warnings
from collections.abc import Iterable

import pycld2

# In shorter text, names and exclamations look foreign. An English sentence is often taken for Scots.
_FEWEST_BYTES = 25
_ENGLISH = ("en", "sco")
_CHARACTERS_READ = 300


class LanguageWarning(UserWarning):
    """A sentence is in another language than English."""


def warn_unless_english(sentences: Iterable[str]) -> bool:
    """Warn of the first sentence that is plainly in another language, and say whether there was one."""
    for sentence in sentences:
        start = sentence[:_CHARACTERS_READ]
        if not start.isprintable():  # the library refuses control characters
            start = "".join(character if character.isprintable() else " " for character in start)
        is_reliable, letter_bytes, languages = pycld2.detect(start, isPlainText=True)
        if (
            is_reliable
            and letter_bytes >= _FEWEST_BYTES
            and not any(code in _ENGLISH for _, code, *_ in languages)
        ):
            warnings.warn(
                f"{start[:60]!r} seems to be {languages[0][0].title()}. The model reads only English, so its "
                "verdicts on such text mean nothing.",
                LanguageWarning,
                stacklevel=2,
            )
            return True
    return False


def is_foreign(sentence: str) -> bool:
    """Say whether a sentence is plainly in another language than English."""
    start = sentence[:_CHARACTERS_READ]
    if not start.isprintable():  # the library refuses control characters
        start = "".join(character if character.isprintable() else " " for character in start)
    is_reliable, letter_bytes, languages = pycld2.detect(start, isPlainText=True)
    is_english = any(code in _ENGLISH for _, code, *_ in languages)
    return is_reliable and letter_bytes >= _FEWEST_BYTES and not is_english
