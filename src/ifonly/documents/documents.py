"""Read one file for `ifonly predict`: choose the reader for its format, and split what that yields."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from ifonly.columns import SENTENCE
from ifonly.documents.column_choice import TEXT_NAMES, text_column
from ifonly.documents.escapes import unescaped
from ifonly.documents.header import LOOK_AHEAD, column_key
from ifonly.documents.passages import Item, Passage, keep_whole, split_passages
from ifonly.documents.records import as_text
from ifonly.documents.rows import DELIMITED, EXCEL, PARQUET, SUFFIXES, Rows, read_rows, with_path
from ifonly.documents.sources import Source, text_lines, warn
from ifonly.documents.subtitles import SUBTITLES, caption_passages
from ifonly.errors import IfonlyError
from ifonly.inference.results import COLUMNS, IS_ENGLISH
from ifonly.text.sentences import Sentence, split_lines, split_passage, split_text, whole_lines

READABLE_SUFFIXES = (".txt", ".text", ".md", *SUFFIXES, *SUBTITLES, ".zip")
_OFFICE_SUFFIXES = (".xls", ".ods", ".numbers", ".doc", ".docx", ".odt", ".pages", ".pdf", ".rtf")
# Findings have the user's columns, then the place, and then these.
RESULT_COLUMNS = [*COLUMNS, IS_ENGLISH, "model", "threshold"]
_PLACE = ("row", "start", "end")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. With `split` off, a line, a paragraph, a cue or a cell is one sentence."""

    input_format: str | None = None
    column: str | None = None
    sheet: str | None = None
    split: bool | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Document:
    """The sentences of one file, or of several `files`. The `items` can be read once."""

    name: str
    fields: list[str]
    items: Iterator[Item]
    text_column: str | None = None
    is_streamed: bool = True  # It is read from its start on, so its bytes can show the progress.
    files: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # Each says why a file was left out.


def is_readable(path: Path) -> bool:
    """Say by its name whether a file in a folder is a document, and neither hidden nor Office's lock file."""
    return Source(path).suffix in READABLE_SUFFIXES and not path.name.startswith((".", "~$"))


def read_document(stream: IO[bytes], name: str, suffix: str, options: ReadOptions) -> Document:
    suffix = f".{options.input_format}" if options.input_format else suffix
    if suffix in _OFFICE_SUFFIXES:
        raise IfonlyError(f"{name} is a {suffix} file. Save it as plain text, CSV or .xlsx.")
    if suffix in (".tar", ".tgz"):
        raise IfonlyError(f"{name} is an archive. Unpack it, and name the folder.")
    if suffix in SUFFIXES or options.column is not None or options.sheet is not None:
        known = TEXT_NAMES if options.column is None else [options.column]
        rows = read_rows(stream, name, suffix, known, options.sheet, options.encoding)
        if set(COLUMNS) <= set(rows.header) and options.column in (None, SENTENCE):
            return _read_findings(rows, is_escaped=suffix in DELIMITED)
        return _read_table(
            with_path(rows, options.column), options, is_streamed=suffix not in (*EXCEL, *PARQUET)
        )
    is_split = options.split is not False
    lines = text_lines(stream, name, options.encoding)
    if suffix in SUBTITLES:
        items = split_passages(
            caption_passages(lines, name, is_split), split_passage if is_split else _as_one_sentence
        )
        return Document(name, ["time", "line", "start", "end"], items, is_streamed=False)
    items = (
        Item({"line": found.line, "start": found.start, "end": found.start + len(found.text) - 1}, found.text)
        for found in (split_lines if is_split else whole_lines)(lines)
    )
    return Document(name, ["line", "start", "end"], items)


def prefix_column(column: str, taken: Container[str]) -> str:
    """Rename a user's column that has the name of one of ours."""
    column = f"input_{column}"
    return prefix_column(column, taken) if column in taken else column


def _as_one_sentence(text: str) -> Iterator[Sentence]:
    return whole_lines([text])


def _read_findings(rows: Rows, is_escaped: bool) -> Document:
    """Read findings to be scored again. They keep their places, and their verdicts make way for new ones."""
    plain = unescaped if is_escaped else lambda cell: cell
    items = (
        Item(
            {plain(key): plain(cell) for key, cell in record.items() if key not in RESULT_COLUMNS},
            plain(as_text(record.get(SENTENCE))),
        )
        for _, record in rows.records
    )
    return Document(rows.name, [plain(key) for key in rows.header if key not in RESULT_COLUMNS], items)


def _read_table(rows: Rows, options: ReadOptions, is_streamed: bool) -> Document:
    head = list(islice(rows.records, LOOK_AHEAD))
    cells = {column: [_cell_text(record.get(column)) for _, record in head] for column in rows.header}
    column = text_column(cells, rows.name, options.column)
    for _, record in head:
        _refuse_nested(record.get(column), column, rows.name)
    is_split = column_key(column) != SENTENCE if options.split is None else options.split
    ours = {*RESULT_COLUMNS, *_PLACE}

    def other_columns(record: dict[str, Any]) -> dict[str, Any]:
        others = ((key, cell) for key, cell in record.items() if key != column)
        return {prefix_column(key, record) if key in ours else key: cell for key, cell in others}

    def passages() -> Iterator[Passage]:
        lacking, first = 0, 0
        for number, record in chain(head, rows.records):
            if column not in record:
                lacking, first = lacking + 1, first or number
            yield Passage(_cell_text(record.get(column)), other_columns(record) | {"row": number})
        if lacking:
            warn(f"{rows.name}: records without {column!r} have no text: {lacking:,}, from row {first} on.")

    items = split_passages(passages(), split_text if is_split else keep_whole)
    return Document(rows.name, [*other_columns(cells), *_PLACE], items, column, is_streamed)


def _cell_text(value: object) -> str:
    """Give the text in a cell. A list of texts is paragraphs, and NaN is how Python writes a gap."""
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "\n\n".join(value)
    return "" if value != value else as_text(value)


def _refuse_nested(value: object, column: str, name: str) -> None:
    """Keep the JSON of a nested value from being read as prose."""
    path = column
    while value and isinstance(value, dict | list) and _cell_text(value) == as_text(value):
        parts = value if isinstance(value, dict) else dict(enumerate(value))
        step, value = max(parts.items(), key=lambda part: len(as_text(part[1])))
        path += f".{step}"
    if path != column:
        raise IfonlyError(
            f"{name}: {column!r} has parts. Name the one with the text, as in --text-column {path}."
        )
