"""Find the text and the label among the columns of a user's own table."""

from collections.abc import Mapping, Sequence

from ifonly.data.columns import GOLD_LABEL, SENTENCE
from ifonly.data.rows import column_key
from ifonly.data.tables import LABELS
from ifonly.errors import IfonlyError

# A name in an earlier group wins. Two from one group are ambiguous.
_TEXT_NAMES = (
    [SENTENCE],
    ["text"],
    ["review", "review_text", "review_body", "comment", "body", "content", "answer", "response", "message"],
)
_LABEL_NAMES = ([GOLD_LABEL, "label", "is_counterfactual", "counterfactual"], ["class", "target"])
TEXT_NAMES = [name for group in _TEXT_NAMES for name in group]
LABEL_NAMES = [name for group in _LABEL_NAMES for name in group]
_FEWEST_WORDS = 4

# Each column's first cells.
Cells = Mapping[str, Sequence[str]]


def text_column(cells: Cells, table: str, asked: str | None) -> str:
    """The column `asked` for; else the one with a usual name; else the only one that holds prose."""
    if asked is not None:
        return _asked_for(cells, table, asked)
    found = _by_name(cells, _TEXT_NAMES) or [column for column in cells if _is_prose(cells[column])]
    if len(found) == 1 and _is_prose(found):
        raise IfonlyError(
            f"{table} seems to have no header: it begins with {found[0]!r}. Add one, or, if that is the "
            "column's name, give it with --text-column."
        )
    return _the_one(found, cells, table, "text")


def label_column(cells: Cells, table: str, asked: str | None, is_needed: bool = True) -> str | None:
    """The column `asked` for; else the one with a usual name; else the only one that holds labels."""
    if asked is not None:
        return _asked_for(cells, table, asked)
    found = _by_name(cells, _LABEL_NAMES)
    if not found and not is_needed:
        return None
    found = found or [
        column for column in cells if all(its.strip().lower() in LABELS for its in cells[column])
    ]
    return _the_one(found, cells, table, "label")


def _asked_for(cells: Cells, table: str, asked: str) -> str:
    found = [asked] if asked in cells else _by_name(cells, [[asked]])
    if len(found) != 1:
        raise IfonlyError(f"{table} has no column {asked!r}. Its columns are: {', '.join(cells)}.")
    return found[0]


def _by_name(cells: Cells, groups: Sequence[Sequence[str]]) -> list[str]:
    for group in groups:
        if found := [column for column in cells if column_key(column) in map(column_key, group)]:
            return found
    return []


def _is_prose(cells: Sequence[str]) -> bool:
    words = [len(cell.split()) for cell in cells if cell.strip()]
    return bool(words) and sum(words) >= _FEWEST_WORDS * len(words)


def _the_one(found: list[str], cells: Cells, table: str, what: str) -> str:
    if len(found) != 1:
        raise IfonlyError(
            f"Cannot tell which column of {table} holds the {what}: {', '.join(found or cells)}. "
            f"Name it with --{what}-column."
        )
    return found[0]
