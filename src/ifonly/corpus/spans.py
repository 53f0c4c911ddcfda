"""Read the spans in a user's table: as offsets, as text, or as an annotation tool exports them."""

import json
from contextlib import suppress

import pandas as pd

from ifonly.columns import ABSENT, NO_SPAN, OFFSETS, ROLES, Bounds, Offsets, offsets_fault
from ifonly.documents.rows import column_key
from ifonly.documents.tables import Table
from ifonly.errors import IfonlyError

NO_TEXT = ("{}", "")
UNMARKED: Offsets = (*NO_SPAN, *NO_SPAN)
# Prodigy's key for its spans, and those of doccano's versions and project types.
EXPORT_NAMES = ("spans", "label", "labels", "entities")
# Ends are called exclusive when this share of at least this many spans ends just after a word.
_EXCLUSIVE_SHARE, _FEWEST_SPANS = 0.8, 4


def export_column(table: Table) -> str | None:
    """Find the column in which doccano or Prodigy lists the spans."""
    for name in table.cells:
        if column_key(name) in EXPORT_NAMES:
            labels = {label for cell in table.cells[name] for _, _, label in _listed_spans(cell) or []}
            # Lists of other things, such as named entities, may stand beside a label of the user's own.
            if any(map(_role, labels)) or (labels and column_key(name) == "label"):
                return name
    return None


def read_spans(table: Table, sentences: pd.Series, export: str | None) -> list[Offsets]:
    """Give the four offsets of each of `sentences`, whose index is the row's number."""
    if export:
        return [_exported(table, row, sentence, export) for row, sentence in sentences.items()]
    offsets = [_written(table, row, sentence) for row, sentence in sentences.items()]
    _refuse_exclusive_ends(table, sentences, offsets)
    return offsets


def check_spans(table: Table, row: int, sentence: str, offsets: Offsets) -> None:
    """The offsets must be legal, and mark the text in the row's span columns, if it has those."""
    if cause := offsets_fault(offsets, len(sentence)):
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


def _written(table: Table, row: int, sentence: str) -> Offsets:
    offsets = UNMARKED
    if any(column in table.cells for column in OFFSETS):
        table.require(OFFSETS)
        a, b, c, d = (table.integer(row, column, if_empty=ABSENT) for column in OFFSETS)
        offsets = a, b, c, d
    if offsets == UNMARKED and any(role in table.cells for role in ROLES):
        table.require(ROLES)
        antecedent, consequent = (_found(table, row, sentence, role) for role in ROLES)
        offsets = (*antecedent, *consequent)
    if offsets != UNMARKED:
        check_spans(table, row, sentence, offsets)
    return offsets


def _found(table: Table, row: int, sentence: str, role: str) -> Bounds:
    text = table.cells.at[row, role].strip()
    if text in NO_TEXT:
        return NO_SPAN
    if text not in sentence:
        raise table.fault(row, f"the {role} {text!r} is not in the sentence")
    if sentence.find(text) != sentence.rfind(text):
        raise table.fault(row, f"the {role} {text!r} is in the sentence twice; give the four offsets")
    return sentence.find(text), sentence.find(text) + len(text) - 1


def _refuse_exclusive_ends(table: Table, sentences: pd.Series, offsets: list[Offsets]) -> None:
    """Judge the spans that only offsets give. Those whose text is given have been checked against it."""
    spans = [
        (row, sentence[start : end + 1])
        for (row, sentence), marked in zip(sentences.items(), offsets, strict=True)
        for role, (start, end) in zip(ROLES, (marked[:2], marked[2:]), strict=True)
        if start != ABSENT and not (table.has([role]) and table.cells.at[row, role].strip())
    ]
    too_long = [(row, text) for row, text in spans if not text[-1].isalnum()]
    if len(spans) >= _FEWEST_SPANS and len(too_long) >= _EXCLUSIVE_SHARE * len(spans):
        row, text = too_long[0]
        raise IfonlyError(
            f"{table.name}: the ends look one too high, as if they were exclusive. {len(too_long)} of "
            f"{len(spans)} spans end in a space or a mark, like {text!r} in row {row}. Ends are inclusive, "
            "so subtract 1 from each. If they are right, add the spans' text in the columns antecedent and "
            "consequent."
        )


def _exported(table: Table, row: int, sentence: str, column: str) -> Offsets:
    spans = _listed_spans(table.cells.at[row, column])
    if spans is None:
        raise table.fault(row, f"{column} is not a list of spans, each with a start, an end and a label")
    bounds: dict[str, Bounds] = {}
    for start, end, label in spans:
        if (role := _role(label)) is None:
            raise table.fault(row, f"a span is labelled {label!r}, but must be antecedent or consequent")
        if role in bounds:
            raise table.fault(row, f"it has two {role}s; give each counterfactual a row of its own")
        text = sentence[start:end]
        if not 0 <= start < end <= len(sentence) or not text.strip():
            raise table.fault(row, f"the {role} from {start} to {end} marks no part of the text")
        # These tools' ends are exclusive, and a selection by mouse often takes a space along.
        bounds[role] = end - len(text.lstrip()), start + len(text.rstrip()) - 1
    if not bounds:
        return UNMARKED
    antecedent, consequent = (bounds.get(role, NO_SPAN) for role in ROLES)
    check_spans(table, row, sentence, (*antecedent, *consequent))
    return (*antecedent, *consequent)


def _listed_spans(cell: str) -> list[tuple[int, int, str]] | None:
    """Parse a JSON list of spans, or give None if the cell is something else."""
    with suppress(ValueError, TypeError, KeyError):
        spans = []
        for span in json.loads(cell.strip() or "[]"):
            if isinstance(span, dict):
                ending = "_offset" if "start_offset" in span else ""
                span = span[f"start{ending}"], span[f"end{ending}"], span["label"]
            start, end, label = span
            spans.append((int(start), int(end), str(label)))
        return spans
    return None


def _role(label: str) -> str | None:
    """Match a span's label, such as ANTECEDENT, Consequence or ant, with a role."""
    key = column_key(label)[: len("consequen")]
    return next((role for role in ROLES if len(key) >= len("ant") and role.startswith(key)), None)
