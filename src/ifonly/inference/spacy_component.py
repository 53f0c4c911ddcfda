"""A spaCy component: `nlp.add_pipe("ifonly")`."""

from typing import TYPE_CHECKING, Any

from spacy.language import Language

if TYPE_CHECKING:  # spaCy imports this module whenever it starts, so it must stay light
    from ifonly.inference.finder import Finder


class Component:
    """Fills `doc.spans[spans_key]` with spans labelled COUNTERFACTUAL, ANTECEDENT and CONSEQUENT.

    The spans of one sentence share an `id_`. The group's `attrs["probabilities"]` has that sentence's
    probability for each span.
    """

    def __init__(self, finder: "Finder", spans_key: str) -> None:
        self._finder, self._spans_key = finder, spans_key

    def __call__(self, doc: Any) -> Any:
        # A pipeline that has found its own sentences keeps them.
        has_sentences = len(doc) > 1 and doc.has_annotation("SENT_START")
        parts = [(its.start_char, its.text) for its in doc.sents] if has_sentences else [(0, doc.text)]
        spans, probabilities = [], []
        results = self._finder.stream((text for _, text in parts), split=not has_sentences)
        for number, result in enumerate(results):
            for label, span in result.marks().items():
                start = parts[result.text_index][0] + result.start + span.start
                # "expand": a span may end inside one of spaCy's tokens.
                spans.append(
                    doc.char_span(
                        start, start + len(span.text), label, alignment_mode="expand", span_id=str(number)
                    )
                )
                probabilities.append(result.probability)
        doc.spans[self._spans_key] = spans
        doc.spans[self._spans_key].attrs["probabilities"] = probabilities
        return doc


@Language.factory("ifonly", default_config={"model": None, "exact": False, "spans_key": "ifonly"})
def make_component(nlp: Any, name: str, model: str | None, exact: bool, spans_key: str) -> Component:
    from ifonly.inference.finder import load

    return Component(load(model, exact=exact), spans_key)
