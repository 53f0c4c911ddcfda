"""The file that `ifonly sample` writes for a person to check, and what is read back from it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ifonly.columns import PROBABILITY, SENTENCE
from ifonly.corpus.found import FINDING_ID, Found, decimal, opened_findings, opened_table, read_found
from ifonly.corpus.own_columns import CHECKED
from ifonly.corpus.shares import UNCHECKED
from ifonly.corpus.strata import IS_FLAGGED, STRATA, draw
from ifonly.documents.rows import column_key
from ifonly.documents.table_files import TABLE_SUFFIXES, check_output, write_table
from ifonly.documents.tables import Table, as_text, whole_table
from ifonly.errors import IfonlyError
from ifonly.inference.results import COLUMNS, IS_COUNTERFACTUAL

STRATUM, STRATUM_SIZE, CORPUS_SIZE, WEIGHT = "stratum", "stratum_size", "corpus_size", "weight"
ADDED = (FINDING_ID, STRATUM, STRATUM_SIZE, CORPUS_SIZE, WEIGHT, CHECKED)


def write_sample(path: Path, output: Path, size: int, seed: int = 0) -> pd.DataFrame:
    """Copy `size` rows of the findings, or all that there are. Return each stratum's sentences and rows."""
    check_output(output, TABLE_SUFFIXES, [path])
    _protect_work(output)
    found = read_found(path)
    positions = draw(found.strata, size, seed).tolist()
    sentences, drawn = (
        np.bincount(of, minlength=len(STRATA)) for of in (found.strata, found.strata[positions])
    )
    with opened_findings(path) as rows:
        wanted = set(positions)
        records = {at: record for at, (_, record) in enumerate(rows.records) if at in wanted}
    # In JSON Lines, a key may first appear far down the file.
    columns = list(dict.fromkeys([*rows.header, *(key for record in records.values() for key in record)]))

    def cells(position: int) -> list[Any]:
        stratum, record = found.strata[position], records[position]
        record[IS_COUNTERFACTUAL] = int(IS_FLAGGED[stratum])
        record[PROBABILITY] = decimal(as_text(record[PROBABILITY]))
        weight = float(sentences[stratum] / drawn[stratum])
        design = [STRATA[stratum], int(sentences[stratum]), len(found.ids), weight]
        return [*map(record.get, columns), _written_id(found.ids[position]), *design, None]

    header = [*(_own_name(column, columns) for column in columns), *ADDED]
    write_table(output, header, map(cells, positions), wide=[SENTENCE])
    return pd.DataFrame({"sentences": sentences, "drawn": drawn}, index=STRATA)


def read_checked(path: Path, found: Found, say: Callable[[str], None]) -> np.ndarray:
    """Give each of the sentences that were found its checked label, or UNCHECKED."""
    with opened_table(path, [*COLUMNS, *ADDED]) as rows:
        table = whole_table(rows, ADDED)
    if missing := [name for name in (FINDING_ID, STRATUM, STRATUM_SIZE, CHECKED) if not table.has([name])]:
        raise IfonlyError(
            f"{table.name} lacks the column {', '.join(missing)}. --checked takes a file that "
            "`ifonly sample` wrote, with its columns kept."
        )
    filled = Table(table.name, table.cells[table.cells[CHECKED].str.strip() != ""])
    if filled.cells.empty:
        raise IfonlyError(f"{table.name} has no checked rows. Put a 0 or a 1 in the column {CHECKED}.")
    positions = pd.Index(found.ids).get_indexer(
        np.array([*map(_read_id, filled.cells[FINDING_ID])], "uint64")
    )
    sizes = np.bincount(found.strata, minlength=len(STRATA))
    labels = np.full(len(found.ids), UNCHECKED, dtype=np.int8)
    recorded = zip(filled.cells[STRATUM].str.strip(), filled.integers(STRATUM_SIZE), strict=True)
    for (row, label), position, design in zip(
        filled.labels(CHECKED).items(), positions, recorded, strict=True
    ):
        stratum = found.strata[position]
        if position < 0 or design != (STRATA[stratum], sizes[stratum]):
            cause = "is not there" if position < 0 else "comes from other scores or another set of sentences"
            raise IfonlyError(
                f"{table.name} was not drawn from {found.name}: its row {row} {cause}. Name the output of "
                "`ifonly predict` that `ifonly sample` read."
            )
        if labels[position] not in (UNCHECKED, label):
            raise table.fault(row, "an earlier row has the same sentence with the other label")
        labels[position] = label
    if len(filled.cells) < len(table.cells):
        say(f"{len(filled.cells):,} of the {len(table.cells):,} rows of {table.name} are checked.")
    return labels


def sampling_design(table: Table, say: Callable[[str], None]) -> pd.DataFrame | None:
    """Give the checked rows of one of our samples their `stratum` and `weight`. Other tables have none."""
    if not table.has([STRATUM]) or not table.cells[STRATUM].str.strip().isin(STRATA).any():
        return None
    table.require([STRATUM_SIZE, CORPUS_SIZE])
    design = pd.DataFrame({name: table.integers(name) for name in (STRATUM_SIZE, CORPUS_SIZE)})
    design[STRATUM] = table.cells[STRATUM].str.strip()
    for row in design.index[design[STRATUM_SIZE] < 1]:
        raise table.fault(row, f"{STRATUM_SIZE} must be at least 1")
    strata = design.groupby(list(design.columns))
    for corpus_size, covered in design.drop_duplicates().groupby(CORPUS_SIZE)[STRATUM_SIZE].sum().items():
        if covered < corpus_size:
            say(
                f"Warning: no row is checked in a stratum, so the scores may be far off: they leave out "
                f"{corpus_size - covered:,} of the {corpus_size:,} sentences. Check rows of every stratum."
            )
    # The written weights would be wrong where rows were left empty, and a spreadsheet may have rounded them.
    weights = design[STRATUM_SIZE] / strata[STRATUM].transform("size")
    return pd.DataFrame({STRATUM: strata.ngroup(), WEIGHT: weights})


def _protect_work(output: Path) -> None:
    """Let only an empty file or an untouched sample be replaced."""
    if not output.exists() or output.stat().st_size == 0:
        return
    with suppress(IfonlyError), opened_table(output, ADDED) as rows:
        is_sample = tuple(rows.header[-len(ADDED) :]) == ADDED
        if is_sample and not any(as_text(record.get(CHECKED)).strip() for _, record in rows.records):
            return
    raise IfonlyError(f"{output} exists, and may hold checked rows. Choose another --output, or delete it.")


def _own_name(column: str, taken: list[str]) -> str:
    """Put a prefix on a user's column that has the name of one that we add."""
    if column_key(column) in map(column_key, ADDED):
        while column in taken:
            column = f"input_{column}"
    return column


def _written_id(number: int) -> str:
    # The letters keep a spreadsheet from taking it for a number.
    return f"id{number:014x}"


def _read_id(cell: str) -> int:
    digits = cell.strip().lower().removeprefix("id")
    return int(digits, 16) if len(digits) == 14 and set(digits) <= set("0123456789abcdef") else 0
