"""Group findings, and give each group its rate of counterfactual sentences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ifonly.corpus.found import FILE, ROW, opened_findings, read_found
from ifonly.corpus.metadata import about_files, read_metadata
from ifonly.corpus.samples import read_checked
from ifonly.corpus.shares import CORRECTED_COLUMNS, RATE_COLUMNS, UNCHECKED, rate_columns
from ifonly.corpus.strata import STRATA
from ifonly.documents.rows import column_key
from ifonly.errors import IfonlyError

_FEW_CHECKED = 30


@dataclass(frozen=True)
class Rates:
    """`groups` has a row for each group, `whole` has one for all sentences, and `notes` qualify them."""

    name: str
    groups: pd.DataFrame
    whole: pd.DataFrame
    notes: list[str]


def rate_table(
    keys: pd.DataFrame, documents: np.ndarray, strata: np.ndarray, labels: np.ndarray | None = None
) -> pd.DataFrame:
    """Give each combination of `keys` its rates, in sorted order. Each argument has a row for each sentence.

    `documents` are numbers from 0, and `strata` come from `stratify`. `labels` are 0, 1 or UNCHECKED.
    """
    groups = _group_numbers(keys)
    names = keys.iloc[np.unique(groups, return_index=True)[1]].astype(object).reset_index(drop=True)
    names = names.rename(columns={name: f"input_{name}" for name in (*RATE_COLUMNS, *CORRECTED_COLUMNS)})
    table = names.assign(**rate_columns(groups, documents, strata, labels))
    return table.sort_values(list(names), key=_sort_key, kind="stable").reset_index(drop=True)


def rates_of(
    path: Path, by: Sequence[str], metadata: Path | None, checked: Path | None, say: Callable[[str], None]
) -> Rates:
    """Compute the rates of an output of `ifonly predict`. Without `by`, each document is a group."""
    with opened_findings(path) as rows:
        header = rows.header
    described = read_metadata(metadata, by) if metadata else pd.DataFrame()
    if metadata and FILE not in header:
        raise IfonlyError(
            f"{rows.name} has no column {FILE}, so --metadata has nothing to join. `ifonly predict` writes "
            "it when it reads several files or a folder."
        )
    available = list(dict.fromkeys([*header, *described]))
    wanted = list(dict.fromkeys(_column(name, available) for name in by))
    wanted = wanted or [name for name in (FILE, ROW) if name in header][:1]
    needed = dict.fromkeys([*wanted, FILE] if metadata else wanted)
    found = read_found(path, [name for name in needed if name in header])
    columns = found.columns
    if metadata:
        files = columns[FILE].cat
        about = about_files(described, files.categories.tolist(), say)
        wanted += [] if by else [name for name in about if name != FILE]
        for name in wanted:
            if name in about and name != FILE:
                if name in columns:
                    say(f"Both tables have the column {name!r}. The metadata's is used.")
                columns[name] = pd.Categorical(about[name]).take(files.codes.to_numpy())
            elif name not in columns:  # This is the metadata's own column of file names.
                columns[name] = columns[FILE]
    labels = read_checked(checked, found, say) if checked else None
    keys = columns[wanted]
    groups, whole = (rate_table(of, found.documents, found.strata, labels) for of in (keys, keys[[]]))
    notes = [] if labels is None else _notes_on_check(_group_numbers(keys), found.strata, labels != UNCHECKED)
    return Rates(found.name, groups, whole, notes)


def _notes_on_check(groups: np.ndarray, strata: np.ndarray, is_checked: np.ndarray) -> list[str]:
    notes = [f"The corrected rates rest on {is_checked.sum():,} checked rows."]
    if unseen := [STRATA[stratum] for stratum in np.setdiff1d(strata, strata[is_checked])]:
        notes.append(
            f"No row is checked in the stratum {', '.join(map(repr, unseen))}. The model's verdicts stand "
            "there, and the intervals allow for all of them being wrong."
        )
    counts = np.bincount(groups, is_checked)
    if few := int((counts < np.minimum(_FEW_CHECKED, np.bincount(groups))).sum()):
        notes.append(
            f"Groups with fewer than {_FEW_CHECKED} checked rows: {few:,} of {len(counts):,}. Their "
            "corrected intervals are wide. Check more rows, or make fewer groups."
        )
    if unchecked := int((counts == 0).sum()):
        notes.append(
            f"Groups without a checked row: {unchecked:,}. Their corrected rates are guesses from the other "
            "groups, and their intervals exclude nothing."
        )
    return notes


def _group_numbers(keys: pd.DataFrame) -> np.ndarray:
    if keys.columns.empty:
        return np.zeros(len(keys), dtype=int)
    return keys.groupby(list(keys), observed=True, dropna=False, sort=False).ngroup().to_numpy()


def _column(asked: str, available: list[str]) -> str:
    found = (
        [asked]
        if asked in available
        else [name for name in available if column_key(name) == column_key(asked)]
    )
    if len(found) != 1:
        raise IfonlyError(f"There is no column {asked!r} to group by. There are: {', '.join(available)}.")
    return found[0]


def _sort_key(values: pd.Series) -> pd.Series:
    """Sort a column of numbers by their value, so that 9 comes before 10."""
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if (numbers.notna() | (values == "")).all() else values.astype(str)
