"""What `ifonly predict` reads: sentences, each with the user's columns and its place in the source."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from ifonly.corpus.own_columns import TEXT_NAMES, text_column
from ifonly.data.columns import SENTENCE
from ifonly.data.rows import SUFFIXES, Rows, column_key, read_rows
from ifonly.data.sources import Source, text_lines
from ifonly.data.tables import as_text
from ifonly.errors import IfonlyError
from ifonly.inference.results import COLUMNS
from ifonly.text.sentences import Sentence, split_lines, split_text, whole_lines

READABLE_SUFFIXES = (".txt", ".text", ".md", *SUFFIXES, ".zip")
_OFFICE_SUFFIXES = (".xls", ".ods", ".numbers", ".doc", ".docx", ".odt", ".pages", ".pdf", ".rtf")
_PLACE = ("row", "start", "end")


@dataclass(frozen=True)
class Item:
    fields: dict[str, Any]  # the user's columns, then the place
    sentence: str


@dataclass(frozen=True)
class Document:
    """`items` can be read once."""

    name: str
    fields: list[str]
    items: Iterator[Item]
    text_column: str | None = None


def is_readable(path: Path) -> bool:
    """Say by its name whether a file in a folder is a document, and neither hidden nor Office's lock file."""
    return Source(path).suffix in READABLE_SUFFIXES and not path.name.startswith((".", "~$"))


def read_document(
    stream: IO[bytes],
    name: str,
    suffix: str,
    column: str | None = None,
    sheet: str | None = None,
    split: bool | None = None,
    encoding: str | None = None,
) -> Document:
    """With `split` off, a line or a cell is one sentence. By default that holds for a `sentence` column."""
    if suffix in _OFFICE_SUFFIXES:
        raise IfonlyError(f"{name} is a {suffix} file. Save it as plain text, CSV or .xlsx.")
    if suffix in SUFFIXES or column is not None or sheet is not None:
        rows = read_rows(stream, name, suffix, TEXT_NAMES if column is None else [column], sheet, encoding)
        return _from_table(rows, column, split)
    sentences = (whole_lines if split is False else split_lines)(text_lines(stream, name, encoding))
    items = (Item({"line": its.line, **_extent(its)}, its.text) for its in sentences)
    return Document(name, ["line", "start", "end"], items)


def _from_table(rows: Rows, asked: str | None, split: bool | None) -> Document:
    head = list(islice(rows.records, 50))
    cells = {column: [as_text(record.get(column)) for _, record in head] for column in rows.header}
    column = text_column(cells, rows.name, asked)
    is_split = column_key(column) != SENTENCE if split is None else split

    def items() -> Iterator[Item]:
        for number, record in chain(head, rows.records):
            if column not in record:
                raise IfonlyError(f"{rows.name}, line {number}: it has no {column!r}.")
            text = as_text(record[column])
            kept = {_own_name(key, record): value for key, value in record.items() if key != column}
            # A row without text stays, so that none of the user's rows goes missing.
            for sentence in (list(split_text(text)) if is_split else []) or [Sentence(text, 0, 1)]:
                yield Item({**kept, "row": number, **_extent(sentence)}, sentence.text)

    own = [_own_name(key, cells) for key in rows.header if key != column]
    return Document(rows.name, [*own, *_PLACE], items(), column)


def _own_name(column: str, taken: dict[str, Any]) -> str:
    """A user's column that has the name of one of ours gets a prefix."""
    if column not in COLUMNS and column not in _PLACE:
        return column
    while column in taken:
        column = f"input_{column}"
    return column


def _extent(sentence: Sentence) -> dict[str, int]:
    if not sentence.text:
        return {"start": -1, "end": -1}
    return {"start": sentence.start, "end": sentence.start + len(sentence.text) - 1}
