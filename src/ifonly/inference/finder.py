"""Find counterfactuals in any text: `ifonly.load()` once, then call the result."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ifonly import __version__, places
from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.inference import engines, pipeline
from ifonly.inference.detections import Detection, probabilities_of
from ifonly.inference.explanation import Explanation, explain
from ifonly.inference.exported import GraphDetector
from ifonly.inference.record import (
    SPEED_RECORD,
    find_model,
    model_version,
    read_model_record,
    read_speed_check,
)
from ifonly.inference.results import Result, Results
from ifonly.inference.shortcuts import open_shortcuts
from ifonly.text.language import is_foreign
from ifonly.text.normalising import normalise
from ifonly.text.sentences import Sentence, split_text

# The first groups of sentences are small, so that a stream gives results soon. Large ones batch better.
_FIRST_GROUP, _LARGEST_GROUP, _GROUP_CHARACTERS = 32, 2048, 500_000


class SampleModelWarning(UserWarning):
    """The model was trained on the bundled sample, which is too small for real use."""


def load(model: str | Path | None = None, exact: bool = False, threshold: float | None = None) -> "Finder":
    """Open a saved model's folder, or a shipped model by its name.

    The default is the shipped "base". `exact` turns the short cuts off, and `threshold` replaces the model's.
    """
    finder = Finder(find_model(model), exact, threshold)
    if finder.warning:
        warnings.warn(finder.warning, SampleModelWarning, stacklevel=2)
    return finder


class Finder:
    def __init__(self, folder: Path, exact: bool = False, threshold: float | None = None) -> None:
        if threshold is not None and not 0 < threshold < 1:
            raise IfonlyError(f"The threshold is {threshold}, but must lie between 0 and 1.")
        self.folder, self.record = folder, read_model_record(folder)
        self._absolute_folder = folder.resolve()  # the working directory may change before it is read again
        self.has_spans = "spans" in self.record
        self.is_accelerated = (folder / SPEED_RECORD).is_file()
        self._detector = engines.open_part(folder, "detector")
        self.threshold: float = self._detector.threshold if threshold is None else threshold
        # On a GPU the model runs on torch, where the short cuts would be no faster.
        has_graph = isinstance(self._detector, GraphDetector)
        allowed = (read_speed_check(folder) or {}) if has_graph and not exact else {}
        self._shortcuts = open_shortcuts(self._detector, self.threshold, allowed)
        self.uses_shortcuts = bool(self._shortcuts.cues or self._shortcuts.int8)

    def __repr__(self) -> str:
        return f"Finder({str(self.folder)!r}, exact={not self.uses_shortcuts})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle how to open the model again. A shipped one goes by name, as its path differs by machine."""
        folder, is_shipped = self._absolute_folder, self._absolute_folder.parent == places.SHIPPED
        return _reopen, (folder.name if is_shipped else folder, not self.uses_shortcuts, self.threshold)

    @cached_property
    def version(self) -> str:
        """Name the model, with a short hash that changes with its weights, such as "base@3f9a1c2e"."""
        return model_version(self._absolute_folder)

    @property
    def identity(self) -> str:
        """Return a hash that changes whenever the results could."""
        weights = self.version.rpartition("@")[2]
        return digest([__version__, weights, self.record, self.uses_shortcuts, self.threshold])

    @property
    def warning(self) -> str | None:
        if self.record["data"] != "sample":
            return None
        return (
            "This model was trained on the bundled, model-labelled sample. Expect many errors on real text."
        )

    def __call__(self, texts: str | Iterable[str], split: bool = True, spans: bool = True) -> Results:
        """Return a result for each sentence of `texts`: a string, several strings, or a pandas column.

        With `split` off, each text is one sentence. With `spans` off, it only detects, which is faster.
        """
        results = Results(self.stream(texts, split, spans))
        results.row_labels = getattr(texts, "index", None) if _is_column(texts) else None
        return results

    def stream(self, texts: str | Iterable[str], split: bool = True, spans: bool = True) -> Iterator[Result]:
        """Yield the results of calling the finder one by one, in constant memory."""
        pointers = (lambda: self._pointers) if spans and self.has_spans else None
        detect = partial(self._shortcuts.detect, exact=self._detect_exactly)
        # A list is already complete, so there is no need for a small first group.
        first_size = _LARGEST_GROUP if isinstance(texts, list) else _FIRST_GROUP
        for group in _groups(_sentences(texts, split), first_size):
            sentences = [sentence.text for _, sentence in group]
            results = pipeline.predict(sentences, detect, self.threshold, pointers)
            for (index, sentence), result in zip(group, results, strict=True):
                yield replace(result, text_index=index, start=sentence.start)

    def explain(self, sentence: str) -> Explanation:
        """Measure each word's effect on the probability, by leaving it out. This uses no short cuts."""
        if is_foreign(normalise(sentence).text):
            raise IfonlyError("This sentence is not English, so it gets no verdict to explain.")

        def probabilities(versions: list[str]) -> np.ndarray:
            texts = [normalise(version).text for version in versions]
            return probabilities_of(pipeline.detect_sentences(texts, self._detect_exactly)[0])

        return explain(sentence, probabilities)

    def _detect_exactly(self, sentences: list[str]) -> list[Detection]:
        return engines.detect(self._detector, sentences)

    @cached_property
    def _pointers(self) -> Any:
        return engines.open_part(self._absolute_folder, "spans")


def _reopen(model: str | Path, exact: bool, threshold: float) -> Finder:
    return Finder(places.SHIPPED / model if isinstance(model, str) else model, exact, threshold)


def _is_column(texts: Any) -> bool:
    # Checking attributes avoids importing pandas, which is slow.
    return hasattr(texts, "isna") and hasattr(texts, "index")


def _sentences(texts: Any, split: bool) -> Iterator[tuple[int, Sentence]]:
    if hasattr(texts, "columns") or isinstance(texts, Mapping):
        raise TypeError(
            'This is a whole table. Pass the column that holds the text, as in finder(table["text"]).'
        )
    if is_column := _is_column(texts):
        texts = ("" if is_missing else text for text, is_missing in zip(texts, texts.isna(), strict=True))
    for index, text in enumerate([texts] if isinstance(texts, str) else texts):
        if not isinstance(text, str):
            raise TypeError(f"Text {index} is {text!r}, which is not a string.")
        # A column's row without text stays, so that the results line up with the table.
        is_whole = not split or (is_column and not text.strip())
        for sentence in [Sentence(text, 0, 1)] if is_whole else split_text(text):
            yield index, sentence


def _groups(sentences: Iterable[tuple[int, Sentence]], size: int) -> Iterator[list[tuple[int, Sentence]]]:
    group, characters = [], 0
    for item in sentences:
        group.append(item)
        characters += len(item[1].text)
        if len(group) == size or characters > _GROUP_CHARACTERS:
            yield group
            group, characters, size = [], 0, min(4 * size, _LARGEST_GROUP)
    if group:
        yield group
