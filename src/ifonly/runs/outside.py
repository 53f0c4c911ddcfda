"""`ifonly add`: line up predictions that were made outside ifonly with a split, and make them a run."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.columns import ID, OFFSETS, PRED_LABEL, PROBABILITY
from ifonly.errors import IfonlyError
from ifonly.runs.folders import ADDED, Predictions, RunFolder, RunRecord, prepare_contents
from ifonly.runs.outputs import BY_HAND, Outputs
from ifonly.runs.parameters import check_run_name
from ifonly.runs.profiles import Profile
from ifonly.tables.rows import read_rows
from ifonly.tables.sources import only_file
from ifonly.tables.table import Table, whole_table
from ifonly.task.dataset import Dataset
from ifonly.task.submissions import parse_legal_predictions

THRESHOLD = 0.5
_COLUMNS = (ID, PROBABILITY, PRED_LABEL, *OFFSETS)


def add_run(
    name: str,
    by_subtask: Mapping[int, Predictions],
    dataset: Dataset,
    profile: Profile | None = None,
    out: Path | None = None,
) -> RunFolder:
    """Make a run of predictions from elsewhere, among those of `profile`, or else those made by hand."""
    outputs = Outputs.of(profile.name if profile else BY_HAND, out)
    if profile and name.lower() in [run.name.lower() for run in profile.runs]:
        raise IfonlyError(f"The profile {profile.name} has a run named {name!r}. Choose another name.")
    record = RunRecord(ADDED, data=dataset.kind, data_hash=dataset.hash)
    contents = [
        prepare_contents(record, dataset.split(key), rows) for key, rows in sorted(by_subtask.items())
    ]
    earlier = outputs.folder(check_run_name(name))
    if not outputs.loses_nothing(name, contents) or (earlier and not earlier.record.is_added):
        raise IfonlyError(f"{places.shown(outputs.runs / name)} is another run. Choose another name.")
    return outputs.write_run(name, contents)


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
    cells = table.cells[PROBABILITY]
    numbers = cells.str.replace(",", ".")  # much of the world writes a decimal comma
    for row, cell in cells[~pd.to_numeric(numbers, errors="coerce").between(0, 1)].items():
        raise table.fault(row, f"{PROBABILITY} is {cell!r}, but must be a number from 0 to 1")
    probabilities = numbers.map(float)  # to_numeric may change the last digit
    labels = table.labels(PRED_LABEL) if PRED_LABEL in table.cells else probabilities >= THRESHOLD
    return pd.DataFrame({PRED_LABEL: labels.astype(int), PROBABILITY: probabilities})
