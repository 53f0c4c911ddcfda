"""Notice text that is not English, which the models would score without a complaint."""

import warnings
from collections.abc import Iterable
from functools import cache
from typing import Any

# Fewer words, or less certainty, would make names and headings look foreign.
_FEWEST_WORDS, _LEAST_CERTAINTY = 6, 0.9
_CHARACTERS_READ = 300


class LanguageWarning(UserWarning):
    """A sentence is in another language than English."""


def warn_unless_english(sentences: Iterable[str]) -> bool:
    """Warn of the first sentence that is plainly in another language, and say whether there was one."""
    for sentence in sentences:
        start = sentence[:_CHARACTERS_READ]
        # Chinese and Japanese put no spaces between words, so letters beyond Latin count as words too.
        if (
            len(start.split()) + sum(letter >= "\u0370" and letter.isalpha() for letter in start)
            >= _FEWEST_WORDS
        ):
            language, certainty = _identifier().classify(start.lower())
            if language != "en" and certainty >= _LEAST_CERTAINTY:
                warnings.warn(
                    f"The model reads only English, and {start[:60]!r} seems to be in another language "
                    f"({language}). Its verdicts on such text mean nothing.",
                    LanguageWarning,
                    stacklevel=2,
                )
                return True
    return False


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
