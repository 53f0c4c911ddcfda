"""Turn columns of the findings or of the metadata into groups of sentences, and name the groups."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError
from ifonly.tables.escapes import terminal_safe
from ifonly.tables.header import caseless

_MAX_LISTED = 8


def merge_spellings(column: pd.Series, say: Callable[[str], None]) -> pd.Categorical:
    """Give values that differ only in case, spacing or Unicode form their most frequent spelling."""
    counts = column.value_counts().sort_index(key=lambda values: values.astype(str))
    most_frequent: dict[str, str] = {}
    spelling = {
        value: most_frequent.setdefault(caseless(value), value)
        for value in counts.sort_values(ascending=False, kind="stable").index
    }
    if merged := [f"{value!r} as {chosen!r}" for value, chosen in spelling.items() if value != chosen]:
        say(
            f"Values of {column.name!r} that differ only in case, spacing or Unicode form count as one: "
            f"{list_some(merged)}."
        )
    return pd.Categorical(column.map(spelling))


def number_groups(keys: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's group number, and a sorted table with each group's values."""
    if keys.columns.empty:
        return np.zeros(len(keys), dtype=int), pd.DataFrame(index=[0])
    numbers = keys.groupby(list(keys), observed=True, sort=False).ngroup().to_numpy()
    names = keys.drop_duplicates().astype(object).reset_index(drop=True)
    names = names.sort_values(list(names), key=_sort_key)
    return np.argsort(names.index)[numbers], names.reset_index(drop=True)


def _sort_key(values: pd.Series) -> pd.Series:
    """Sort a column of numbers by their value, so that 9 comes before 10."""
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if (numbers.notna() | (values == "")).all() else values.astype(str)


def group_labels(names: pd.DataFrame) -> list[str]:
    return [", ".join(terminal_safe(name) or "(none)" for name in row) or "all" for row in names.to_numpy()]


def find_group(asked: str, labels: list[str]) -> int:
    """Return the number of the group that `--against` names."""
    if len(labels) == 1:
        raise IfonlyError("--against compares groups, but there is only one. Choose columns with --by.")
    for key in (str.strip, lambda label: caseless(label).replace(" ", "")):
        if len(found := [number for number, label in enumerate(labels) if key(label) == key(asked)]) == 1:
            return found[0]
    raise IfonlyError(f"There is no group {asked!r}. There are: {list_some([*map(repr, labels)])}.")


def list_some(items: list[str], separator: str = ", ") -> str:
    """Join the first few items, and count the others."""
    rest = [f"and {len(items) - _MAX_LISTED:,} more"] if len(items) > _MAX_LISTED else []
    return separator.join(items[:_MAX_LISTED] + rest)
