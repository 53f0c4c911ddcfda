"""What a model says about one sentence."""

from dataclasses import dataclass
from typing import Any

from ifonly.data.columns import NO_SPAN, OFFSETS, PROBABILITY, ROLES, SENTENCE, Offsets
from ifonly.evaluation.highlights import Html, highlight, legend

IS_COUNTERFACTUAL = "is_counterfactual"
COLUMNS = [SENTENCE, IS_COUNTERFACTUAL, PROBABILITY, *ROLES, *OFFSETS]
_MOST_SHOWN = 50


@dataclass(frozen=True, slots=True)
class Span:
    """Part of a sentence. Offsets count the sentence's characters from 0, and `end` is inclusive."""

    text: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Result:
    """`sentence` begins at character `start` of text number `text_index`. Both count from 0."""

    sentence: str
    is_counterfactual: bool
    probability: float
    antecedent: Span | None = None
    consequent: Span | None = None
    text_index: int = 0
    start: int = 0

    @property
    def offsets(self) -> Offsets:
        """As the task writes them: -1 where there is no span."""
        first, second = (
            (its.start, its.end) if its else NO_SPAN for its in (self.antecedent, self.consequent)
        )
        return (*first, *second)

    def marks(self) -> dict[str, Span]:
        """COUNTERFACTUAL for the whole sentence, ANTECEDENT and CONSEQUENT: those that it has."""
        whole = Span(self.sentence, 0, len(self.sentence) - 1) if self.is_counterfactual else None
        spans = {"COUNTERFACTUAL": whole, "ANTECEDENT": self.antecedent, "CONSEQUENT": self.consequent}
        return {label: span for label, span in spans.items() if span}

    def as_dict(self) -> dict[str, Any]:
        """The columns that `ifonly predict` writes."""
        texts = [span.text if span else "" for span in (self.antecedent, self.consequent)]
        values = [self.sentence, self.is_counterfactual, self.probability, *texts, *self.offsets]
        return dict(zip(COLUMNS, values, strict=True))

    def _repr_html_(self) -> str:
        return Results([self])._repr_html_()


class Results(list[Result]):
    """A list that Jupyter shows as a table, with the spans highlighted."""

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left">{}</td>'
        row = Html(f"<tr>{cell}<td>{{:.2f}}</td>{cell}</tr>")
        rows = Html("").join(
            row.format(
                "yes" if its.is_counterfactual else "no",
                its.probability,
                highlight(its.sentence, its.offsets),
            )
            for its in self[:_MOST_SHOWN]
        )
        head = '<tr><th>counterfactual</th><th>probability</th><th style="text-align:left">sentence</th></tr>'
        rest = f"<p>And {len(self) - _MOST_SHOWN:,} more.</p>" if len(self) > _MOST_SHOWN else ""
        return Html(
            f"{legend()}<table><thead>{head}</thead><tbody>{rows}</tbody></table>{rest}"
        )._repr_html_()
