"""Read one file for `ifonly predict`: choose the reader for its format, and split what that yields."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from ifonly.columns import FINDING_COLUMNS, IS_ENGLISH, IS_PROSE, SENTENCE
from ifonly.corpus.readers import transcripts
from ifonly.corpus.readers.cells import (
    Speech,
    cell_passages,
    cell_text,
    flatten_turns,
    prefix_column,
    refuse_nested,
)
from ifonly.corpus.readers.markup import html_passages, mail_passages, markdown_passages, word_passages
from ifonly.corpus.readers.passages import Item, Passage, keep_trimmed, keep_whole, split_passages
from ifonly.corpus.readers.pdf import pdf_passages
from ifonly.corpus.readers.speakers import find_labels, with_speakers
from ifonly.corpus.readers.subtitles import SUBTITLES, caption_passages
from ifonly.tables.column_choice import TEXT_NAMES, text_column
from ifonly.tables.escapes import unescaped
from ifonly.tables.header import LOOK_AHEAD, column_key, is_like_data
from ifonly.tables.records import as_text
from ifonly.tables.rows import DELIMITED, SUFFIXES, Rows, read_rows, refuse_unread_format, with_path
from ifonly.tables.sources import Source, read_text, text_lines, warn
from ifonly.text.prose import is_prose
from ifonly.text.sentences import split_lines, split_text, whole_lines

# Each of these yields paragraphs or lines, and has a column that says where they are.
_READERS = {
    ".docx": (word_passages, "paragraph"),
    ".pdf": (pdf_passages, "page"),
    ".eml": (mail_passages, "paragraph"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), (html_passages, "paragraph")),
    **dict.fromkeys((".md", ".markdown"), (markdown_passages, "line")),
}
READABLE_SUFFIXES = (".txt", ".text", *_READERS, *SUFFIXES, *SUBTITLES, ".zip")
# These formats are not read. They are text, so their first line shows them under any name.
_FIRST_LINES = {".mbox": r"From \S+ +\w{3} \w{3} +\d+ \d\d:", ".cha": r"@(?:UTF8|Begin)\s"}
# So many lines show whether a text is a transcript. A pipe may be slow, and its findings wait for them.
_HEAD_LINES, _PIPE_HEAD_LINES = 1000, 250
_SHORTEST_LIST = 10  # lines
# Findings have the user's columns, then the place, and then these.
RESULT_COLUMNS = [*FINDING_COLUMNS, IS_ENGLISH, IS_PROSE, "ifonly_model", "ifonly_threshold"]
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
    files: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # Each says why a file was left out.


def is_readable(path: Path) -> bool:
    """Say by its name whether a file in a folder is a document, and neither hidden nor Office's lock file."""
    return Source(path).suffix in READABLE_SUFFIXES and not path.name.startswith((".", "~$"))


def read_document(stream: IO[bytes], name: str, suffix: str, options: ReadOptions) -> Document:
    suffix = f".{options.input_format}" if options.input_format else suffix
    refuse_unread_format(name, suffix)
    if suffix in SUFFIXES or options.column is not None or options.sheet is not None:
        known = TEXT_NAMES if options.column is None else [options.column]
        rows = read_rows(stream, name, suffix, known, options.sheet, options.encoding)
        if set(FINDING_COLUMNS) <= set(rows.header) and options.column in (None, SENTENCE):
            return _read_findings(rows, is_escaped=suffix in DELIMITED)
        return _read_table(rows, suffix, options)
    is_split = options.split is not False
    if suffix in SUBTITLES:
        captions = caption_passages(read_text(stream, name, options.encoding), name, is_split)
        return _read_turns(captions, name, "line", is_split)
    if suffix not in _READERS:
        return _read_plain_text(stream, name, options)
    reader, place = _READERS[suffix]
    passages = list(reader(stream, name, options.encoding))
    if not passages:
        warn(f"{name} has no text of its own.")
    lines = [
        replace(passage, text=line, continues=passage.continues or at > 0)
        for passage in passages
        for at, line in enumerate(passage.text.splitlines(keepends=True))
    ]
    if labels := find_labels(lines[:_HEAD_LINES], name):
        return _read_turns(with_speakers(lines, labels, is_split), name, place, is_split)
    if place == "line" and not is_split:
        passages = [replace(line, continues=False) for line in lines]
    items = split_passages(passages, split_text if is_split else keep_trimmed)
    return Document(name, [place, "start", "end"], items)


def _read_plain_text(stream: IO[bytes], name: str, options: ReadOptions) -> Document:
    """Read a transcript if its first lines look like one, unless the format was given as text."""
    is_split = options.split is not False
    lines = text_lines(stream, name, options.encoding)
    size = _HEAD_LINES if stream.seekable() else _PIPE_HEAD_LINES
    head = [] if options.input_format else list(islice(lines, size))
    for suffix, first_line in _FIRST_LINES.items():
        if head and re.match(first_line, head[0]):
            refuse_unread_format(name, suffix)
    if stream.seekable() and any(_is_table(head[:LOOK_AHEAD], delimiter) for delimiter in "\t;,"):
        stream.seek(0)
        return read_document(stream, name, ".tsv", options)
    lines = chain(head, lines)
    is_numbered = transcripts.has_line_numbers(head)

    def read(lines: Iterable[str]) -> Iterator[Passage]:
        passages = _line_passages(lines)
        return transcripts.without_line_numbers(passages) if is_numbered else passages

    if labels := find_labels(list(read(head)), name):
        return _read_turns(with_speakers(read(lines), labels, is_split), name, "line", is_split)
    if is_split and is_numbered and not transcripts.is_numbered_list(head):
        return Document(name, ["line", "start", "end"], split_passages(read(lines), split_text))
    # Many lines without a blank one are answers or posts, among which "More Coffee" is no heading.
    has_headings = len(head) < _SHORTEST_LIST or not all(map(str.strip, head[:-1]))
    items = (
        Item(
            {"line": found.line, "start": found.start, "end": found.start + len(found.text) - 1},
            found.text,
            is_prose=not is_split or is_prose(found.text, has_headings),
        )
        for found in (split_lines if is_split else whole_lines)(lines)
    )
    return Document(name, ["line", "start", "end"], items)


def _is_table(lines: list[str], delimiter: str) -> bool:
    """Say whether text has rows of cells under a header, as Excel's "Unicode Text" has."""
    rows = [line.rstrip("\r\n").split(delimiter) for line in lines if delimiter in line.strip()]
    if len(rows) < max(2, sum(bool(line.strip()) for line in lines) / 2) or is_like_data(rows[0]):
        return False
    names_text = any(column_key(cell) in map(column_key, TEXT_NAMES) for cell in rows[0])
    is_grid = all(len(cells) == len(rows[0]) > 2 and cells[0] != rows[0][0] for cells in rows[1:])
    is_punctuation = any(cell.startswith(" ") for cell in rows[0])  # "Answer, as filed"
    return names_text or is_grid if delimiter == "\t" else names_text and not is_punctuation


def _line_passages(lines: Iterable[str]) -> Iterator[Passage]:
    start = 0
    for number, line in enumerate(lines, start=1):
        yield Passage(line, {"line": number}, continues=True, start=start)
        start += len(line)


def _read_turns(turns: Iterable[Passage], name: str, place: str, is_split: bool) -> Document:
    items = split_passages(turns, transcripts.split_speech if is_split else keep_trimmed, is_speech=True)
    return Document(name, ["speaker", "time", place, "start", "end"], items)


def _read_findings(rows: Rows, is_escaped: bool) -> Document:
    """Read findings to be scored again. They keep their places, and lose their earlier predictions."""
    restore = unescaped if is_escaped else lambda cell: cell
    items = (
        Item(
            {restore(key): restore(cell) for key, cell in record.items() if key not in RESULT_COLUMNS},
            restore(as_text(record.get(SENTENCE))),
            is_prose=as_text(record.get(IS_PROSE)).lower() not in ("0", "false"),
        )
        for _, record in rows.records
    )
    return Document(rows.name, [restore(key) for key in rows.header if key not in RESULT_COLUMNS], items)


def _read_table(rows: Rows, suffix: str, options: ReadOptions) -> Document:
    rows, path = flatten_turns(rows, options.column)
    rows = with_path(rows, path)
    head = list(islice(rows.records, LOOK_AHEAD))
    cells = {column: [cell_text(record.get(column)) for _, record in head] for column in rows.header}
    column = text_column(cells, rows.name, path)
    for _, record in head:
        refuse_nested(record.get(column), options.column or column, rows.name)
    is_split = column_key(column) != SENTENCE if options.split is None else options.split
    speech = Speech(cells, column, is_json=suffix == ".json")
    is_joined = is_split and bool(speech.columns)
    reserved = {*RESULT_COLUMNS, *_PLACE, *(["time"] if speech.columns and speech.is_timed else [])}

    def other_columns(record: dict[str, Any]) -> dict[str, Any]:
        others = ((key, cell) for key, cell in record.items() if key != column)
        return {prefix_column(key, record) if key in reserved else key: cell for key, cell in others}

    def passages() -> Iterator[Passage]:
        missing, first = 0, 0
        for number, record in chain(head, rows.records):
            if column not in record:
                missing, first = missing + 1, first or number
            text = cell_text(record.get(column))
            speaker_and_time, continues = speech.read(record)
            place = other_columns(record) | speaker_and_time | {"row": number}
            yield from cell_passages(
                Passage(f"{text} " if is_joined and text else text, place, is_joined and continues)
            )
        if missing:
            warn(f"{rows.name}: records without {column!r} have no text: {missing:,}, from row {first} on.")

    if is_joined:
        items = split_passages(transcripts.join_turns(passages()), transcripts.split_speech, is_speech=True)
    else:
        items = split_passages(passages(), split_text if is_split else keep_whole)
    fields = list(dict.fromkeys([*other_columns(cells), *speech.columns, *_PLACE]))
    return Document(rows.name, fields, items, column)
