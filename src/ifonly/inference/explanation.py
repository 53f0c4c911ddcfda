"""Measure each word's effect on a sentence's probability, by leaving the words out one at a time."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ifonly.inference.highlights import Html

_WORD = re.compile("\\w+(?:['\u2019]\\w+)*")
_LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True, slots=True)
class Word:
    """A word's `effect` is how far the log-odds fall without it. It is above 0 for a counterfactual cue."""

    text: str
    start: int
    end: int
    probability_without: float
    effect: float


@dataclass(frozen=True)
class Explanation:
    """Each word's effect on the probability. Jupyter shows the sentence shaded by these effects."""

    sentence: str
    probability: float
    words: list[Word]

    def _repr_html_(self) -> str:
        # Effects below one unit of log-odds stay pale, even where no word has more.
        largest = max([1.0, *(abs(word.effect) for word in self.words)])
        shaded, position = Html(), 0
        for word in self.words:
            colour = "31,102,179" if word.effect > 0 else "217,130,43"
            shaded += Html(
                '{}<span title="{:.3f} without it" style="background:rgba({},{:.2f})">{}</span>'
            ).format(
                self.sentence[position : word.start],
                word.probability_without,
                colour,
                0.6 * abs(word.effect) / largest,
                word.text,
            )
            position = word.end + 1
        # The words are named too, for readers who see no colours, as on GitHub.
        ranked = sorted((word for word in self.words if word.effect > 0), key=lambda word: -word.effect)
        named = f" It rests most on: {', '.join(word.text for word in ranked[:3])}." if ranked else ""
        note = f"Probability {self.probability:.3f}. Blue words raise it; orange ones lower it.{named}"
        page = Html("<p>{}{}</p><p><small>{}</small></p>")
        return page.format(shaded, self.sentence[position:], note)._repr_html_()


def explain(sentence: str, probabilities: Callable[[list[str]], Iterable[float]]) -> Explanation:
    found = list(_WORD.finditer(sentence))
    shortened = [sentence[: word.start()] + sentence[word.end() :] for word in found]
    whole, *without = map(float, probabilities([sentence, *shortened]))
    words = [
        Word(word[0], word.start(), word.end() - 1, probability, _log_odds(whole) - _log_odds(probability))
        for word, probability in zip(found, without, strict=True)
    ]
    return Explanation(sentence, whole, words)


def _log_odds(probability: float) -> float:
    return math.log(max(probability, _LEAST_PROBABILITY) / max(1 - probability, _LEAST_PROBABILITY))
