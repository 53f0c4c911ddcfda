"""Find the column of labels in a user's table, and read it."""

import re
from collections.abc import Iterable

import pandas as pd

from ifonly.columns import (
    FINDING_COLUMNS,
    FINDING_ID,
    GOLD_LABEL,
    IS_COUNTERFACTUAL,
    IS_ENGLISH,
    MADE_BY,
    OFFSETS,
    PROBABILITY,
    ROLES,
)
from ifonly.errors import IfonlyError
from ifonly.tables.column_choice import Cells, column_named, columns_by_name, the_one_column
from ifonly.tables.header import column_key
from ifonly.tables.table import LABELS, Table

CHECKED, _POSITIVE = "checked", "counterfactual"
# A name in an earlier group wins. Two from one group are ambiguous.
_NAMES = ([GOLD_LABEL, "label", IS_COUNTERFACTUAL, _POSITIVE], ["class", "target"], [CHECKED])
LABEL_NAMES = [name for group in _NAMES for name in group]
_SUGGESTS_LABEL = re.compile("(?i)label(?!l?er|l?ed)|counterfactual|verdict|gold")
# Such a column tells who labelled a row, or how. It is no label, whatever it holds.
_BOOKKEEPING = re.compile(
    r"annotator|rater|coder|label+e[rd]|review|worker|user|author|^(id|no|index|fold|split|batch|round|version)$"
    r"|^(sentence|annotation|task|text)id$|^column\d|verified|^done$|^notes?$|^comments?$"
)
_WORDS_HINT = "If the labels are words, give the one for a counterfactual with --positive."
# `ifonly predict` and `ifonly sample` write these.
_PLACES = ("line", "row", "page", "paragraph", "start")
_DETAILS = ("file", "end", "speaker", "time", "weight", IS_ENGLISH)
_OURS = (*FINDING_COLUMNS, *_PLACES, *_DETAILS, *MADE_BY)


def holds_findings(cells: Cells) -> bool:
    """Say whether the table is an output of `ifonly predict` or `ifonly sample`."""
    marks = columns_by_name(cells, [[PROBABILITY, CHECKED, "stratum"]])
    return bool(marks) and (IS_COUNTERFACTUAL in cells or FINDING_ID in cells)


def find_label_column(
    cells: Cells, table: str, asked: str | None, positive: str | None, is_needed: bool
) -> str | None:
    """Choose the column `asked` for, else one that is plainly the label. `cells` lack the text."""
    if asked is not None:
        return column_named(cells, table, asked)
    if holds_findings(cells):
        return the_one_column(_find_corrections(cells, positive), cells, table, "label")
    theirs = {name: column for name, column in cells.items() if name not in (*ROLES, *OFFSETS)}
    found = columns_by_name(theirs, _NAMES if is_needed else _NAMES[:-1])
    if found == [IS_COUNTERFACTUAL]:  # It may be a model's verdict, with a person's beside it.
        found += [name for name in _holding_labels(theirs) if name not in _OURS]
    found = found or _holding_word(theirs, positive)
    if not found and not is_needed:
        return None
    if not (found := found or _guess(theirs)):
        columns = [
            f"{name} ({_list_values(column)})" if len(_values(column)) in (2, 3) else name
            for name, column in theirs.items()
        ]
        raise IfonlyError(
            f"Cannot tell which column of {table} holds the label: {', '.join(columns) or 'none'}. "
            f"Name it with --label-column. {_WORDS_HINT}"
        )
    return the_one_column(found, cells, table, "label")


def read_labels(table: Table, column: str, positive: str | None) -> pd.Series:
    """Give 1 or 0 for each row. With `positive`, every other value is 0."""
    cells = table.cells[column]
    if positive is None and len(_values(cells)) <= 2 and _POSITIVE in _values(cells):
        positive = _POSITIVE
    if positive is None:
        try:
            return table.labels(column)
        except IfonlyError as fault:
            raise IfonlyError(f"{fault} {_WORDS_HINT}") from None
    for row in cells.index[cells.str.strip() == ""]:
        raise table.fault(row, f"{column} is empty")
    is_positive = cells.str.strip().str.lower() == positive.strip().lower()
    if not is_positive.any():
        raise IfonlyError(f"{table.name}: {column} is never {positive!r}. It holds: {_list_values(cells)}.")
    return is_positive.astype(int)


def _find_corrections(cells: Cells, positive: str | None) -> list[str]:
    """Prefer a person's column to the model's own verdicts."""
    theirs = {name: column for name, column in cells.items() if name not in _OURS}
    if found := columns_by_name(theirs, [[CHECKED], [*_NAMES[0], f"input_{IS_COUNTERFACTUAL}"]]):
        return found
    # Columns before the first of ours came with the input. A flag there, like `is_reply`, is no correction.
    names = list(cells)
    first_of_ours = min((names.index(name) for name in _PLACES if name in cells), default=0)
    added = {name: theirs[name] for name in names[first_of_ours:] if name in theirs}
    found = _holding_word(added, positive) or _guess(added)
    return found or [*_holding_labels(theirs), IS_COUNTERFACTUAL]


def _guess(cells: Cells) -> list[str]:
    """Any flag holds 0 and 1, so it also takes a telling name, or the lack of any other column."""
    rest = [name for name in cells if not _BOOKKEEPING.search(column_key(name))]
    flags = _holding_labels(cells)
    return flags if len(flags) == 1 and flags == rest else list(filter(_SUGGESTS_LABEL.search, flags))


def _holding_labels(cells: Cells) -> list[str]:
    return [name for name, column in cells.items() if set() < _values(column) <= LABELS.keys()]


def _holding_word(cells: Cells, positive: str | None) -> list[str]:
    word = (positive or _POSITIVE).strip().lower()
    return [name for name, column in cells.items() if word not in LABELS and word in _values(column)]


def _values(column: Iterable[str]) -> set[str]:
    return {cell.strip().lower() for cell in column} - {""}


def _list_values(column: Iterable[str]) -> str:
    return ", ".join(map(repr, sorted({cell.strip() for cell in column})[:6]))
