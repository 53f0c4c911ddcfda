"""Choose a column of a user's table: the one that was asked for, or else by its name or its contents."""

import re
from collections.abc import Collection, Mapping, Sequence

from ifonly.columns import SENTENCE
from ifonly.errors import IfonlyError
from ifonly.tables.header import column_key

# A name in an earlier group wins. Two from one group are ambiguous.
_TEXT_NAMES = (
    [SENTENCE],
    ["text"],
    ["review", "review_text", "review_body", "comment", "body", "content", "answer", "response", "message"],
)
TEXT_NAMES = [name for group in _TEXT_NAMES for name in group]
_MIN_MEAN_WORDS = 4
_NUMBER_OR_DATE = re.compile(r"\s*[0-9]")

# Each column's first cells.
Cells = Mapping[str, Sequence[str]]


def text_column(cells: Cells, table: str, asked: str | None) -> str:
    """Choose the column `asked` for, else the one with a usual name, else the only one that holds prose."""
    if asked is not None:
        return column_named(cells, table, asked)
    found = columns_by_name(cells, _TEXT_NAMES) or [column for column in cells if _is_prose(cells[column])]
    # A sentence among the column names suggests a missing header, unless it is a survey's question.
    sentences = [name for name in cells if _is_prose([name]) and (found == [name] or name.endswith("."))]
    if sentences and _may_be_data(cells, sentences[0] in found):
        raise IfonlyError(
            f"{table} seems to have no header: it begins with {sentences[0]!r}. Add one, or, if that is the "
            "column's name, give it with --text-column."
        )
    return the_one_column(found, cells, table, "text")


def column_named(columns: Collection[str], table: str, asked: str) -> str:
    """Find the column that the user named, in whatever case or punctuation."""
    found = [asked] if asked in columns else columns_by_name(columns, [[asked]])
    if len(found) != 1:
        raise IfonlyError(f"{table} has no column {asked!r}. Its columns are: {', '.join(columns)}.")
    return found[0]


def columns_by_name(columns: Collection[str], groups: Sequence[Sequence[str]]) -> list[str]:
    """List the columns that have a name of the first group that matches any."""
    for group in groups:
        if found := [column for column in columns if column_key(column) in map(column_key, group)]:
            return found
    return []


def the_one_column(found: list[str], cells: Cells, table: str, what: str) -> str:
    if len(found) != 1:
        raise IfonlyError(
            f"Cannot tell which column of {table} holds the {what}: {', '.join(found or cells)}. "
            f"Name it with --{what}-column."
        )
    return found[0]


def _may_be_data(cells: Cells, is_text_a_sentence: bool) -> bool:
    """Say whether the header could be a row of data.

    It is a real header if it has a name such as "id", or a word above a column of numbers or dates.
    """
    if not is_text_a_sentence and not _NUMBER_OR_DATE.match(next(iter(cells))):
        return False
    return not any(
        re.search(r"(\bid|[a-z _]I[Dd]|^ID|_id)$", name)
        or (column and all(map(_NUMBER_OR_DATE.match, column)) and not re.search("[0-9]", name))
        for name, column in cells.items()
        if not _is_prose([name])
    )


def _is_prose(cells: Sequence[str]) -> bool:
    words = [len(cell.split()) for cell in cells if cell.strip()]
    return bool(words) and sum(words) >= _MIN_MEAN_WORDS * len(words)
