"""Read the spans in a user's table: as offsets, as text, or as an annotation tool exports them."""

import json
import re
import sys
from contextlib import suppress
from typing import Any

import pandas as pd

from ifonly.columns import ABSENT, NO_SPAN, OFFSETS, ROLES, Bounds, Offsets, offsets_fault, trim
from ifonly.errors import IfonlyError
from ifonly.tables.header import column_key
from ifonly.tables.records import as_text
from ifonly.tables.table import Table
from ifonly.text.normalising import sentence_key

NO_TEXT = ("{}", "")
UNMARKED: Offsets = (*NO_SPAN, *NO_SPAN)
# Ends are called exclusive when this share of at least this many spans ends just after a word.
_EXCLUSIVE_SHARE, _MIN_SPANS = 0.8, 4
_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")  # UTF-16 counts each of these twice. Most are emoji.


def flatten_label_studio(table: Table) -> Table:
    """Give each task of Label Studio's JSON export its data, its choices and its `spans` as columns."""
    rows = []
    for row, data, annotations in table.cells[["data", "annotations"]].itertuples():
        try:
            submitted = [each for each in json.loads(annotations) if not each.get("was_cancelled")]
            submitted = [each for each in submitted if each.get("ground_truth")] or submitted
            answers = [_read_annotation(each["result"]) for each in submitted] or [{"spans": ""}]
            rows.append({name: as_text(value) for name, value in (json.loads(data) | answers[0]).items()})
        except (ValueError, TypeError, KeyError, AttributeError):
            raise table.fault(row, "data and annotations are not as Label Studio exports them") from None
        if any(answer != answers[0] for answer in answers):
            raise table.fault(row, "its annotations disagree; keep one, or mark one as the ground truth")
    lifted = table.cells.filter(regex=r"^data\.")  # The user may have asked for the column data.text.
    return Table(table.name, pd.DataFrame(rows, index=table.cells.index).fillna("").join(lifted))


def _read_annotation(results: list[dict[str, Any]]) -> dict[str, Any]:
    spans = [each["value"] for each in results if each["type"] == "labels"]
    choices = {
        each["from_name"]: ", ".join(each["value"]["choices"])
        for each in results
        if each["type"] == "choices"
    }
    label = {"label": next(iter(choices.values()))} if len(choices) == 1 else {}
    return (
        choices | label | {"spans": sorted((span["start"], span["end"], *span["labels"]) for span in spans)}
    )


def find_export_column(table: Table) -> str | None:
    """Find the column in which doccano, Prodigy or Label Studio lists the spans."""
    for name in sorted(table.cells, key=lambda name: column_key(name) not in ("spans", "label", "labels")):
        lists = (cell for cell in table.cells[name] if cell.lstrip().startswith("["))
        labels = {label for cell in lists for _, _, label in _parse_spans(cell) or []}
        # Lists of other things, such as named entities, may stand beside a label of the user's own.
        if any(map(_match_role, labels)) or (labels and column_key(name) == "label"):
            return name
    return None


def read_spans(table: Table, sentences: pd.Series, export: str | None) -> dict[int, Offsets]:
    """Return the four offsets of those `sentences` that have spans, by the row's number."""
    given = {
        row: _read_export(table, row, export) if export else _read_offsets(table, row)
        for row in sentences.index
    }
    spans = _in_characters(table, sentences, {row: given[row] for row in given if given[row] != UNMARKED})
    for row, sentence in sentences.items():
        if export and row in spans:
            spans[row] = (
                *_trim(table, row, sentence, spans[row][:2]),
                *_trim(table, row, sentence, spans[row][2:]),
            )
        elif not export and row not in spans and any(role in table.cells for role in ROLES):
            table.require(ROLES)
            antecedent, consequent = (_find_text(table, row, sentence, role) for role in ROLES)
            spans[row] = (*antecedent, *consequent)
        if spans.get(row, UNMARKED) != UNMARKED:
            check_spans(table, row, sentence, spans[row], is_finding=True)
    if not export:
        _refuse_exclusive_ends(table, sentences, spans)
    return spans


def check_spans(table: Table, row: int, sentence: str, offsets: Offsets, is_finding: bool = False) -> None:
    """The offsets must be legal, and mark the text in the row's span columns, if it has those."""
    if cause := offsets_fault(offsets, len(sentence), is_finding):
        raise table.fault(row, cause)
    for role, (start, end) in zip(ROLES, (offsets[:2], offsets[2:]), strict=True):
        written = table.cells.at[row, role].strip() if table.has([role]) else ""
        marked = sentence[start : end + 1].strip() if start >= 0 else ""
        if written not in (*NO_TEXT, marked):
            raise table.fault(
                row,
                f"the {role} is {written!r}, but the offsets {start} to {end} mark {marked!r}; "
                "they count from 0, and the end is inclusive",
            )


def has_any_span(rows: pd.DataFrame) -> pd.Series:
    return (rows[OFFSETS] != ABSENT).any(axis=1)


def with_empty_antecedents(rows: pd.DataFrame) -> pd.DataFrame:
    """Make findings legal for the task's scorer: an implied antecedent becomes a span without words."""
    rows = rows.copy()
    rows.loc[rows[OFFSETS[0]] == ABSENT, OFFSETS[:2]] = sys.maxsize - 1, sys.maxsize
    return rows


def _read_offsets(table: Table, row: int) -> Offsets:
    if not any(column in table.cells for column in OFFSETS):
        return UNMARKED
    table.require(OFFSETS)
    a, b, c, d = (table.integer(row, column, if_empty=ABSENT) for column in OFFSETS)
    return a, b, c, d


def _find_text(table: Table, row: int, sentence: str, role: str) -> Bounds:
    text = table.cells.at[row, role].strip()
    if text in NO_TEXT:
        return NO_SPAN
    if text not in sentence:
        raise table.fault(row, f"the {role} {text!r} is not in the sentence")
    if sentence.find(text) != sentence.rfind(text):
        raise table.fault(row, f"the {role} {text!r} is in the sentence twice; give the four offsets")
    return sentence.find(text), sentence.find(text) + len(text) - 1


def _refuse_exclusive_ends(table: Table, sentences: pd.Series, offsets: dict[int, Offsets]) -> None:
    """Refuse ends that look exclusive. Spans whose text is given are skipped, as they were checked."""
    spans = [
        (row, sentences[row][start : end + 1])
        for row, marked in offsets.items()
        for role, (start, end) in zip(ROLES, (marked[:2], marked[2:]), strict=True)
        if start != ABSENT and not (table.has([role]) and table.cells.at[row, role].strip())
    ]
    too_long = [(row, text) for row, text in spans if not text[-1].isalnum()]
    if len(spans) >= _MIN_SPANS and len(too_long) >= _EXCLUSIVE_SHARE * len(spans):
        row, text = too_long[0]
        raise IfonlyError(
            f"{table.name}: the ends look one too high, as if they were exclusive. {len(too_long)} of "
            f"{len(spans)} spans end in a space or a mark, like {text!r} in row {row}. Ends are inclusive, "
            "so subtract 1 from each. If they are right, add the spans' text in the columns antecedent and "
            "consequent."
        )


def _in_characters(table: Table, sentences: pd.Series, given: dict[int, Offsets]) -> dict[int, Offsets]:
    """Convert offsets that count UTF-16 units, as a browser does. Choose the unit that fits the words."""
    converted, votes = dict(given), {}
    for row, offsets in given.items():
        sentence = sentences[row]
        doubles = [found.start() + earlier for earlier, found in enumerate(_TWO_UNITS.finditer(sentence))]
        a, b, c, d = (offset - sum(double < offset for double in doubles) for offset in offsets)
        converted[row] = a, b, c, d
        vote = _count_bad_edges(sentence, offsets) - _count_bad_edges(sentence, converted[row])
        if vote or _marked_letters(sentence, offsets) != _marked_letters(sentence, converted[row]):
            votes[row] = vote
    if votes and not sum(votes.values()):
        raise table.fault(
            min(votes),
            "it has emoji, and its offsets may count characters or UTF-16 units; give the spans as text "
            "instead, in the columns antecedent and consequent",
        )
    return converted if sum(votes.values()) > 0 else given


def _count_bad_edges(sentence: str, offsets: Offsets) -> int:
    """Count the edges of spans that lie within a word, or past the sentence's end."""
    edges = [
        edge for edge in (offsets[0], offsets[1] + 1, offsets[2], offsets[3] + 1) if 0 < edge != len(sentence)
    ]
    return sum(edge > len(sentence) or sentence[edge - 1 : edge + 1].isalnum() for edge in edges)


def _marked_letters(sentence: str, offsets: Offsets) -> list[str]:
    return [sentence_key(sentence[start : end + 1]) for start, end in (offsets[:2], offsets[2:])]


def _read_export(table: Table, row: int, column: str) -> Offsets:
    spans = _parse_spans(table.cells.at[row, column])
    if spans is None:
        raise table.fault(row, f"{column} is not a list of spans, each with a start, an end and a label")
    bounds: dict[str, Bounds] = {}
    for start, end, label in spans:
        if (role := _match_role(label)) is None:
            raise table.fault(row, f"a span is labelled {label!r}, but must be antecedent or consequent")
        if role in bounds:
            raise table.fault(row, f"it has two {role}s; give each counterfactual a row of its own")
        bounds[role] = start, end - 1  # These tools' ends are exclusive.
    antecedent, consequent = (bounds.get(role, NO_SPAN) for role in ROLES)
    return (*antecedent, *consequent)


def _trim(table: Table, row: int, sentence: str, bounds: Bounds) -> Bounds:
    """Trim the space that a selection with the mouse often includes."""
    if bounds == NO_SPAN:
        return bounds
    start, end = bounds
    if 0 <= start <= end < len(sentence) and (trimmed := trim(sentence, start, end)):
        return trimmed
    raise table.fault(row, f"the span from {start} to {end + 1} marks no part of the text")


def _parse_spans(cell: str) -> list[tuple[int, int, str]] | None:
    """Parse a JSON list of spans, or return None if the cell is something else."""
    with suppress(ValueError, TypeError, KeyError):
        spans = []
        for span in json.loads(cell.strip() or "[]"):
            if isinstance(span, dict):
                ending = "_offset" if "start_offset" in span else ""
                span = span[f"start{ending}"], span[f"end{ending}"], *(span.get("labels") or [span["label"]])
            start, end, label = span
            spans.append((int(start), int(end), str(label)))
        return spans
    return None


def _match_role(label: str) -> str | None:
    """Match a span's label, such as ANTECEDENT, Consequence or ant, with a role."""
    key = column_key(label)[: len("consequen")]
    return next((role for role in ROLES if len(key) >= len("ant") and role.startswith(key)), None)
