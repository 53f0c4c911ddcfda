"""The results that a Finder returns, one for each sentence."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ifonly.columns import (
    FINDING_COLUMNS,
    IS_COUNTERFACTUAL,
    IS_ENGLISH,
    NO_SPAN,
    PROBABILITY,
    Offsets,
)
from ifonly.inference.highlights import Html, highlight, legend

if TYPE_CHECKING:
    import pandas as pd

_MOST_SHOWN = 50


@dataclass(frozen=True, slots=True)
class Span:
    """Part of a sentence. Offsets count from 0 in the sentence, and `end` is inclusive."""

    text: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Result:
    """The verdict on one sentence, with its spans.

    `sentence` begins at character `start` of text number `text_index`. Both count from 0.
    A sentence that is not English gets no verdict: `is_counterfactual` and `probability` are None.
    """

    sentence: str
    is_counterfactual: bool | None
    probability: float | None
    antecedent: Span | None = None
    consequent: Span | None = None
    text_index: int = 0
    start: int = 0
    is_english: bool = True

    @property
    def offsets(self) -> Offsets:
        """Return the four offsets as the task writes them, with -1 where there is no span."""
        first, second = (
            (span.start, span.end) if span else NO_SPAN for span in (self.antecedent, self.consequent)
        )
        return (*first, *second)

    def marks(self) -> dict[str, Span]:
        """Return this result's spans by label. COUNTERFACTUAL is the whole sentence."""
        whole = Span(self.sentence, 0, len(self.sentence) - 1) if self.is_counterfactual else None
        spans = {"COUNTERFACTUAL": whole, "ANTECEDENT": self.antecedent, "CONSEQUENT": self.consequent}
        return {label: span for label, span in spans.items() if span}

    def as_dict(self) -> dict[str, Any]:
        """Return the columns that `ifonly predict` writes."""
        texts = [span.text if span else "" for span in (self.antecedent, self.consequent)]
        values = [self.sentence, self.is_counterfactual, self.probability, *texts, *self.offsets]
        return dict(zip(FINDING_COLUMNS, values, strict=True)) | {IS_ENGLISH: self.is_english}

    def _repr_html_(self) -> str:
        return Results([self])._repr_html_()


class Results(list[Result]):
    """A list of results that Jupyter shows as a table, with the spans highlighted."""

    row_labels: "pd.Index | None" = None  # the index of the pandas column that was read

    def to_frame(self) -> "pd.DataFrame":
        """Make a row for each sentence, indexed as the column that went in, or else by the text's number."""
        import pandas as pd  # slow to import

        numbers = pd.Index([result.text_index for result in self], dtype=int, name="text_index")
        rows = [result.as_dict() | {"start": result.start} for result in self]
        index = numbers if self.row_labels is None else self.row_labels[numbers]
        frame = pd.DataFrame(rows, index, [*FINDING_COLUMNS, "start", IS_ENGLISH])
        # With pandas' nullable booleans, masks and means skip a missing verdict.
        verdicts = bool if frame[IS_ENGLISH].all() else "boolean"
        return frame.astype({IS_COUNTERFACTUAL: verdicts, PROBABILITY: float, IS_ENGLISH: bool})

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left">{}</td>'
        row = Html(f"<tr>{cell}<td>{{}}</td>{cell}</tr>")
        rows = Html("").join(
            row.format(
                {True: "yes", False: "no", None: "not English"}[result.is_counterfactual],
                f"{result.probability:.2f}" if result.is_english else "",
                highlight(result.sentence, result.offsets),
            )
            for result in self[:_MOST_SHOWN]
        )
        head = '<tr><th>counterfactual</th><th>probability</th><th style="text-align:left">sentence</th></tr>'
        rest = f"<p>And {len(self) - _MOST_SHOWN:,} more.</p>" if len(self) > _MOST_SHOWN else ""
        return Html(
            f"{legend()}<table><thead>{head}</thead><tbody>{rows}</tbody></table>{rest}"
        )._repr_html_()
