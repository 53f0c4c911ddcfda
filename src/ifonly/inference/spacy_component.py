"""Define the spaCy component that `nlp.add_pipe("ifonly")` adds."""

import shutil
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.util import minibatch

if TYPE_CHECKING:  # spaCy imports this module whenever it starts, so it must import quickly
    from ifonly.inference.finder import Finder


class Component:
    """It fills `doc.spans[spans_key]` with spans labelled COUNTERFACTUAL, ANTECEDENT and CONSEQUENT.

    The spans of one sentence share an `id_`. The group's `attrs["probabilities"]` has that sentence's
    probability for each span. Sentences without a verdict go to `doc.spans[spans_key + "_not_english"]`.
    """

    def __init__(self, finder: "Finder | partial[Finder]", spans_key: str) -> None:
        # A partial call opens the model on first use. By then, `from_disk` may have found it elsewhere.
        self._finder, self._spans_key, self._foreign_key = finder, spans_key, f"{spans_key}_not_english"

    @property
    def finder(self) -> "Finder":
        if isinstance(self._finder, partial):
            self._finder = self._finder()
        return self._finder

    def __call__(self, doc: Any) -> Any:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Any], batch_size: int = 256) -> Iterator[Any]:
        """Mark `docs`. The sentences of `batch_size` documents go through the model together."""
        for batch in minibatch(docs, batch_size):
            sentences = [(doc, *sentence) for doc in batch for sentence in _sentences(doc)]
            results = self.finder.stream((text for *_, text in sentences), split=False)
            for doc in batch:
                doc.spans[self._spans_key], doc.spans[self._foreign_key] = [], []
                doc.spans[self._spans_key].attrs["probabilities"] = []
            for (doc, number, start, text), result in zip(sentences, results, strict=True):
                # A span expands to whole tokens, as it may end inside one of spaCy's.
                make_span = partial(doc.char_span, alignment_mode="expand", span_id=str(number))
                if not result.is_english:
                    doc.spans[self._foreign_key].append(make_span(start, start + len(text), "NOT_ENGLISH"))
                group = doc.spans[self._spans_key]
                for label, span in result.marks().items():
                    group.append(make_span(start + span.start, start + span.end + 1, label))
                    group.attrs["probabilities"].append(result.probability)
            yield from batch

    def to_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> None:
        """Copy the model into the saved pipeline, so that the pipeline can be moved."""
        from ifonly.inference.record import copy_model

        copy_model(self.finder.folder, Path(path), shutil.copyfile)

    def from_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> Self:
        # A pipeline that an earlier release saved holds no model, and keeps the one in its config.
        if Path(path).is_dir() and isinstance(self._finder, partial):
            self._finder = partial(self._finder, model=Path(path).resolve())
        return self


def _sentences(doc: Any) -> Iterator[tuple[int, int, str]]:
    """Yield each sentence's number, start and text. If the pipeline has found sentences, use those."""
    from ifonly.text.sentences import split_text

    if len(doc) > 1 and doc.has_annotation("SENT_START"):
        return ((number, sentence.start_char, sentence.text) for number, sentence in enumerate(doc.sents))
    return ((number, sentence.start, sentence.text) for number, sentence in enumerate(split_text(doc.text)))


@Language.factory(
    "ifonly", default_config={"model": None, "exact": False, "spans_key": "ifonly", "threshold": None}
)
def make_component(
    nlp: Any, name: str, model: str | None, exact: bool, spans_key: str, threshold: float | None = None
) -> Component:
    from ifonly.inference.finder import load

    return Component(partial(load, model=model, exact=exact, threshold=threshold), spans_key)
