"""Read the sentences for `ifonly predict`, each with the user's columns and its place in the source."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from ifonly.columns import SENTENCE
from ifonly.documents.column_choice import TEXT_NAMES, text_column
from ifonly.documents.records import as_text
from ifonly.documents.rows import SUFFIXES, Rows, column_key, read_rows, with_path
from ifonly.documents.sources import Source, text_lines, warn
from ifonly.documents.subtitles import SUBTITLES, spoken_sentences
from ifonly.errors import IfonlyError
from ifonly.inference.results import COLUMNS
from ifonly.text.sentences import Sentence, split_lines, split_text, whole_lines

READABLE_SUFFIXES = (".txt", ".text", ".md", *SUFFIXES, *SUBTITLES, ".zip")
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
    """Read text, subtitles or a table.

    With `split` off, a line, a cue or a cell is one sentence. By default that holds for a `sentence` column.
    """
    if suffix in _OFFICE_SUFFIXES:
        raise IfonlyError(f"{name} is a {suffix} file. Save it as plain text, CSV or .xlsx.")
    if suffix in (".tar", ".tgz"):
        raise IfonlyError(f"{name} is an archive. Unpack it, and name the folder.")
    if suffix in SUFFIXES or column is not None or sheet is not None:
        rows = read_rows(stream, name, suffix, TEXT_NAMES if column is None else [column], sheet, encoding)
        return _from_table(with_path(rows, column), column, split)
    lines = text_lines(stream, name, encoding)
    if suffix in SUBTITLES:
        spoken = spoken_sentences(lines, name, split is not False)
        items = (Item({"time": time, **_place(sentence)}, sentence.text) for time, sentence in spoken)
        return Document(name, ["time", "line", "start", "end"], items)
    sentences = (whole_lines if split is False else split_lines)(lines)
    return Document(
        name, ["line", "start", "end"], (Item(_place(sentence), sentence.text) for sentence in sentences)
    )


def _from_table(rows: Rows, asked: str | None, split: bool | None) -> Document:
    head = list(islice(rows.records, 50))
    cells = {column: [_text(record.get(column)) for _, record in head] for column in rows.header}
    column = text_column(cells, rows.name, asked)
    for _, record in head:
        _refuse_nested(record.get(column), column, rows.name)
    is_split = column_key(column) != SENTENCE if split is None else split

    def items() -> Iterator[Item]:
        lacking, first_lacking = 0, 0
        for number, record in chain(head, rows.records):
            if column not in record:
                lacking, first_lacking = lacking + 1, first_lacking or number
            text = _text(record.get(column))
            kept = {_own_name(key, record): value for key, value in record.items() if key != column}
            # A row without text stays, so that none of the user's rows goes missing.
            for sentence in (list(split_text(text)) if is_split else []) or [Sentence(text, 0, 1)]:
                yield Item({**kept, "row": number, **_extent(sentence)}, sentence.text)
        if lacking:
            warn(
                f"{rows.name}: records without {column!r} have no text: {lacking:,}, "
                f"the first in row {first_lacking}."
            )

    own = [_own_name(key, cells) for key in rows.header if key != column]
    return Document(rows.name, [*own, *_PLACE], items(), column)


def _text(value: object) -> str:
    """Give the text in a cell. A list of texts is paragraphs, and NaN is how Python writes a gap."""
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "\n\n".join(value)
    return "" if value != value else as_text(value)


def _refuse_nested(value: object, column: str, name: str) -> None:
    """Keep the JSON of a nested value from being read as prose."""
    path = column
    while value and isinstance(value, dict | list) and _text(value) == as_text(value):
        parts = value if isinstance(value, dict) else dict(enumerate(value))
        step, value = max(parts.items(), key=lambda part: len(as_text(part[1])))
        path += f".{step}"
    if path != column:
        raise IfonlyError(
            f"{name}: {column!r} has parts. Name the one with the text, as in --text-column {path}."
        )


def _place(sentence: Sentence) -> dict[str, int]:
    return {"line": sentence.line, **_extent(sentence)}


def _own_name(column: str, taken: dict[str, Any]) -> str:
    """Put a prefix before a user's column that has the name of one of ours."""
    if column not in COLUMNS and column not in _PLACE:
        return column
    while column in taken:
        column = f"input_{column}"
    return column


def _extent(sentence: Sentence) -> dict[str, int]:
    if not sentence.text:
        return {"start": -1, "end": -1}
    return {"start": sentence.start, "end": sentence.start + len(sentence.text) - 1}
