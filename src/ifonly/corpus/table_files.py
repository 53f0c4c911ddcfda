"""Read and write the tool's own tables: findings, samples and rates. A user's text stays text."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ifonly.errors import IfonlyError
from ifonly.files import staged_file
from ifonly.tables.escapes import spreadsheet_safe, unescaped
from ifonly.tables.records import as_text
from ifonly.tables.rows import DELIMITED, Rows, read_rows
from ifonly.tables.sources import only_file
from ifonly.tables.workbooks import SAMPLE_SHEET

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")
_LONGEST_CELL = 32_767  # This is Excel's limit, in characters.


@contextmanager
def open_table(path: Path, known: Collection[str], is_escaped: bool = True) -> Iterator[Rows]:
    """Open a table whose header may hold the `known` names. In our own CSV, undo the escape of formulas."""
    source = only_file(path)
    with source.open() as stream:
        try:
            rows = read_rows(stream, str(source), source.suffix, known)
        except IfonlyError as error:  # `ifonly sample` and `ifonly rates` have no --sheet.
            advice = f"Save the one to read in a file of its own, or in a sample name it {SAMPLE_SHEET!r}."
            raise IfonlyError(re.sub("Name one with --sheet.*", advice, str(error))) from None
        if is_escaped and source.suffix in DELIMITED:
            header, escaped = [*map(unescaped, rows.header)], rows.records
            records = (
                (number, dict(zip(header, map(unescaped, record.values()), strict=True)))
                for number, record in escaped
            )
            rows = Rows(rows.name, header, records)
        yield rows


def write_table(output: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write the whole file or none of it."""
    suffix = output.suffix.lower()
    with staged_file(output.resolve()) as draft:
        if suffix == ".xlsx":
            _write_workbook(draft, header, rows)
            return
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as out:
            if suffix == ".jsonl":
                out.writelines(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
                return
            writer = csv.writer(out, delimiter="\t" if suffix == ".tsv" else ",")
            writer.writerow(map(spreadsheet_safe, header))
            writer.writerows([spreadsheet_safe(as_text(value)) for value in row] for row in rows)


def put_cell(cell: Any, value: object) -> None:
    """Fill a cell of openpyxl so that text stays text."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    # A spreadsheet keeps 15 digits, which would change a long id.
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
        cell.value = value
    elif text := as_text(value).encode(errors="backslashreplace").decode():
        text = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        if len(text) > _LONGEST_CELL:
            raise IfonlyError(
                f"A cell of {cell.parent.cell(1, cell.column).value!r} has {len(text):,} characters, and a "
                f"workbook holds at most {_LONGEST_CELL:,}. Write a .csv instead."
            )
        cell.value = text
        cell.data_type, cell.number_format = "s", "@"  # Otherwise "=1+1" would be a formula.


def put_header(sheet: Any, names: Sequence[str], widths: Mapping[str, int]) -> None:
    """Write a bold, frozen header. A column that is not in `widths` is as wide as its name."""
    from openpyxl.styles import Font

    sheet.freeze_panes = "A2"
    for column, name in enumerate(names, start=1):
        put_cell(cell := sheet.cell(1, column), name)
        cell.font = Font("Calibri", 11, bold=True)
        sheet.column_dimensions[cell.column_letter].width = widths.get(name, max(10, len(name) + 2))


def _write_workbook(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from openpyxl import Workbook  # This is slow to import.

    workbook = Workbook()
    put_header(workbook.active, header, widths={})
    for row_number, row in enumerate(rows, start=2):
        for column_number, value in enumerate(row, start=1):
            put_cell(workbook.active.cell(row_number, column_number), value)
    workbook.save(path)
