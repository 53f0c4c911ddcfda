"""Read predictions that were made outside ifonly, and line them up with a split."""

import math
from pathlib import Path

import pandas as pd

from ifonly.columns import ID, OFFSETS, PRED_LABEL, PROBABILITY
from ifonly.documents.rows import read_rows
from ifonly.documents.sources import only_file
from ifonly.documents.tables import Table, whole_table
from ifonly.errors import IfonlyError
from ifonly.runs.folders import Predictions
from ifonly.task.dataset import Dataset
from ifonly.task.submissions import parse_legal_predictions

THRESHOLD = 0.5
_COLUMNS = (ID, PROBABILITY, PRED_LABEL, *OFFSETS)


def read_predictions(dataset: Dataset, dev: Path, test: Path, oof: Path | None) -> dict[int, Predictions]:
    """Return the files' predictions under their subtask, which the columns tell."""
    tables = {part: _read(path) for part, path in {"dev": dev, "test": test, "train": oof}.items() if path}
    split = dataset.split(_find_subtask(tables["dev"]))
    parsed = {}
    for part, table in tables.items():
        # With other columns, test would be decided in another way than dev was scored.
        if (differing := set(_COLUMNS) & (set(table.cells) ^ set(tables["dev"].cells))) - {ID}:
            raise IfonlyError(f"Only one of {table.name} and {dev} has {', '.join(sorted(differing))}.")
        rows = getattr(split, part)
        table = _put_in_order(table, rows, f"subtask {split.subtask}'s {part} rows in {dataset.description}")
        parsed[part] = _parse(table, split.subtask, rows)
    choices = {} if split.subtask == 2 or PRED_LABEL in tables["dev"].cells else {"threshold": THRESHOLD}
    out_of_fold = (split.train, parsed["train"]) if oof else None
    return {split.subtask: Predictions(parsed["dev"], parsed["test"], choices, out_of_fold)}


def _read(path: Path) -> Table:
    source = only_file(path)
    with source.open() as stream:
        return whole_table(read_rows(stream, str(source), source.suffix, _COLUMNS), _COLUMNS)


def _find_subtask(table: Table) -> int:
    has_labels, has_spans = (
        any(column in table.cells for column in columns) for columns in ([PROBABILITY, PRED_LABEL], OFFSETS)
    )
    if has_labels == has_spans:
        raise IfonlyError(
            f"{table.name} must have {ID}, and either {PROBABILITY} or {PRED_LABEL} for subtask 1, or the "
            f"four offsets for subtask 2, but not both. Its header is: {','.join(table.cells.columns)}"
        )
    return 1 if has_labels else 2


def _put_in_order(table: Table, rows: pd.DataFrame, which: str) -> Table:
    """Sort the table as `rows` are. Each row keeps its number in the file, for the messages."""
    table.require([ID])
    written = table.cells[ID].str.strip()
    # pandas writes 7 as 7.0 once it has stacked the ids with the probabilities.
    table.cells[ID] = written.where(written.isin(rows[ID]), written.str.removesuffix(".0"))
    ids = table.ids(ID)
    for row, stranger in ids[~ids.isin(rows[ID])].items():
        raise table.fault(row, f"{ID} {stranger} is not among {which}")
    if missing := rows[ID][~rows[ID].isin(ids)].tolist():
        raise IfonlyError(f"{table.name} lacks {len(missing):,} of {which}. The first is {ID} {missing[0]}.")
    row_of_id = pd.Series(ids.index, index=ids)
    return Table(table.name, table.cells.loc[row_of_id[rows[ID]]])


def _parse(table: Table, subtask: int, rows: pd.DataFrame) -> pd.DataFrame:
    if PROBABILITY not in table.cells:
        return parse_legal_predictions(table, subtask, rows)
    probabilities = pd.Series(
        [_parse_probability(table, row) for row in table.cells.index], table.cells.index
    )
    labels = table.labels(PRED_LABEL) if PRED_LABEL in table.cells else probabilities >= THRESHOLD
    return pd.DataFrame({PRED_LABEL: labels.astype(int), PROBABILITY: probabilities})


def _parse_probability(table: Table, row: int) -> float:
    cell = table.cells.at[row, PROBABILITY]
    try:
        probability = float(cell.replace(",", "."))  # much of the world writes a decimal comma
    except ValueError:
        probability = math.nan
    if not 0 <= probability <= 1:
        raise table.fault(row, f"{PROBABILITY} is {cell!r}, but must be a number from 0 to 1")
    return probability
