"""Read a table of any format, one row at a time."""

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
_RECORDS_SEARCHED = 10_000  # for a key that the first records lack
_AS_TABLE, _AS_DOCUMENT = "Save it as CSV or .xlsx.", "Save it as plain text, .docx or PDF."
# Formats that are not read: their endings, what they are, and what to do.
_UNREAD_FORMATS = (
    (".sav .zsav .por", "an SPSS file", _AS_TABLE),
    (".dta", "a Stata file", _AS_TABLE),
    (".sas7bdat .xpt", "a SAS file", _AS_TABLE),
    (".rds .rda .rdata", "an R data file", _AS_TABLE),
    (".xls .xlsb", "a binary Excel workbook", _AS_TABLE),
    (".ods .numbers", "an OpenDocument or Numbers spreadsheet", _AS_TABLE),
    (".feather .arrow .orc .avro", "an Arrow, ORC or Avro file", "Save it as Parquet or CSV."),
    (".pkl .pickle .npy .npz .h5 .hdf5 .mat", "a pickle or a file of arrays", _AS_TABLE),
    (".sqlite .sqlite3 .db .duckdb .mdb .accdb .dbf", "a database", "Export its table as CSV."),
    (".doc", "a Word 97-2003 file", _AS_DOCUMENT),
    (".odt .pages .rtf .wpd", "an OpenDocument, Pages, RTF or WordPerfect document", _AS_DOCUMENT),
    (".ppt .pptx .odp", "a presentation", "Save it as PDF."),
    (".epub .mobi", "an e-book", _AS_DOCUMENT),
    (".msg .pst", "an Outlook file", "Save the mails as .eml."),
    (".mbox", "a mailbox", "Save the mails as .eml."),
    (".cha", "a CHAT transcript", "Export the speakers' lines as plain text or captions."),
    (".png .jpg .jpeg .tif .tiff", "a picture", "Get its text by OCR first."),
    (".mp3 .m4a .wav .mp4 .mov", "a recording", "Transcribe it first."),
    (".tar .tgz .7z .rar", "an archive", "Unpack it first."),
)


@dataclass(frozen=True)
class Rows:
    """`records` are numbered, and can be read once. Cells are text, but JSON and Parquet keep their types."""

    name: str
    header: list[str]
    records: Iterator[tuple[int, dict[str, Any]]]


def refuse_unread_format(name: str, suffix: str) -> None:
    """Name a format that no reader takes. Read as text, it would seem to have the wrong encoding."""
    for suffixes, kind, advice in _UNREAD_FORMATS:
        if suffix in suffixes.split():
            raise IfonlyError(f"{name} is {kind} ({suffix}), which ifonly does not read. {advice}")


def read_rows(
    stream: IO[bytes],
    name: str,
    suffix: str = ".csv",
    known: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> Rows:
    """Read a table. `known` are names that its header is likely to hold, which help to find it."""
    refuse_unread_format(name, suffix)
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
    """Add a column for `path`, which is a dotted path or a key that only later records have."""
    if path is None or path in rows.header:
        return rows
    records = ((number, lift_path(record, path)) for number, record in rows.records)
    head = []
    for number, record in islice(records, _RECORDS_SEARCHED):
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
        warn(f"{name}, row {number}: skipped as {kind}: {' '.join(filter(None, cells))[:60]!r}.")
    body = head[at + 1 + extra :]
    # A column without a name is kept if it holds something. Empty columns left of the table are dropped
    # only in a workbook, since only there all the rows are known by now.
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
                warn(f"{name}, row {number}: skipped, as it repeats the header.")
            else:
                yield number, dict(zip_longest(header, cells[first:width], fillvalue=""))

    return Rows(name, header, records())
