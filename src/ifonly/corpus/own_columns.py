"""Find the text and the label among the columns of a user's own table."""

import re
from collections.abc import Mapping, Sequence

from ifonly.columns import GOLD_LABEL, PROBABILITY, SENTENCE
from ifonly.documents.rows import column_key
from ifonly.documents.tables import LABELS
from ifonly.errors import IfonlyError
from ifonly.inference.results import COLUMNS, IS_COUNTERFACTUAL

CHECKED = "checked"
# A name in an earlier group wins. Two from one group are ambiguous.
_TEXT_NAMES = (
    [SENTENCE],
    ["text"],
    ["review", "review_text", "review_body", "comment", "body", "content", "answer", "response", "message"],
)
_LABEL_NAMES = ([GOLD_LABEL, "label", IS_COUNTERFACTUAL, "counterfactual"], ["class", "target"])
TEXT_NAMES = [name for group in _TEXT_NAMES for name in group]
LABEL_NAMES = [name for group in _LABEL_NAMES for name in group]
# `ifonly predict` and `ifonly sample` write these.
_OUR_COLUMNS = (*COLUMNS, "file", "line", "row", "start", "end", "stratum", "weight")
_FEWEST_WORDS = 4
_NUMBER_OR_DATE = re.compile(r"\s*[0-9]")

# Each column's first cells.
Cells = Mapping[str, Sequence[str]]


def text_column(cells: Cells, table: str, asked: str | None) -> str:
    """Choose the column `asked` for, else the one with a usual name, else the only one that holds prose."""
    if asked is not None:
        return _asked_for(cells, table, asked)
    found = _by_name(cells, _TEXT_NAMES) or [column for column in cells if _is_prose(cells[column])]
    # A survey names its columns by questions, but a sentence among the names is otherwise a row of data.
    sentences = [name for name in cells if _is_prose([name]) and (found == [name] or name.endswith("."))]
    if sentences and _may_be_data(cells, sentences[0] in found):
        raise IfonlyError(
            f"{table} seems to have no header: it begins with {sentences[0]!r}. Add one, or, if that is the "
            "column's name, give it with --text-column."
        )
    return _the_one(found, cells, table, "text")


def _may_be_data(cells: Cells, is_text_a_sentence: bool) -> bool:
    """Say whether the header could be a row of data. A word above numbers, dates or ids shows otherwise."""
    if not is_text_a_sentence and not _NUMBER_OR_DATE.match(next(iter(cells))):
        return False
    return not any(
        re.search(r"(\bid|[a-z _]I[Dd]|^ID|_id)$", name)
        or (column and all(map(_NUMBER_OR_DATE.match, column)) and not re.search("[0-9]", name))
        for name, column in cells.items()
        if not _is_prose([name])
    )


def holds_findings(cells: Cells) -> bool:
    """Say whether the table is an output of `ifonly predict` or `ifonly sample`."""
    return IS_COUNTERFACTUAL in cells and bool(_by_name(cells, [[PROBABILITY, CHECKED, "stratum"]]))


def label_column(cells: Cells, table: str, asked: str | None, is_needed: bool = True) -> str | None:
    """Choose the column `asked` for, else the one with a usual name, else the only one that holds labels."""
    if asked is not None:
        return _asked_for(cells, table, asked)
    if holds_findings(cells):
        return _corrected_column(cells, table)
    found = _by_name(cells, _LABEL_NAMES)
    if found == [IS_COUNTERFACTUAL]:  # It may be a model's verdict, with a person's beside it.
        found += [name for name in _holding_labels(cells) if name not in _OUR_COLUMNS]
    if not found and not is_needed:
        return None
    found = found or _by_name(cells, [[CHECKED]]) or _holding_labels(cells, may_have_gaps=False)
    return _the_one(found, cells, table, "label")


def _corrected_column(cells: Cells, table: str) -> str:
    """Prefer a person's column to the model's own verdicts."""
    theirs = {name: column for name, column in cells.items() if name not in _OUR_COLUMNS}
    found = _by_name(theirs, [[CHECKED], [*_LABEL_NAMES[0], f"input_{IS_COUNTERFACTUAL}"]])
    if not found:
        # Columns before the first of ours came with the input. A flag there, like `verified`, is no label.
        names = list(cells)
        first_of_ours = min((names.index(name) for name in ("line", "row") if name in cells), default=0)
        candidates = _holding_labels(theirs)
        added = [name for name in candidates if names.index(name) >= first_of_ours]
        found = added or [*candidates, IS_COUNTERFACTUAL]
    return _the_one(found, cells, table, "label")


def _holding_labels(cells: Cells, may_have_gaps: bool = True) -> list[str]:
    found = []
    for name, column in cells.items():
        values = {cell.strip().lower() for cell in column} - ({""} if may_have_gaps else set())
        if values and values <= LABELS.keys():
            found.append(name)
    return found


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
