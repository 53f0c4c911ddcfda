"""Read an output of `ifonly predict` again. It may have millions of rows, so no sentence is kept."""

import hashlib
import math
from array import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ifonly.columns import PROBABILITY, SENTENCE
from ifonly.corpus.strata import stratify
from ifonly.documents.escapes import unescaped
from ifonly.documents.rows import DELIMITED, Rows, read_rows
from ifonly.documents.sources import only_file
from ifonly.documents.tables import LABELS, as_text
from ifonly.errors import IfonlyError
from ifonly.inference.results import COLUMNS, IS_COUNTERFACTUAL

FILE, ROW, FINDING_ID = "file", "row", "finding_id"


@dataclass(frozen=True)
class Found:
    """Each field but the name has an entry for each sentence, in the file's order."""

    name: str
    ids: np.ndarray  # These depend on a sentence's text and place, but not on the order of the rows.
    strata: np.ndarray
    documents: np.ndarray  # A document is a text file, or one row of a table.
    columns: pd.DataFrame


@contextmanager
def opened_table(path: Path, known: Collection[str]) -> Iterator[Rows]:
    """Open any table that ifonly reads. `known` are names that its header is likely to hold."""
    source = only_file(path)
    with source.open() as stream:
        yield read_rows(stream, str(source), source.suffix, known)


@contextmanager
def opened_findings(path: Path) -> Iterator[Rows]:
    """Open findings, without the rows that have no text and without the escapes for spreadsheets."""
    is_escaped = only_file(path).suffix in DELIMITED

    def plain(cell: str) -> str:
        return unescaped(cell) if is_escaped else cell

    with opened_table(path, COLUMNS) as rows:
        if missing := [
            name for name in (SENTENCE, IS_COUNTERFACTUAL, PROBABILITY) if name not in rows.header
        ]:
            raise IfonlyError(
                f"{rows.name} is not an output of `ifonly predict`: it lacks the column {', '.join(missing)}."
            )
        if FINDING_ID in rows.header and "stratum" in rows.header:
            raise IfonlyError(f"{rows.name} is a sample. Name the whole output of `ifonly predict` here.")
        header = [plain(column) for column in rows.header]
        records = (
            (number, dict(zip(header, map(plain, record.values()), strict=True)) if is_escaped else record)
            for number, record in rows.records
            if as_text(record.get(SENTENCE)).strip()
        )
        yield Rows(rows.name, header, records)


def read_found(path: Path, columns: Sequence[str] = ()) -> Found:
    """Read what sampling and rates need, and keep `columns` as categories of text."""
    hashes, documents, verdicts, probabilities = array("Q"), array("I"), array("b"), array("d")
    document_numbers: dict[tuple[str, str], int] = {}
    kept: dict[str, tuple[dict[str, int], array]] = {column: ({}, array("i")) for column in columns}
    with opened_findings(path) as rows:
        for number, record in rows.records:
            verdict, probability = _verdict_and_probability(record, rows.name, number)
            verdicts.append(verdict)
            probabilities.append(probability)
            document = as_text(record.get(FILE)), as_text(record.get(ROW))
            documents.append(document_numbers.setdefault(document, len(document_numbers)))
            content = "\n".join([*document, as_text(record.get("start")), as_text(record[SENTENCE])])
            digest = hashlib.blake2b(content.encode(errors="backslashreplace"), digest_size=7).digest()
            hashes.append(int.from_bytes(digest))
            for column, (values, codes) in kept.items():
                codes.append(values.setdefault(as_text(record.get(column)).strip(), len(values)))
    if not hashes:
        raise IfonlyError(f"{rows.name} holds no sentences.")
    ids = pd.Series(np.asarray(hashes))
    ids += ids.groupby(ids).cumcount().astype("uint64")  # Rows that repeat each other still differ.
    categories = {
        name: pd.Categorical.from_codes(codes, list(values)) for name, (values, codes) in kept.items()
    }
    strata = stratify(np.asarray(verdicts), np.asarray(probabilities))
    return Found(
        rows.name, ids.to_numpy(), strata, np.asarray(documents), pd.DataFrame(categories, ids.index)
    )


def decimal(cell: str) -> float:
    """Read a number with a decimal point or a decimal comma. Anything else is NaN."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _verdict_and_probability(record: dict[str, Any], name: str, number: int) -> tuple[int, float]:
    verdict, score = as_text(record.get(IS_COUNTERFACTUAL)), as_text(record.get(PROBABILITY))
    if (label := LABELS.get(verdict.strip().lower())) is None:
        raise IfonlyError(f"{name}, row {number}: {IS_COUNTERFACTUAL} is {verdict!r}, but must be 0 or 1.")
    if not 0 <= (probability := decimal(score)) <= 1:
        raise IfonlyError(f"{name}, row {number}: {PROBABILITY} is {score!r}, but must be from 0 to 1.")
    return label, probability
