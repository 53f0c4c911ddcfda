"""Hold a whole table in memory, with checks that name the file and the row."""

import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from ifonly.columns import GOLD_LABEL, ID, OFFSETS, PRED_LABEL, ROLES, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.tables.header import column_key
from ifonly.tables.records import as_text
from ifonly.tables.rows import Rows, read_rows
from ifonly.tables.sources import Source

if TYPE_CHECKING:
    import pandas as pd

TASK_COLUMNS = (ID, SENTENCE, GOLD_LABEL, PRED_LABEL, *ROLES, *OFFSETS)
LABELS = dict.fromkeys(["0", "0.0", "0,0", "false", "no"], 0) | dict.fromkeys(
    ["1", "1.0", "1,0", "true", "yes"], 1
)
# A whole number may be written 12, 12.0 or 1.2e+01. But 12.000 is refused, as it may mean twelve thousand.
_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,18}(?:[.,](?:0{0,2}|0{4,}))?|[0-9](?:[.,][0-9]+)?[eE]\+?0?[0-9])")


@dataclass(frozen=True)
class Table:
    """Cells are text, exactly as written. The index is each row's number as a spreadsheet shows it."""

    name: str
    cells: "pd.DataFrame"

    def has(self, columns: Sequence[str]) -> bool:
        return set(columns) <= set(self.cells.columns)

    def fault(self, row: int, cause: str) -> IfonlyError:
        return IfonlyError(f"{self.name}, row {row}: {cause}.")

    def require(self, columns: Sequence[str]) -> None:
        if missing := [column for column in columns if column not in self.cells.columns]:
            header = ",".join(self.cells.columns)
            raise IfonlyError(f"{self.name} lacks the column {', '.join(missing)}. Its header is: {header}")

    def integers(self, column: str) -> "pd.Series":
        numbers = [self._integer(row, column, cell) for row, cell in self.cells[column].items()]
        return self._series(numbers, column)

    def integer(self, row: int, column: str, if_empty: int) -> int:
        cell = self.cells.at[row, column]
        return self._integer(row, column, cell) if cell.strip() else if_empty

    def labels(self, column: str) -> "pd.Series":
        labels = []
        for row, cell in self.cells[column].items():
            number = _whole_number(cell)
            written = cell.strip().lower() if number is None else str(number)
            if written not in LABELS:
                shown = repr(cell) if number is None else written
                raise self.fault(row, f"{column} is {shown}, but must be 0 or 1, true or false, yes or no")
            labels.append(LABELS[written])
        return self._series(labels, column)

    def ids(self, column: str) -> "pd.Series":
        ids = self.cells[column].str.strip()
        first_row: dict[str, int] = {}
        for row, value in ids.items():
            if not value:
                raise self.fault(row, f"{column} is empty")
            if first_row.setdefault(value, row) != row:
                raise self.fault(row, f"{column} {value} is already in row {first_row[value]}")
        return ids

    def _series(self, numbers: list[int], column: str) -> "pd.Series":
        import pandas as pd

        return pd.Series(numbers, index=self.cells.index, dtype="int64", name=column)

    def _integer(self, row: int, column: str, cell: str) -> int:
        if (number := _whole_number(cell)) is not None:
            return number
        raise self.fault(row, f"{column} is {cell!r}, which is not a whole number")


def _whole_number(cell: str) -> int | None:
    if not _NUMBER.fullmatch(cell.strip()):
        return None
    number = Decimal(cell.replace(",", "."))
    return int(number) if number == int(number) else None


def read_table(source: Source) -> Table:
    """Read one of the task's files, or a submission."""
    with source.open() as stream:
        return whole_table(read_rows(stream, str(source), source.suffix, TASK_COLUMNS))


def parse_table(content: bytes, name: str) -> Table:
    return whole_table(read_rows(io.BytesIO(content), name, known=TASK_COLUMNS))


def whole_table(rows: Rows, spellings: Collection[str] = TASK_COLUMNS) -> Table:
    """Read all the rows. Column names take their case and punctuation from `spellings`."""
    import pandas as pd  # It is slow to import.

    records = dict(rows.records)
    if not records:
        raise IfonlyError(f"{rows.name} has no rows below its header.")
    spelled = {column_key(column): column for column in spellings}
    written = list(dict.fromkeys(key for record in records.values() for key in record))
    header = [spelled.get(column_key(column), column) for column in written]
    if repeated := [column for column in header if header.count(column) > 1]:
        raise IfonlyError(f"{rows.name} has the column {repeated[0]} twice.")
    cells = [[as_text(record.get(column)) for column in written] for record in records.values()]
    return Table(rows.name, pd.DataFrame(cells, index=list(records), columns=header))
