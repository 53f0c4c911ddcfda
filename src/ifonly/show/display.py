"""Make tables and highlighted sentences for the notebooks and the report. All text is escaped for HTML."""

import inspect
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from markupsafe import escape

from ifonly.columns import GOLD_LABEL, OFFSETS, PRED_LABEL, PROBABILITY, SENTENCE
from ifonly.inference.highlights import Html as Html
from ifonly.inference.highlights import highlight as highlight
from ifonly.inference.highlights import legend as legend
from ifonly.task.scores import Scores, span_scores_by_row

_LONGEST_UNWRAPPED = 18  # characters
_METRIC_NAMES = {"f1": "F1", "average_precision": "average precision", "exact_match": "exact match"}


def table(rows: pd.DataFrame, digits: int = 1) -> Html:
    """Show `rows` as a table, without the index and without cutting long sentences short."""
    if rows.empty:
        return Html("<p>None.</p>")
    alignments = ["right" if pd.api.types.is_numeric_dtype(dtype) else "left" for dtype in rows.dtypes]

    def line(tag: str, values: Sequence[object]) -> str:
        cells = (
            f'<{tag} style="text-align:{alignment}">{_cell(value, digits)}</{tag}>'
            for alignment, value in zip(alignments, values, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row) for row in rows.itertuples(index=False))
    return Html(f"<table><thead>{line('th', list(rows.columns))}</thead><tbody>{body}</tbody></table>")


def score_table(scores: Mapping[str, Scores], label: str = "") -> Html:
    """Show a row of percentages for each name in `scores`."""
    percent = 100 * pd.DataFrame(list(scores.values())).rename(columns=_METRIC_NAMES)
    percent.insert(0, label, list(scores))
    return table(percent)


def answer(*sentences: str) -> Html:
    """Show a notebook's conclusion, a sentence to a line."""
    return Html("<blockquote>{}</blockquote>").format(Html("<br>").join(sentences))


def source(*definitions: Any) -> Any:
    """Show the source code of classes or functions that a notebook imports from the package."""
    from IPython.display import Markdown  # slow to import, and the report does without it

    code = "\n\n".join(textwrap.dedent(inspect.getsource(definition)) for definition in definitions)
    return Markdown(f"```python\n{code}```")


def marked_sentences(rows: pd.DataFrame) -> Html:
    """Show labelled rows with their spans highlighted."""
    return legend() + table(pd.DataFrame({"sentence": _highlighted(rows[SENTENCE], rows)}))


def worst_detections(gold: pd.DataFrame, predicted: pd.DataFrame, count: int = 4) -> Html:
    """Show the most confident false alarms and misses, `count` of each."""
    rows = gold.join(predicted[[PRED_LABEL, PROBABILITY]])
    wrong = rows[rows[GOLD_LABEL] != rows[PRED_LABEL]]
    false_alarms = wrong[wrong[PRED_LABEL] == 1].nlargest(count, PROBABILITY).assign(error="false alarm")
    misses = wrong[wrong[PRED_LABEL] == 0].nsmallest(count, PROBABILITY).assign(error="missed")
    return table(pd.concat([false_alarms, misses])[["error", PROBABILITY, SENTENCE]], digits=3)


def worst_spans(gold: pd.DataFrame, predicted: pd.DataFrame, count: int = 5) -> Html:
    """Show the sentences with the lowest F1, with the gold spans beside the predicted ones."""
    by_row = span_scores_by_row(gold, predicted)
    worst = by_row[by_row["exact_match"] == 0].nsmallest(count, "f1").index
    return legend() + compared_spans(gold, predicted, (100 * by_row.loc[worst, "f1"]).rename("F1"))


def compared_spans(gold: pd.DataFrame, predicted: pd.DataFrame, notes: pd.Series) -> Html:
    """Show the note, the gold spans and the predicted spans of each row in the index of `notes`."""
    sentences = gold.loc[notes.index, SENTENCE]
    columns = {
        notes.name: notes.tolist(),
        "gold": _highlighted(sentences, gold.loc[notes.index]),
        "predicted": _highlighted(sentences, predicted.loc[notes.index]),
    }
    return table(pd.DataFrame(columns), digits=0)


def _highlighted(sentences: pd.Series, rows: pd.DataFrame) -> pd.Series:
    pairs = zip(sentences, rows[OFFSETS].values.tolist(), strict=True)
    # With pandas's string dtype, these would become plain strings and be escaped a second time.
    return pd.Series([highlight(sentence, tuple(offsets)) for sentence, offsets in pairs], dtype=object)


def _cell(value: object, digits: int) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.{digits}f}"
    # A score with its interval stays on one line.
    is_short = len(str(value)) <= _LONGEST_UNWRAPPED
    return f'<span style="white-space:nowrap">{escape(value)}</span>' if is_short else escape(value)
