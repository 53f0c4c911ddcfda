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
    IS_PROSE,
    MADE_BY,
    OFFSETS,
    PROBABILITY,
    ROLES,
)
from ifonly.errors import IfonlyError
from ifonly.tables.column_choice import Cells, column_named, columns_by_name, the_one_column
from ifonly.tables.header import caseless, column_key
from ifonly.tables.table import LABELS, Table

CHECKED, _POSITIVE = "checked", "counterfactual"
# A name in an earlier group wins. Two from one group are ambiguous.
_NAMES = ([GOLD_LABEL, "label", IS_COUNTERFACTUAL, _POSITIVE], ["class", "target"], [CHECKED])
LABEL_NAMES = [name for group in _NAMES for name in group]
_SUGGESTS_LABEL = re.compile("(?i)label(?!l?er|l?ed)|counterfactual|verdict|gold")
# Such a column says who labelled a row, or how. It is no label, whatever it holds.
_BOOKKEEPING = re.compile(
    r"annotator|rater|coder|label+e[rd]|review|worker|user|author|^(id|no|index|fold|split|batch|round|version)$"
    r"|^(sentence|annotation|task|text)id$|^column\d|verified|^done$|^notes?$|^comments?$"
)
_WORDS_HINT = "If the labels are words, give the one for a counterfactual with --positive."
# `ifonly predict` and `ifonly sample` write these.
_PLACES = ("line", "row", "page", "paragraph", "start")
_DETAILS = ("file", "end", "speaker", "time", "weight", IS_ENGLISH, IS_PROSE)
_OUR_COLUMNS = (*FINDING_COLUMNS, *_PLACES, *_DETAILS, *MADE_BY)


def holds_findings(cells: Cells) -> bool:
    """Say whether the table is an output of `ifonly predict` or `ifonly sample`."""
    marks = columns_by_name(cells, [[PROBABILITY, CHECKED, "stratum"]])
    return bool(marks) and (IS_COUNTERFACTUAL in cells or FINDING_ID in cells)


def find_label_column(
    cells: Cells, table: str, asked: str | None, positive: str | None, is_needed: bool
) -> str | None:
    """Choose the column `asked` for, else one that is clearly the label. `cells` omit the text column."""
    if asked is not None:
        return column_named(cells, table, asked)
    if holds_findings(cells):
        return the_one_column(_find_corrections(cells, positive), cells, table, "label")
    users_columns = {name: column for name, column in cells.items() if name not in (*ROLES, *OFFSETS)}
    found = columns_by_name(users_columns, _NAMES if is_needed else _NAMES[:-1])
    if found == [IS_COUNTERFACTUAL]:  # It may be a model's verdict, with a person's beside it.
        found += [name for name in _binary_columns(users_columns) if name not in _OUR_COLUMNS]
    found = found or _columns_with_word(users_columns, positive)
    if not found and not is_needed:
        return None
    if not (found := found or _guess(users_columns)):
        columns = [
            f"{name} ({_list_values(column)})" if len(_values(column)) in (2, 3) else name
            for name, column in users_columns.items()
        ]
        raise IfonlyError(
            f"Cannot tell which column of {table} holds the label: {', '.join(columns) or 'none'}. "
            f"Name it with --label-column. {_WORDS_HINT}"
        )
    return the_one_column(found, cells, table, "label")


def read_labels(table: Table, column: str, positive: str | None) -> pd.Series:
    """Return 1 or 0 for each row. With `positive`, every other value is 0."""
    cells = table.cells[column]
    if positive is None and len(_values(cells)) <= 2 and _POSITIVE in _values(cells):
        positive = _POSITIVE
    if positive is None:
        try:
            return table.labels(column)
        except IfonlyError as error:
            raise IfonlyError(f"{error} {_WORDS_HINT}") from None
    for row in cells.index[cells.str.strip() == ""]:
        raise table.fault(row, f"{column} is empty")
    is_positive = cells.map(caseless) == caseless(positive)
    if not is_positive.any():
        raise IfonlyError(f"{table.name}: {column} is never {positive!r}. It holds: {_list_values(cells)}.")
    return is_positive.astype(int)


def _find_corrections(cells: Cells, positive: str | None) -> list[str]:
    """Prefer a person's column to the model's own verdicts."""
    users_columns = {name: column for name, column in cells.items() if name not in _OUR_COLUMNS}
    if found := columns_by_name(users_columns, [[CHECKED], [*_NAMES[0], f"input_{IS_COUNTERFACTUAL}"]]):
        return found
    # Columns before the first of ours came with the input. A flag there, like `is_reply`, is no correction.
    names = list(cells)
    first_of_ours = min((names.index(name) for name in _PLACES if name in cells), default=0)
    added = {name: users_columns[name] for name in names[first_of_ours:] if name in users_columns}
    found = _columns_with_word(added, positive) or _guess(added)
    return found or [*_binary_columns(users_columns), IS_COUNTERFACTUAL]


def _guess(cells: Cells) -> list[str]:
    """Choose among the columns of 0 and 1: one whose name suggests a label, or the only candidate."""
    rest = [name for name in cells if not _BOOKKEEPING.search(column_key(name))]
    flags = _binary_columns(cells)
    return flags if len(flags) == 1 and flags == rest else list(filter(_SUGGESTS_LABEL.search, flags))


def _binary_columns(cells: Cells) -> list[str]:
    return [name for name, column in cells.items() if set() < _values(column) <= LABELS.keys()]


def _columns_with_word(cells: Cells, positive: str | None) -> list[str]:
    word = caseless(positive or _POSITIVE)
    return [name for name, column in cells.items() if word not in LABELS and word in _values(column)]


def _values(column: Iterable[str]) -> set[str]:
    return set(map(caseless, column)) - {""}


def _list_values(column: Iterable[str]) -> str:
    return ", ".join(map(repr, sorted({cell.strip() for cell in column})[:6]))
