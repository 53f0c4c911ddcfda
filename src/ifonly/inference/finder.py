"""Find counterfactuals in any text: `ifonly.load()` once, then call the result."""

import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ifonly.data.columns import ABSENT
from ifonly.inference import engines
from ifonly.inference.results import Result, Results, Span
from ifonly.model.record import default_model, read_model_record
from ifonly.model.shortcuts import SHORTCUTS, Shortcuts
from ifonly.spans.decoding import decode
from ifonly.text.sentences import Sentence, plain_text, split_text

# A detector reads about this many characters, so a longer sentence is read in pieces that overlap.
_PIECE, _PIECE_STEP = 500, 300
# Small groups first, for an early answer. Large ones sort into batches with little padding.
_FIRST_GROUP, _LARGEST_GROUP, _GROUP_CHARACTERS = 32, 2048, 500_000


class SampleModelWarning(UserWarning):
    """The model learned from the bundled sample, which is too small for real use."""


def load(model: str | Path | None = None, exact: bool = False) -> "Finder":
    """Open a saved model; by default, the one that `./run_all.sh` left. `exact` turns the short cuts off."""
    finder = Finder(default_model() if model is None else Path(model).expanduser(), exact)
    if finder.warning:
        warnings.warn(finder.warning, SampleModelWarning, stacklevel=2)
    return finder


class Finder:
    def __init__(self, folder: Path, exact: bool = False) -> None:
        self.folder, self.record = folder, read_model_record(folder)
        self.has_spans = "spans" in self.record
        self._detector = engines.open_detector(folder / "detector")
        self.threshold: float = self._detector.threshold
        # On a GPU the detector alone is faster than the short cuts are on the CPU.
        self.uses_shortcuts = not exact and (folder / SHORTCUTS).is_dir() and not engines.has_cuda()
        self._shortcuts = Shortcuts.load(folder / SHORTCUTS) if self.uses_shortcuts else None

    def __repr__(self) -> str:
        return f"Finder({str(self.folder)!r}, exact={not self.uses_shortcuts})"

    @property
    def warning(self) -> str | None:
        if self.record["data"] != "sample":
            return None
        return (
            "This model was trained on the bundled, model-labelled sample. Expect many errors on real text."
        )

    def __call__(self, texts: str | Iterable[str], split: bool = True, spans: bool = True) -> Results:
        """A result for each sentence of `texts`.

        With `split` off, each text is one sentence. With `spans` off, it only detects, which is faster.
        """
        return Results(self.stream(texts, split, spans))

    def stream(self, texts: str | Iterable[str], split: bool = True, spans: bool = True) -> Iterator[Result]:
        """The same results one by one, in constant memory."""
        for group in _groups(_sentences([texts] if isinstance(texts, str) else texts, split)):
            results = self._results([sentence.text for _, sentence in group], spans and self.has_spans)
            for (index, sentence), result in zip(group, results, strict=True):
                yield replace(result, text_index=index, start=sentence.start)

    def _probabilities(self, sentences: list[str]) -> np.ndarray:
        exact: Callable[[list[str]], np.ndarray] = self._detector.probabilities
        return self._shortcuts.probabilities(sentences, exact) if self._shortcuts else exact(sentences)

    @cached_property
    def _pointers(self) -> Any:
        return engines.open_pointers(self.folder / "spans")

    def _results(self, sentences: list[str], with_spans: bool) -> list[Result]:
        plain = [plain_text(sentence)[0] for sentence in sentences]
        probabilities, starts = self._likeliest_pieces(plain)
        results = [
            Result(sentence, bool(probability >= self.threshold), float(f"{probability:.4g}"))
            for sentence, probability in zip(sentences, probabilities, strict=True)
        ]
        flagged = [row for row, result in enumerate(results) if result.is_counterfactual]
        if not (flagged and with_spans):
            return results
        # Of an endless sentence, the span model reads the likeliest piece and what is next to it.
        origins = {row: max(0, starts[row] - _PIECE) for row in flagged}
        parts = [plain[row][origin : origin + 3 * _PIECE] for row, origin in origins.items()]
        for row, part, candidates in zip(flagged, parts, self._pointers.candidates(parts), strict=True):
            offsets = decode(part, candidates, self._pointers.no_consequent_threshold)
            positions = plain_text(sentences[row])[1][origins[row] :]
            antecedent, consequent = (
                _span(sentences[row], positions, *its) for its in (offsets[:2], offsets[2:])
            )
            results[row] = replace(results[row], antecedent=antecedent, consequent=consequent)
        return results

    def _likeliest_pieces(self, sentences: list[str]) -> tuple[list[float], list[int]]:
        """Each sentence's highest probability, and where the piece that has it starts."""
        pieces = [
            (row, start)
            for row, sentence in enumerate(sentences)
            if any(map(str.isalpha, sentence))  # without a letter, its probability stays 0
            for start in range(0, max(1, len(sentence) - _PIECE + _PIECE_STEP), _PIECE_STEP)
        ]
        highest, starts = [0.0] * len(sentences), [0] * len(sentences)
        for first in range(0, len(pieces), _LARGEST_GROUP):
            some = pieces[first : first + _LARGEST_GROUP]
            # Composed, as in training: macOS writes an accent as a character of its own.
            texts = [
                unicodedata.normalize("NFC", sentences[row][start : start + _PIECE]) for row, start in some
            ]
            found = self._probabilities(texts)
            for (row, start), probability in zip(some, found.tolist(), strict=True):
                if probability > highest[row]:
                    highest[row], starts[row] = probability, start
        return highest, starts


def _span(sentence: str, positions: Sequence[int], start: int, end: int) -> Span | None:
    if start == ABSENT:
        return None
    return Span(sentence[positions[start] : positions[end] + 1], positions[start], positions[end])


def _sentences(texts: Iterable[str], split: bool) -> Iterator[tuple[int, Sentence]]:
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"Text {index} is {text!r}, which is not a string.")
        for sentence in split_text(text) if split else [Sentence(text, 0, 1)]:
            yield index, sentence


def _groups(sentences: Iterable[tuple[int, Sentence]]) -> Iterator[list[tuple[int, Sentence]]]:
    group, characters, size = [], 0, _FIRST_GROUP
    for item in sentences:
        group.append(item)
        characters += len(item[1].text)
        if len(group) == size or characters > _GROUP_CHARACTERS:
            yield group
            group, characters, size = [], 0, min(4 * size, _LARGEST_GROUP)
    if group:
        yield group
