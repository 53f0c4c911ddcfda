"""Read and check one of the task's four files."""

import pandas as pd

from ifonly.columns import GOLD_COLUMNS, GOLD_LABEL, ID, OFFSETS, ROLES, SENTENCE, Offsets, offsets_fault
from ifonly.documents.tables import Table

# How the task, and people, write that there is no consequent.
NO_TEXT = ("{}", "")


def has_labels(table: Table, subtask: int) -> bool:
    """Label columns that are missing, or there but empty throughout, both mean no labels."""
    present = [column for column in GOLD_COLUMNS[subtask] if column in table.cells.columns]
    return any(table.cells[column].str.strip().ne("").any() for column in present)


def sentences_of(table: Table) -> pd.DataFrame:
    """Give the ids and sentences, and nothing else."""
    return _checked_sentences(table).reset_index(drop=True)


def labelled_rows(table: Table, subtask: int) -> pd.DataFrame:
    """Give the ids, the sentences, and the label or the four offsets."""
    table.require(GOLD_COLUMNS[subtask])
    rows = _checked_sentences(table)
    if subtask == 1:
        rows[GOLD_LABEL] = table.labels(GOLD_LABEL)
    else:
        for column in OFFSETS:
            rows[column] = table.integers(column)
        for row, sentence, *offsets in rows[[SENTENCE, *OFFSETS]].itertuples():
            check_spans(table, row, sentence, tuple(offsets))
    return rows.reset_index(drop=True)


def check_spans(table: Table, row: int, sentence: str, offsets: Offsets) -> None:
    """The offsets must be legal, and mark the text in the row's span columns, if it has those."""
    if cause := offsets_fault(offsets, len(sentence)):
        raise table.fault(row, cause)
    for role, (start, end) in zip(ROLES, (offsets[:2], offsets[2:]), strict=True):
        written = table.cells.at[row, role].strip() if table.has([role]) else ""
        marked = sentence[start : end + 1].strip() if start >= 0 else ""
        if written not in (*NO_TEXT, marked):
            raise table.fault(
                row,
                f"the {role} is {written!r}, but the offsets {start} to {end} mark {marked!r}; "
                "they count from 0, and the end is inclusive",
            )


def _checked_sentences(table: Table) -> pd.DataFrame:
    table.require([ID, SENTENCE])
    for row, sentence in table.cells[SENTENCE].items():
        # Two characters are the shortest legal antecedent.
        if len(sentence.strip()) < 2:
            raise table.fault(row, f"the sentence is {sentence!r}, which is too short to be one")
    return pd.DataFrame({ID: table.ids(ID), SENTENCE: table.cells[SENTENCE]})
