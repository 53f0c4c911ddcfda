"""The one reader of tables: data files and submissions, loose or inside a zip."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ifonly.errors import IfonlyError


@dataclass(frozen=True)
class Source:
    """A file, or one member of a zip."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    def read(self) -> bytes:
        try:
            if self.member is None:
                return self.path.read_bytes()
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(self.member)
        except OSError as error:
            raise IfonlyError(f"Cannot read {self}: {error.strerror}.") from None
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise IfonlyError(f"Cannot unpack {self}: {error}.") from None


def zip_members(path: Path) -> list[str]:
    """The files in a zip, without the folders and the metadata that macOS adds."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except OSError as error:
        raise IfonlyError(f"Cannot read {path}: {error.strerror}.") from None
    except zipfile.BadZipFile:
        raise IfonlyError(f"{path} is not a zip, or is damaged.") from None
    return [name for name in names if not re.search(r"/$|(^|/)(__MACOSX/|\.DS_Store$|\._)", name)]


@dataclass(frozen=True)
class Table:
    """Cells as text, exactly as written. The index is each row's number as a spreadsheet shows it."""

    name: str
    cells: pd.DataFrame

    def has(self, columns: Sequence[str]) -> bool:
        return set(columns) <= set(self.cells.columns)

    def fault(self, row: int, cause: str) -> IfonlyError:
        return IfonlyError(f"{self.name}, row {row}: {cause}.")

    def require(self, columns: Sequence[str]) -> None:
        if missing := [column for column in columns if column not in self.cells.columns]:
            header = ",".join(self.cells.columns)
            raise IfonlyError(f"{self.name} lacks the column {', '.join(missing)}. Its header is: {header}")

    def integers(self, column: str) -> pd.Series:
        for row, cell in self.cells[column].items():
            if not re.fullmatch(r"\s*[+-]?[0-9]{1,18}(\.0*)?\s*", cell):
                raise self.fault(row, f"{column} is {cell!r}, which is not a whole number")
        return self.cells[column].map(lambda cell: int(cell.split(".")[0])).astype("int64")

    def labels(self, column: str) -> pd.Series:
        labels = self.integers(column)
        for row, label in labels.items():
            if label not in (0, 1):
                raise self.fault(row, f"{column} is {label}, but must be 0 or 1")
        return labels

    def ids(self, column: str) -> pd.Series:
        ids = self.cells[column].str.strip()
        first_row: dict[str, int] = {}
        for row, value in ids.items():
            if not value:
                raise self.fault(row, f"{column} is empty")
            if first_row.setdefault(value, row) != row:
                raise self.fault(row, f"{column} {value} is already in row {first_row[value]}")
        return ids


def read_table(source: Source) -> Table:
    return parse_table(source.read(), str(source))


def parse_table(content: bytes, name: str) -> Table:
    rows = _numbered_rows(_decode(content, name), name)
    if not rows:
        raise IfonlyError(f"{name} is empty.")
    header = [cell.strip() for cell in rows.pop(min(rows))]
    if repeated := [column for column in header if column and header.count(column) > 1]:
        raise IfonlyError(f"{name} has the column {repeated[0]} twice.")
    if not rows:
        raise IfonlyError(f"{name} has no rows below its header.")
    for number, row in rows.items():
        if len(row) != len(header):
            raise IfonlyError(f"{name}, row {number}: {len(row)} cells, but the header has {len(header)}.")
    return Table(name, pd.DataFrame(list(rows.values()), index=list(rows), columns=header))


def _decode(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise IfonlyError(f"{name}, line {line}: not UTF-8 text. Save the file as CSV in UTF-8.") from None


def _numbered_rows(text: str, name: str) -> dict[int, list[str]]:
    rows, number = {}, 0
    try:
        for number, row in enumerate(csv.reader(io.StringIO(text, newline=""), strict=True), start=1):
            if any(cell.strip() for cell in row):
                rows[number] = row
    except csv.Error as error:
        raise IfonlyError(f"{name}, row {number + 1}: not valid CSV ({error}).") from None
    return rows
