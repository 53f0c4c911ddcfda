"""Write a table of samples or rates as CSV, TSV, JSON Lines or a workbook. A user's text stays text."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ifonly.errors import IfonlyError
from ifonly.files import staged_file
from ifonly.tables.escapes import spreadsheet_safe
from ifonly.tables.records import as_text

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")
_LONGEST_CELL = 32_767  # This is Excel's limit, in characters.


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


def _write_workbook(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from openpyxl import Workbook  # This is slow to import.
    from openpyxl.styles import Font

    workbook = Workbook()
    sheet = workbook.active
    for row_number, row in enumerate([header, *rows], start=1):
        for column_number, value in enumerate(row, start=1):
            put_cell(sheet.cell(row_number, column_number), value)
    for cell, name in zip(sheet[1], header, strict=True):
        cell.font = Font(bold=True)
        sheet.column_dimensions[cell.column_letter].width = max(10, len(name) + 2)
    sheet.freeze_panes = "A2"
    workbook.save(path)
