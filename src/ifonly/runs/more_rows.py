"""Add a user's labelled rows to a notebook's training rows. Dev and test stay as they are."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ifonly.columns import ABSENT, GOLD_LABEL, ID, OFFSETS, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.runs.hashing import hash_file
from ifonly.tables.labels import read_labelled_rows
from ifonly.task.splits import has_copy

hashes_read: dict[Path, str] = {}  # the hash that each table had when it was read


def with_more_rows(
    train: pd.DataFrame, table: str, scored: Iterable[pd.DataFrame], may_be_empty: bool = False
) -> pd.DataFrame:
    """Return `train` and then the rows of the file `table`, without near-copies of the `scored` rows.

    Subtask 2 takes only the rows that have spans. Without a table, `train` comes back as it is.
    """
    if not table:
        return train
    path = Path(table).expanduser()
    hashes_read[path.resolve()] = hash_file(path)
    rows = read_labelled_rows(path).rows
    if GOLD_LABEL not in train:
        rows = rows[rows[OFFSETS[0]] != ABSENT]
        if rows.empty and not may_be_empty:
            raise IfonlyError(f"more_rows is {table}, but none of its rows has spans to learn from.")
    is_leak = has_copy(rows[SENTENCE], pd.concat([part[SENTENCE] for part in scored]))
    print(f"{(~is_leak).sum():,} more rows to train on; {is_leak.sum():,} are left out, as they are scored.")
    rows = rows[~is_leak].assign(**{ID: lambda kept: [f"more-{number}" for number in kept.index]})
    return pd.concat([train, rows[train.columns.intersection(rows.columns)]], ignore_index=True)
