"""Read an output of `ifonly predict` again. It may have millions of rows, so no sentence is kept."""

import hashlib
import math
import re
from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ifonly.columns import (
    FINDING_COLUMNS,
    FINDING_ID,
    IS_COUNTERFACTUAL,
    IS_ENGLISH,
    MADE_BY,
    PROBABILITY,
    SENTENCE,
)
from ifonly.corpus.study.metadata import join_metadata
from ifonly.corpus.study.strata import cue_strength, stratify
from ifonly.errors import IfonlyError
from ifonly.tables.escapes import unescaped
from ifonly.tables.header import column_key
from ifonly.tables.records import as_text
from ifonly.tables.rows import DELIMITED, Rows, read_rows
from ifonly.tables.sources import only_file
from ifonly.tables.table import LABELS, whole_table
from ifonly.tables.workbooks import SAMPLE_SHEET

FILE, ROW = "file", "row"


@dataclass(frozen=True)
class Findings:
    """The English sentences of a file of findings. The arrays and `keys` have an entry for each, in order."""

    path: Path
    ids: np.ndarray  # These depend on a sentence's text and place, but not on the order of the rows.
    verdicts: np.ndarray
    probabilities: np.ndarray
    strata: np.ndarray
    documents: np.ndarray  # A document is a text file, or one row of a table.
    keys: pd.DataFrame  # the columns to group by
    models: list[tuple[str, str]]  # each model and threshold that the file names
    foreign_count: int

    def group(self, by: Sequence[str] | None = None) -> tuple[np.ndarray, pd.DataFrame]:
        """Give each sentence its group's number, and list the groups, sorted. By default all keys count."""
        keys = self.keys if by is None else self.keys[list(by)]
        if keys.columns.empty:
            return np.zeros(len(keys), dtype=int), pd.DataFrame(index=[0])
        numbers = keys.groupby(list(keys), observed=True, sort=False).ngroup().to_numpy()
        names = keys.drop_duplicates().astype(object).reset_index(drop=True)
        names = names.sort_values(list(names), key=_sort_key)
        return np.argsort(names.index)[numbers], names.reset_index(drop=True)


@contextmanager
def open_table(path: Path, known: Collection[str], is_ours: bool = True) -> Iterator[Rows]:
    """Open a table whose header may hold the `known` names. Ours lose their escapes for spreadsheets."""
    source = only_file(path)
    with source.open() as stream:
        try:
            rows = read_rows(stream, str(source), source.suffix, known)
        except IfonlyError as fault:  # `ifonly sample` and `ifonly rates` have no --sheet.
            advice = f"Save the one to read in a file of its own, or in a sample name it {SAMPLE_SHEET!r}."
            raise IfonlyError(re.sub("Name one with --sheet.*", advice, str(fault))) from None
        if is_ours and source.suffix in DELIMITED:
            header, escaped = [*map(unescaped, rows.header)], rows.records
            records = (
                (number, dict(zip(header, map(unescaped, record.values()), strict=True)))
                for number, record in escaped
            )
            rows = Rows(rows.name, header, records)
        yield rows


def is_english(record: dict[str, Any]) -> bool:
    """Without the column that says so, a sentence is English if it has a verdict or a probability."""
    has_verdict = any(as_text(record.get(name)).strip() for name in (IS_COUNTERFACTUAL, PROBABILITY))
    return bool(LABELS.get(as_text(record.get(IS_ENGLISH)).strip().lower(), has_verdict))


def with_text(rows: Rows) -> Iterator[tuple[int, dict[str, Any]]]:
    return ((number, record) for number, record in rows.records if as_text(record.get(SENTENCE)).strip())


def read_findings(
    path: Path,
    by: Sequence[str] | None = (),
    metadata: Path | None = None,
    metadata_key: str | None = None,
    say: Callable[[str], None] = print,
) -> Findings:
    """Read findings with the columns `by`, their own or the metadata's. None groups by document."""
    described = pd.DataFrame()
    if metadata:
        with open_table(metadata, [FILE, metadata_key or "filename", *(by or ())], is_ours=False) as rows:
            described = whole_table(rows, ()).cells.map(str.strip)
    elif metadata_key:
        raise IfonlyError("--metadata-key names a column of --metadata, which is not given.")
    with open_table(path, FINDING_COLUMNS) as rows:
        _require_findings(rows, needs_files=bool(metadata))
        available = list(dict.fromkeys([*rows.header, *described]))
        wanted = list(dict.fromkeys(_find_column(name, available, "to group by") for name in by or ()))
        wanted += [name for name in (FILE, ROW) if by is None and name in rows.header][:1]
        kept = [name for name in rows.header if name in (*wanted, FILE, *MADE_BY)]
        scanned, columns, foreign_count = _scan(rows, kept)
    models = columns[MADE_BY].drop_duplicates().to_numpy() if set(MADE_BY) <= set(columns) else []
    if metadata:
        key = metadata_key and _find_column(metadata_key, list(described), "in the metadata")
        files = columns[FILE].cat
        about = join_metadata(described, files.categories.tolist(), key, say)
        wanted += [name for name in about if by is None and name != FILE]
        for name in wanted:
            if name in about and name != FILE:
                if name in columns:
                    say(f"Both tables have the column {name!r}. The metadata's is used.")
                columns[name] = pd.Categorical(about[name]).take(files.codes.to_numpy())
            elif name not in columns:  # This is the metadata's own column of file names.
                columns[name] = columns[FILE]
    if foreign_count:
        say(f"Left out {foreign_count:,} sentences that are not English.")
    return Findings(
        path, **scanned, keys=columns[wanted], models=[*map(tuple, models)], foreign_count=foreign_count
    )


def _require_findings(rows: Rows, needs_files: bool) -> None:
    if FINDING_ID in rows.header and {"stratum", "checked"} & set(rows.header):
        raise IfonlyError(f"{rows.name} is a sample. Name the whole output of `ifonly predict` here.")
    if missing := [name for name in (SENTENCE, IS_COUNTERFACTUAL, PROBABILITY) if name not in rows.header]:
        raise IfonlyError(
            f"{rows.name} is not an output of `ifonly predict`: it lacks the column {', '.join(missing)}."
        )
    if needs_files and FILE not in rows.header:
        raise IfonlyError(
            f"{rows.name} has no column {FILE}, so --metadata has nothing to join. `ifonly predict` writes "
            "it when it reads several files or a folder."
        )


def _scan(rows: Rows, kept: Sequence[str]) -> tuple[dict[str, np.ndarray], pd.DataFrame, int]:
    """Give the arrays of Findings, the `kept` columns as categories, and the count of foreign sentences."""
    hashes, documents, flags, scores, cues = array("Q"), array("I"), array("b"), array("d"), array("b")
    document_numbers: dict[tuple[str, str], int] = {}
    categories: dict[str, tuple[dict[str, int], array]] = {column: ({}, array("i")) for column in kept}
    foreign_count = 0
    for number, record in with_text(rows):
        if not is_english(record):
            foreign_count += 1
            continue
        verdict, probability = _read_verdict(record, f"{rows.name}, row {number}")
        sentence, document = as_text(record[SENTENCE]), (as_text(record.get(FILE)), as_text(record.get(ROW)))
        content = "\n".join([*document, as_text(record.get("start")), sentence])
        digest = hashlib.blake2b(content.encode(errors="backslashreplace"), digest_size=7).digest()
        hashes.append(int.from_bytes(digest))
        documents.append(document_numbers.setdefault(document, len(document_numbers)))
        flags.append(verdict)
        scores.append(probability)
        cues.append(cue_strength(sentence))
        for column, (values, codes) in categories.items():
            codes.append(values.setdefault(as_text(record.get(column)).strip(), len(values)))
    if not hashes:
        raise IfonlyError(f"{rows.name} holds no {'English ' if foreign_count else ''}sentences.")
    ids = pd.Series(np.asarray(hashes))
    ids += ids.groupby(ids).cumcount().astype("uint64")  # Rows that repeat each other still differ.
    verdicts, probabilities = np.asarray(flags, dtype=bool), np.asarray(scores)
    arrays = {
        "ids": ids.to_numpy(),
        "verdicts": verdicts,
        "probabilities": probabilities,
        "strata": stratify(verdicts, probabilities, np.asarray(cues)),
        "documents": np.asarray(documents),
    }
    columns = {
        name: pd.Categorical.from_codes(codes, [*values]) for name, (values, codes) in categories.items()
    }
    return arrays, pd.DataFrame(columns, ids.index), foreign_count


def _read_verdict(record: dict[str, Any], place: str) -> tuple[int, float]:
    """Give a row's verdict and its probability, which may have a decimal comma."""
    verdict, score = as_text(record.get(IS_COUNTERFACTUAL)), as_text(record.get(PROBABILITY))
    if (label := LABELS.get(verdict.strip().lower())) is None:
        raise IfonlyError(f"{place}: {IS_COUNTERFACTUAL} is {verdict!r}, but must be 0 or 1.")
    try:
        probability = float(score.replace(",", "."))
    except ValueError:
        probability = math.nan
    if not 0 <= probability <= 1:
        raise IfonlyError(f"{place}: {PROBABILITY} is {score!r}, but must be from 0 to 1.")
    return label, probability


def _find_column(asked: str, available: list[str], purpose: str) -> str:
    alike = [name for name in available if column_key(name) == column_key(asked)]
    if asked not in available and len(alike) != 1:
        raise IfonlyError(f"There is no column {asked!r} {purpose}. There are: {', '.join(available)}.")
    return asked if asked in available else alike[0]


def _sort_key(values: pd.Series) -> pd.Series:
    """Sort a column of numbers by their value, so that 9 comes before 10."""
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if (numbers.notna() | (values == "")).all() else values.astype(str)
