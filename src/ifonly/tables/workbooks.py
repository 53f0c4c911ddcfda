"""Read one sheet of an Excel workbook, with each cell as text."""

import io
import posixpath
import re
import zipfile
import zlib
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import IO
from xml.etree import ElementTree

from ifonly.errors import IfonlyError
from ifonly.tables import sources
from ifonly.tables.header import Numbered
from ifonly.tables.records import measure_cells
from ifonly.tables.sources import open_zip, read_whole, warn

SAMPLE_SHEET = "ifonly check"  # Of the sheets that `ifonly sample` writes, this one has the labels.
_BYTES_PER_CELL = 32  # calamine holds a sheet as a full grid, with its empty cells.
_DAMAGE = (zipfile.BadZipFile, zlib.error, LookupError, ValueError, SyntaxError, RuntimeError, EOFError)
_LONG_INTEGER = re.compile(r"-?[0-9]{16,}")


@dataclass
class _SheetDetails:
    """What calamine does not report about a sheet. A cell's key is its row and column, from 1."""

    height: int = 0
    width: int = 0
    unsaved_formulas: list[str] = field(default_factory=list)
    # Errors like #N/A, and whole numbers that a float would round.
    verbatim: dict[tuple[int, int], str] = field(default_factory=dict)


def sheet_rows(stream: IO[bytes], name: str, sheet: str | None) -> list[Numbered]:
    """Return the filled rows of `sheet`, or of the only visible sheet that is not empty."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    content = read_whole(stream, name)
    try:
        archive = open_zip(content, name)
        sheets = {title: _read_details(archive.open(part)) for title, part in _sheet_parts(archive).items()}
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        hidden = [
            entry.name for entry in workbook.sheets_metadata if entry.visible != SheetVisibleEnum.Visible
        ]
        title = _choose_sheet(sheets, hidden, name, sheet)
        details = sheets[title]
        if details.height * details.width * _BYTES_PER_CELL > sources.LARGEST_UNPACKED:
            raise IfonlyError(
                f"{name} unpacks to too much: its cells reach row {details.height:,} and column "
                f"{details.width:,}. Delete those that lie far out, or save it as CSV."
            )
        grid = workbook.get_sheet_by_name(title).to_python(skip_empty_area=False)
    except (CalamineError, *_DAMAGE) as error:
        raise IfonlyError(f"{name} is not an Excel workbook, or is damaged or encrypted: {error}") from None
    if formulas := details.unsaved_formulas:
        warn(
            f"{name}: formulas without a stored value are read as empty: {len(formulas):,}, the first in "
            f"{formulas[0]}. To store their values, open the workbook in a spreadsheet and save it."
        )
    rows = []
    for number, values in enumerate(grid, start=1):
        cells = [
            details.verbatim.get((number, at)) or _as_shown(value) for at, value in enumerate(values, start=1)
        ]
        if any(map(str.strip, cells)):
            measure_cells(cells, name, number)
            rows.append((number, cells))
    return rows


def _choose_sheet(sheets: dict[str, _SheetDetails], hidden: list[str], name: str, sheet: str | None) -> str:
    if (wanted := sheet or SAMPLE_SHEET) in sheets:
        return wanted
    filled = [title for title, details in sheets.items() if details.height]
    shown = [title for title in filled if title not in hidden] or filled
    if not shown:
        raise IfonlyError(f"{name} is empty.")
    if sheet is not None or len(shown) > 1:
        raise IfonlyError(f"{name} has the sheets {', '.join(shown)}. Name one with --sheet, each in turn.")
    if others := [title for title in filled if title not in shown]:
        warn(f"{name}: hidden sheets are skipped: {', '.join(others)}. To read one, name it with --sheet.")
    return shown[0]


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Find the member of the zip that holds each sheet. Strict Open XML differs only in its namespaces."""

    def targets(part: str) -> dict[str, str]:
        folder, file = posixpath.split(part)
        links = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{file}.rels")))
        return {
            link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            for link in links
            if link.attrib["Type"].endswith(("/officeDocument", "/worksheet"))
        }

    [workbook] = targets("").values()
    parts = targets(workbook)
    return {
        sheet.attrib["name"]: parts[link]
        for sheet in ElementTree.fromstring(archive.read(workbook)).iterfind(".//{*}sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id") and link in parts
    }


def _read_details(part: IO[bytes]) -> _SheetDetails:
    details, number = _SheetDetails(), 0
    for _, row in ElementTree.iterparse(part):
        if not row.tag.endswith("}row"):
            continue
        namespace, number, column = row.tag.removesuffix("row"), int(row.get("r", number + 1)), 0
        for cell in row:
            column += 1
            if place := re.fullmatch("([A-Z]{1,3})([0-9]+)", cell.get("r", "").upper()):
                column = sum(
                    26**power * (ord(letter) - 64) for power, letter in enumerate(reversed(place[1]))
                )
                number = int(place[2])
            if not len(cell):
                continue
            details.height, details.width = max(details.height, number), max(details.width, column)
            value, kind = cell.findtext(f"{namespace}v"), cell.get("t", "n")
            if cell.find(f"{namespace}f") is not None and (value is None or (not value and kind != "str")):
                details.unsaved_formulas.append(cell.get("r", f"row {number}"))
            elif value and (kind == "e" or (kind == "n" and _LONG_INTEGER.fullmatch(value))):
                details.verbatim[number, column] = value
        row.clear()
    return details


def _as_shown(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).upper() if isinstance(value, bool) else str(value)
