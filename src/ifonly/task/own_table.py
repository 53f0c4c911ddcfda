"""Split a user's own labelled table, so that runs can use it in place of the task's files."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ifonly.columns import ABSENT, GOLD_LABEL, ID, OFFSETS, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.tables.header import column_key
from ifonly.tables.holding_out import group_near_copies, hold_out
from ifonly.tables.labels import read_labelled_rows
from ifonly.task.splits import GROUP, LARGEST_DEV_SHARE, Split, divide
from ifonly.text.normalising import sentence_key

# With this many different sentences of a class, dev, test and each fold get at least one.
_MIN_SENTENCES = 10


def split_table(path: Path, say: Callable[[str], None]) -> dict[int, Split]:
    """Return a split of each subtask that the table has labels for. Here `test` still has its labels."""
    try:
        labelled = read_labelled_rows(path, say=say)
    except IfonlyError as error:
        error.add_note("--data takes no options for a table: head its columns `sentence` and `label`.")
        raise
    rows = labelled.rows.assign(**{ID: _choose_ids(labelled.table.cells)})
    rows[GROUP] = group_near_copies(rows[SENTENCE], say)
    # Without near-copies the column adds nothing, and would change the hash that the table's runs store.
    group = [GROUP] if rows[GROUP].nunique() < rows[SENTENCE].map(sentence_key).nunique() else []
    # All rows are divided at once, so a sentence is on the same side in both subtasks.
    rest, test = _hold_out_share(rows)
    subsets = [*_hold_out_share(rest), test]
    marked = [subset[_has_spans(subset)].reset_index(drop=True) for subset in subsets]
    counts = {
        "counterfactual": rows[GOLD_LABEL].sum(),
        "not": (rows[GOLD_LABEL] == 0).sum(),
        "marked with spans": _has_spans(rows).sum(),
    }
    splits = {}
    has_both_classes = all(subset[GOLD_LABEL].nunique() == 2 for subset in subsets)
    if min(counts["counterfactual"], counts["not"]) >= _MIN_SENTENCES and has_both_classes:
        splits[1] = Split(1, *(subset[[ID, SENTENCE, GOLD_LABEL, *group]] for subset in subsets))
    if counts["marked with spans"] >= _MIN_SENTENCES and all(len(subset) for subset in marked):
        splits[2] = Split(2, *(subset[[ID, SENTENCE, *OFFSETS, *group]] for subset in marked))
    if not splits:
        found = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        raise IfonlyError(
            f"{path} has too few rows to split: {found}. It takes {_MIN_SENTENCES} different sentences "
            f"of each class, or {_MIN_SENTENCES} with spans. Near-copies count as one sentence."
        )
    return splits


def _choose_ids(cells: pd.DataFrame) -> list[str]:
    """Keep the table's own ids if they are unique. Otherwise number the rows from 1."""
    for name in cells:
        ids = cells[name].str.strip()
        if column_key(name) in ("id", column_key(ID)) and ids.is_unique and ids.ne("").all():
            return ids.tolist()
    return [str(number + 1) for number in range(len(cells))]


def _has_spans(rows: pd.DataFrame) -> pd.Series:
    return rows[OFFSETS[0]] != ABSENT


def _hold_out_share(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    strata, size = rows[GOLD_LABEL] + _has_spans(rows), round(LARGEST_DEV_SHARE * len(rows))
    return divide(rows, hold_out(rows[GROUP], strata, size))
