"""The one reader of tables. It gives a row at a time, whatever the format."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import IO, Any

from ifonly.errors import IfonlyError
from ifonly.tables.delimited import delimited_rows
from ifonly.tables.header import (
    LOOK_AHEAD,
    Numbered,
    column_key,
    filled_width,
    header_position,
    survey_header,
)
from ifonly.tables.records import json_records, lift_path, parquet_records
from ifonly.tables.sources import text_lines, warn
from ifonly.tables.workbooks import sheet_rows

DELIMITED, EXCEL, JSON_LINES = (".csv", ".tsv", ".tab"), (".xlsx", ".xlsm"), (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
SUFFIXES = (*DELIMITED, *EXCEL, *JSON_LINES, *PARQUET)
_FURTHEST_KEY = 10_000  # records


@dataclass(frozen=True)
class Rows:
    """`records` are numbered, and can be read once. Cells are text, but JSON and Parquet keep their types."""

    name: str
    header: list[str]
    records: Iterator[tuple[int, dict[str, Any]]]


def read_rows(
    stream: IO[bytes],
    name: str,
    suffix: str = ".csv",
    known: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> Rows:
    """Read a table. `known` are names that its header is likely to hold, which help to find it."""
    if sheet is not None and suffix not in EXCEL:
        raise IfonlyError(f"{name} is not an Excel workbook, so it has no sheet {sheet!r}.")
    keys = {column_key(column) for column in known}
    if suffix in EXCEL:
        return _under_header(iter(sheet_rows(stream, name, sheet)), name, keys, look_ahead=None)
    if suffix not in (*JSON_LINES, *PARQUET):
        rows = delimited_rows(text_lines(stream, name, encoding), name, keys, is_csv=suffix == ".csv")
        return _under_header(rows, name, keys, LOOK_AHEAD)
    records = (
        parquet_records(stream, name) if suffix in PARQUET else json_records(stream, name, suffix, encoding)
    )
    if not (head := list(islice(records, LOOK_AHEAD))):
        raise IfonlyError(f"{name} is empty.")
    return Rows(name, list(dict.fromkeys(key for _, record in head for key in record)), chain(head, records))


def with_path(rows: Rows, path: str | None) -> Rows:
    """Make a column of a dotted path, or of a key that only later records have. Others stay as they are."""
    if path is None or path in rows.header:
        return rows
    records = ((number, lift_path(record, path)) for number, record in rows.records)
    head = []
    for number, record in islice(records, _FURTHEST_KEY):
        head.append((number, record))
        if column_key(path) in map(column_key, record):
            break
    header = dict.fromkeys(chain(rows.header, *(record for _, record in head)))
    return Rows(rows.name, list(header), chain(head, records))


def _under_header(rows: Iterator[Numbered], name: str, keys: set[str], look_ahead: int | None) -> Rows:
    if not (head := list(islice(rows, look_ahead))):
        raise IfonlyError(f"{name} is empty.")
    at = header_position(head[:LOOK_AHEAD], keys)
    # The second row of a survey's header may look more like a header than the first.
    surveys = (
        (top, *survey_header([cells for _, cells in head[top : top + 3]], keys)) for top in range(at + 1)
    )
    at, names, extra = next(found for found in surveys if found[0] == at or found[2])
    for number, cells in head[:at] + head[at + 1 : at + 1 + extra]:
        kind = "a title" if number < head[at][0] else "part of the survey's header"
        warn(f"{name}, row {number}: passed over as {kind}: {' '.join(filter(None, cells))[:60]!r}.")
    body = head[at + 1 + extra :]
    # A column without a name counts if it holds something. Only a sheet is seen whole, so only there
    # can the empty columns left of the table be dropped.
    filled = {
        i for _, cells in body if len(cells) == len(names) for i, cell in enumerate(cells) if cell.strip()
    }
    filled |= {i for i, column in enumerate(names) if column}
    first, named, width = 0 if look_ahead else min(filled), filled_width(names), max(filled) + 1
    header = [column or f"column {number}" for number, column in enumerate(names[:width], start=1)][first:]
    if repeated := [column for column, count in Counter(header).items() if count > 1]:
        raise IfonlyError(f"{name} has the column {repeated[0]} twice.")

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, cells in chain(body, rows):
            if len(cells) < named or (len(cells) > width and filled_width(cells) > width):
                raise IfonlyError(f"{name}, row {number}: {len(cells)} cells, but the header has {width}.")
            if len(header) > 1 and cells == head[at][1]:
                warn(f"{name}, row {number}: passed over, as it repeats the header.")
            else:
                yield number, dict(zip_longest(header, cells[first:width], fillvalue=""))

    return Rows(name, header, records())
