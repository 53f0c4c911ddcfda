"""The one reader of tables, a row at a time: CSV in any dialect, an Excel sheet, or JSON Lines."""

import csv
import json
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import chain, islice
from typing import IO, Any

from ifonly.data.sources import LONGEST_LINE, check_unpacked_size, text_lines
from ifonly.errors import IfonlyError

DELIMITED, EXCEL, JSON_LINES = (".csv", ".tsv", ".tab"), (".xlsx", ".xlsm"), (".jsonl", ".ndjson", ".json")
SUFFIXES = (*DELIMITED, *EXCEL, *JSON_LINES)

# A row's number as a spreadsheet shows it, and its cells.
_Numbered = tuple[int, list[str]]
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_LOOK_AHEAD = 50


@dataclass(frozen=True)
class Rows:
    """`records` are numbered, and can be read once. Cells are text as written, but JSON keeps its types."""

    name: str
    header: list[str]
    records: Iterator[tuple[int, dict[str, Any]]]


def column_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def read_rows(
    stream: IO[bytes],
    name: str,
    suffix: str = ".csv",
    known: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> Rows:
    """`known` are names that the header is likely to hold. They tell it from a title above it."""
    if sheet is not None and suffix not in EXCEL:
        raise IfonlyError(f"{name} is not an Excel workbook, so it has no sheet {sheet!r}.")
    keys = {column_key(column) for column in known}
    if suffix in JSON_LINES:
        return _json_rows(text_lines(stream, name, encoding), name)
    if suffix in EXCEL:
        return _under_header(_sheet_rows(stream, name, sheet), name, keys, may_be_short=True)
    lines = text_lines(stream, name, encoding)
    head = list(islice(lines, _LOOK_AHEAD))
    if head and (hint := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel's own
        delimiter, head = hint[1], head[1:]
    else:
        delimiter = _delimiter(head, keys)
    rows = _delimited_rows(chain(head, lines), delimiter, name, _is_spaced(head, delimiter, keys))
    return _under_header(rows, name, keys)


def _is_spaced(head: list[str], delimiter: str, keys: set[str]) -> bool:
    """Typed with a space after each delimiter, as the header shows. Otherwise a space is part of the text."""
    cells = next((line.split(delimiter) for line in head if line.strip()), [])
    is_header = any(column_key(cell) in keys for cell in cells) and len(cells) > 1
    return is_header and all(cell.startswith(" ") for cell in cells[1:])


def _delimiter(head: list[str], keys: set[str]) -> str:
    """The one that finds most known names in a row; then the one that makes most rows equally wide."""

    def fit(delimiter: str) -> tuple[int, int]:
        rows = []
        with suppress(IfonlyError):  # a wrong delimiter, or a quoted cell that runs on past the head
            for _, cells in _delimited_rows(head, delimiter, ""):
                rows.append(cells)
        if not rows:
            return 0, 0
        at = _header_position(rows, keys)
        header, below = rows[at], rows[at + 1 :]
        if len(header) < 2 and delimiter != _NO_DELIMITER:
            return 0, 0
        is_named = any(column_key(cell) in keys for cell in header)
        # Any text is one column, so that reading wins only by a known name.
        even = sum(len(cells) == len(header) for cells in below) if is_named or len(header) > 1 else 0
        return sum(column_key(cell) in keys for cell in header), even + 1

    return max(_DELIMITERS + _NO_DELIMITER, key=fit)


def _header_position(rows: list[list[str]], keys: set[str]) -> int:
    """The first row with the most known names; without any, the first that fills the usual width."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    named = [(sum(column_key(cell) in keys for cell in cells), len(cells) == width) for cells in rows]
    if max(named)[0]:
        return named.index(max(named))
    filled = [sum(bool(cell.strip()) for cell in cells) if len(cells) == width else 0 for cells in rows]
    return next(at for at, count in enumerate(filled) if count >= min(2, max(filled)))


def _under_header(rows: Iterator[_Numbered], name: str, keys: set[str], may_be_short: bool = False) -> Rows:
    head = list(islice(rows, _LOOK_AHEAD))
    if not head:
        raise IfonlyError(f"{name} is empty.")
    at = _header_position([cells for _, cells in head], keys)
    written = [cell.strip() for cell in head[at][1]]
    while not written[-1]:
        written.pop()
    header = [column or f"column {number}" for number, column in enumerate(written, start=1)]
    if repeated := [column for column, count in Counter(header).items() if count > 1]:
        raise IfonlyError(f"{name} has the column {repeated[0]} twice.")

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, cells in chain(head[at + 1 :], rows):
            if (len(cells) < len(header) and not may_be_short) or any(map(str.strip, cells[len(header) :])):
                raise IfonlyError(
                    f"{name}, row {number}: {len(cells)} cells, but the header has {len(header)}."
                )
            yield number, dict(zip(header, chain(cells, [""] * len(header)), strict=False))

    return Rows(name, header, records())


def _delimited_rows(
    lines: Iterable[str], delimiter: str, name: str, is_spaced: bool = False
) -> Iterator[_Numbered]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    number = 0
    try:
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=is_spaced)
        for number, cells in enumerate(reader, start=1):
            if any(map(str.strip, cells)):
                yield number, cells
    except csv.Error as error:
        raise IfonlyError(
            f"{name}, row {number + 1}: not valid CSV ({error}). A cell that holds a quotation mark must be "
            "in quotation marks, with its own doubled."
        ) from None


def _sheet_rows(stream: IO[bytes], name: str, sheet: str | None) -> Iterator[_Numbered]:
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(stream) as archive:
            check_unpacked_size(sum(member.file_size for member in archive.infolist()), name)
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheets = {its.title: its for its in workbook.worksheets}
        for its in sheets.values():
            its.reset_dimensions()  # some programs write a wrong size, which would hide rows
        filled = [title for title, its in sheets.items() if any(map(any, its.values))]
        if sheet not in sheets and (sheet is not None or len(filled) > 1):
            raise IfonlyError(f"{name} has the sheets {', '.join(filled)}. Name one of them with --sheet.")
        for title in filled if sheet is None else [sheet]:
            for number, values in enumerate(sheets[title].values, start=1):
                cells = [_as_shown(value) for value in values]
                if any(map(str.strip, cells)):
                    yield number, cells
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise IfonlyError(f"{name} is not an Excel workbook, or is damaged or encrypted: {error}") from None


def _as_shown(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else str(value).upper() if isinstance(value, bool) else str(value)


def _json_rows(lines: Iterable[str], name: str) -> Rows:
    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(lines, start=1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise IfonlyError(f"{name}, line {number}: not valid JSON ({error}).") from None
            if not isinstance(record, dict):
                raise IfonlyError(f"{name}, line {number}: each line must be one JSON object.")
            yield number, record

    rest = records()
    head = list(islice(rest, _LOOK_AHEAD))
    if not head:
        raise IfonlyError(f"{name} is empty.")
    return Rows(name, list(dict.fromkeys(key for _, record in head for key in record)), chain(head, rest))
