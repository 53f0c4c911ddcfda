"""Read CSV and TSV, with any usual delimiter, and with or without quoting."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from ifonly.errors import IfonlyError
from ifonly.tables.header import LOOK_AHEAD, Numbered, count_known, header_position, is_like_data
from ifonly.tables.sources import LONGEST_LINE

_NO_DELIMITER = "\x1f"


def delimited_rows(lines: Iterator[str], name: str, keys: set[str], is_csv: bool) -> Iterator[Numbered]:
    """Yield the rows that are not empty. Unless `is_csv`, the file may be a TSV without quoting."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    head = list(islice(lines, LOOK_AHEAD))
    delimiters = (",;\t|" if is_csv else "\t,;|") + _NO_DELIMITER
    if head and (hint := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel reads and writes this line.
        delimiters, head = hint[1], head[1:]
    heads = {delimiter: _add_cell_for_row_names(head, delimiter) for delimiter in delimiters}
    ratings = {
        delimiter: _rate_delimiter(heads[delimiter], delimiter, keys, is_csv) for delimiter in delimiters
    }
    delimiter = max(ratings, key=lambda delimiter: ratings[delimiter][0])
    # A space after the delimiter is part of the text, unless the header was typed that way too.
    header = ratings[delimiter][1]
    is_spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    return _rows(chain(heads[delimiter], lines), delimiter, name, is_csv, is_spaced)


def _add_cell_for_row_names(head: list[str], delimiter: str) -> list[str]:
    """R numbers its rows in a column that has no header cell. Add the cell."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The last row may run on past the head.
        rows.extend(filter(None, csv.reader(head, delimiter=delimiter, strict=True)))
    # Without R's quotation marks, one cell too many is likelier to come from a comma in the text.
    is_like_r = len(rows) > 1 and (delimiter == "\t" or (head[0][0] == head[1][0] == '"'))
    is_wider = all(len(row) == len(rows[0]) + 1 and row[0][-1:].isdecimal() for row in rows[1:])
    is_numbered = is_like_r and is_wider and len({row[0] for row in rows}) == len(rows)
    return [delimiter + head[0], *head[1:]] if is_numbered and any(row[-1] for row in rows[1:]) else head


def _rate_delimiter(
    head: list[str], delimiter: str, keys: set[str], is_csv: bool
) -> tuple[tuple[int, ...], list[str]]:
    """Return a delimiter's rating and its header. Rows of equal length count most, then known names."""
    rows: list[Numbered] = []
    with suppress(IfonlyError):  # The delimiter is wrong, or a quoted cell runs on past the head.
        rows.extend(_rows(head, delimiter, "", is_csv or delimiter != "\t"))
    at = header_position(rows, keys) if rows else 0
    if not rows or (len(header := rows[at][1]) < 2 and delimiter != _NO_DELIMITER):
        return (), []
    known, even_rows = count_known(header, keys), sum(len(cells) == len(header) for _, cells in rows[at:])
    # Any text can be read as one column, so that reading wins only if the header has a known name.
    is_table = bool(known) or len(header) > 1
    is_header = is_table and not is_like_data(header)
    is_grid = (
        is_header and len(header) > 1 and even_rows == len(rows) - at > 2 and not header[1].startswith(" ")
    )
    return (is_grid, known, is_header, known and len(header) > 1, even_rows if is_table else 1), header


def _rows(
    lines: Iterable[str], delimiter: str, name: str, is_csv: bool, is_spaced: bool = False
) -> Iterator[Numbered]:
    """Parse with CSV's quoting. In a TSV, drop the quoting if it fails or merges whole rows."""
    lines, raw_lines, pending = iter(lines), list[str](), list[Numbered]()
    may_be_unquoted = delimiter == "\t" or (delimiter == _NO_DELIMITER and not is_csv)
    number = yielded = width = 0

    def remember_lines() -> Iterator[str]:
        for line in lines:
            raw_lines.append(line)
            yield line

    reader = csv.reader(remember_lines(), delimiter=delimiter, strict=True, skipinitialspace=is_spaced)
    try:
        for number, cells in enumerate(reader, start=1):
            if may_be_unquoted and not is_csv and any("\t" in cell for cell in cells):
                merged = "\t".join(cells).splitlines()
                if all(line.count("\t") + 1 == width for line in merged if line):
                    raise csv.Error
            if any(map(str.strip, cells)):
                pending.append((number, cells))
                width = len(cells)
            # Hold back the first rows of a TSV, since they are read again if it turns out to have no quoting.
            if number >= LOOK_AHEAD or not may_be_unquoted:
                yield from pending
                pending, yielded, raw_lines[:] = [], number, []
        yield from pending
    except csv.Error as error:
        if "field limit" in str(error) and not (
            may_be_unquoted and raw_lines[-1].count("\t") + 1 == width > 1
        ):
            raise IfonlyError(
                f"{name}, row {number + 1}: a cell is longer than the limit of {LONGEST_LINE:,} characters, "
                "or its quotation mark is never closed."
            ) from None
        if not may_be_unquoted:
            raise IfonlyError(
                f"{name}, row {number + 1}: not valid CSV ({error}). A cell that holds a quotation mark must "
                "be in quotation marks, with its own doubled."
            ) from None
        for number, line in enumerate(chain(raw_lines, lines), start=yielded + 1):
            if line.strip():
                yield number, line.rstrip("\r\n").split(delimiter)
