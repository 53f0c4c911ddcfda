"""Read a sample back once a person has checked it, and weight its rows.

A row's `finding_id` holds the format's version and, in scrambled form, how the row was drawn. So the person
who checks need not see the model's verdict, and may delete our other columns. Format 1 used plain columns.
"""

import hashlib
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ifonly.columns import FINDING_ID, IS_COUNTERFACTUAL
from ifonly.corpus.study.findings import Findings
from ifonly.corpus.study.strata import FORMAT_1_STRATA, STRATA, stratify_format_1
from ifonly.corpus.table_files import open_table
from ifonly.errors import IfonlyError
from ifonly.tables.header import column_key
from ifonly.tables.label_column import CHECKED
from ifonly.tables.table import Table, whole_table

FORMAT = 2
PREVIOUS, NEXT = "previous_sentence", "next_sentence"
STRATUM, STRATUM_SIZE, CORPUS_SIZE, WEIGHT = "stratum", "stratum_size", "corpus_size", "weight"
ADDED = (FINDING_ID, PREVIOUS, NEXT, CHECKED, STRATUM, STRATUM_SIZE, CORPUS_SIZE, WEIGHT)
# The letters keep a spreadsheet from taking an id for a number.
_ID = re.compile("id(?P<id>[0-9a-f]{14})(?:-(?P<format>[0-9]+)-(?P<design>[0-9a-f]+))?")
_DESIGN = struct.Struct(">BIIII")


class Draw(NamedTuple):
    """How one row was drawn. `stratum_size` counts the sentences of its stratum in its group."""

    id: int
    stratum: str
    group: int
    stratum_size: int
    corpus_size: int
    rank: int  # the row's place in the sample as it was written
    format: int = FORMAT

    def encode(self) -> str:
        numbers = STRATA.index(self.stratum), self.group, self.stratum_size, self.corpus_size, self.rank
        return f"id{self.id:014x}-{FORMAT}-{_scramble(_DESIGN.pack(*numbers), self.id).hex()}"


class Check(NamedTuple):
    """`rows` has each checked sentence's `label` and `weight`, indexed by its position in the findings."""

    rows: pd.DataFrame
    format: int = FORMAT


def _scramble(content: bytes, key: int) -> bytes:
    """Hide which rows share a stratum. Scrambling a second time restores the content."""
    mask = hashlib.blake2b(key.to_bytes(8), digest_size=len(content)).digest()
    return bytes(byte ^ masking for byte, masking in zip(content, mask, strict=True))


def as_sample(table: Table) -> Table | None:
    """Return the table with our spelling of its columns if it is a sample, even one that lacks some."""
    spelled = {column_key(name): name for name in (*ADDED, IS_COUNTERFACTUAL)}
    cells = table.cells.rename(columns=lambda name: spelled.get(column_key(name), name))
    cells = cells.loc[:, ~cells.columns.duplicated()]
    is_sample = (
        (FINDING_ID in cells and cells[FINDING_ID].str.contains("id[0-9a-f]{14}", case=False).any())
        or (STRATUM in cells and cells[STRATUM].str.strip().isin([*STRATA, *FORMAT_1_STRATA]).any())
        or (CHECKED in cells and {PREVIOUS, NEXT, STRATUM_SIZE, CORPUS_SIZE} & set(cells))
        or {CHECKED, WEIGHT, IS_COUNTERFACTUAL} <= set(cells)
    )
    return Table(table.name, cells) if is_sample else None


def read_draws(table: Table) -> pd.DataFrame:
    """Give each row the fields of Draw."""
    return pd.DataFrame([_read_draw(table, row) for row in table.cells.index], table.cells.index)


def _read_draw(table: Table, row: int) -> Draw:
    cells = table.cells.loc[row]
    parts = _ID.fullmatch(cells.get(FINDING_ID, f"id{row:014x}").strip().lower())
    if parts and parts["format"] and int(parts["format"]) > FORMAT:
        raise table.fault(row, f"it is in format {parts['format']}, which needs a newer ifonly")
    if not parts or (parts["format"] and len(parts["design"]) != 2 * _DESIGN.size):
        raise table.fault(row, f"{FINDING_ID} is not as `ifonly sample` wrote it")
    number = int(parts["id"], 16)
    if parts["format"]:
        stratum, *counts = _DESIGN.unpack(_scramble(bytes.fromhex(parts["design"]), number))
        if stratum >= len(STRATA) or not 0 < counts[1] <= counts[2]:
            raise table.fault(row, f"{FINDING_ID} is not as `ifonly sample` wrote it")
        return Draw(number, STRATA[stratum], *counts)

    if FINDING_ID not in cells and (
        PREVIOUS in cells or cells.get(STRATUM, "").strip() not in FORMAT_1_STRATA
    ):
        _require(table, [FINDING_ID])
    _require(table, [STRATUM, STRATUM_SIZE, CORPUS_SIZE])
    size, corpus_size = (table.integer(row, name, if_empty=0) for name in (STRATUM_SIZE, CORPUS_SIZE))
    if cells[STRATUM].strip() not in FORMAT_1_STRATA or size < 1:
        raise table.fault(row, f"{STRATUM} or {STRATUM_SIZE} is not as `ifonly sample` wrote it")
    return Draw(number, cells[STRATUM].strip(), 0, size, corpus_size, rank=row - 2, format=1)


def _require(table: Table, columns: list[str]) -> None:
    if missing := [name for name in columns if name not in table.cells]:
        raise IfonlyError(
            f"{table.name} lacks the column {', '.join(missing)}. Without it, the rows of a sample cannot be "
            "weighted. Use the file as `ifonly sample` wrote it, or put the column back."
        )


def weight_rows(table: Table, labels: pd.Series, say: Callable[[str], None]) -> pd.DataFrame:
    """Give each checked row its Draw, its `label` and its `weight`. A row that repeats another is dropped."""
    rows = read_draws(table).assign(label=labels)
    if rows["format"].nunique() > 1:
        raise IfonlyError(f"{table.name} mixes samples that two versions of ifonly drew. Use one of them.")
    for row in rows.index[rows["label"] != rows.groupby("id")["label"].transform("first")]:
        raise table.fault(row, "an earlier row has the same sentence with the other label")
    # If only the counterfactuals were marked, or the others deleted, the rate would come out as 100%.
    if (skipped := rows["rank"].max() + 1 - rows["rank"].nunique()) and rows["label"].all():
        raise IfonlyError(
            f"{table.name} has only 1s, and {skipped:,} rows between them are empty or deleted. Put a 0 in "
            "each row that you read and found not counterfactual."
        )
    if skipped > 0:
        say(
            f"Warning: {skipped:,} rows were skipped or deleted before the last checked one. They are taken "
            "to be like the checked rows of their stratum, so fill them in if they were the hard ones."
        )
    if repeats := rows["id"].duplicated().sum():
        say(f"{repeats:,} rows repeat an earlier one, and count once.")
    rows = rows.drop_duplicates("id")

    # Compute the weights again, since those in the file assume that every row is checked.
    cell = [STRATUM, "group", STRATUM_SIZE, CORPUS_SIZE]
    rows = rows.assign(**{WEIGHT: rows[STRATUM_SIZE] / rows.groupby(cell)["id"].transform("size")})
    for corpus_size, covered in rows.drop_duplicates(cell).groupby(CORPUS_SIZE)[STRATUM_SIZE].sum().items():
        if covered < corpus_size:
            say(
                f"Warning: no row is checked in a stratum, so the check says nothing of "
                f"{corpus_size - covered:,} of the {corpus_size:,} sentences. Check more rows, from the top."
            )
    return rows


def read_check(path: Path, findings: Findings, say: Callable[[str], None] = print) -> Check:
    """Read a checked sample, and find its rows among the findings that it was drawn from."""
    with open_table(path, ADDED) as opened:
        table = whole_table(opened, ADDED)
    _require(table, [FINDING_ID, CHECKED])
    filled = Table(table.name, table.cells[table.cells[CHECKED].str.strip() != ""])
    if filled.cells.empty:
        raise IfonlyError(f"{table.name} has no checked rows. Put a 0 or a 1 in the column {CHECKED}.")
    if len(filled.cells) < len(table.cells):
        say(f"{len(filled.cells):,} of the {len(table.cells):,} rows of {table.name} are checked.")
    rows = weight_rows(filled, filled.labels(CHECKED), say)
    positions = locate(rows, findings, table.name)
    return Check(rows[["label", WEIGHT]].set_axis(positions), rows["format"].iloc[0])


def strata_in_format(findings: Findings, format: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each sentence's stratum as a sample of that format has it, and the strata's names."""
    if format == 1:
        return stratify_format_1(findings.verdicts, findings.probabilities), FORMAT_1_STRATA
    return findings.strata, STRATA


def locate(draws: pd.DataFrame, findings: Findings, name: str) -> np.ndarray:
    """Return each row's position in the findings, and refuse a sample that was drawn from others."""
    positions = pd.Index(findings.ids).get_indexer(draws["id"].to_numpy("uint64"))
    strata, names = strata_in_format(findings, draws["format"].iloc[0])
    for draw, position in zip(draws.itertuples(), positions, strict=True):
        if position < 0 or (draw.stratum, draw.corpus_size) != (names[strata[position]], len(strata)):
            cause = "is not there" if position < 0 else "comes from other scores or another set of sentences"
            raise IfonlyError(
                f"{name} was not drawn from {findings.path}: its row {draw.Index} {cause}. Name the output "
                "of `ifonly predict` that `ifonly sample` read."
            )
    return positions
