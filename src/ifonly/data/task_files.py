"""Read and check one of the task's four files."""

import pandas as pd

from ifonly.data.columns import GOLD_COLUMNS, GOLD_LABEL, ID, OFFSETS, SENTENCE, offsets_fault
from ifonly.data.tables import Table


def has_labels(table: Table, subtask: int) -> bool:
    """Label columns that are missing, or there but empty throughout, both mean no labels."""
    present = [column for column in GOLD_COLUMNS[subtask] if column in table.cells.columns]
    return any(table.cells[column].str.strip().ne("").any() for column in present)


def sentences_of(table: Table) -> pd.DataFrame:
    """Ids and sentences, and nothing else."""
    return _checked_sentences(table).reset_index(drop=True)


def labelled_rows(table: Table, subtask: int) -> pd.DataFrame:
    """Ids, sentences, and the label or the four offsets."""
    table.require(GOLD_COLUMNS[subtask])
    rows = _checked_sentences(table)
    if subtask == 1:
        rows[GOLD_LABEL] = table.labels(GOLD_LABEL)
    else:
        for column in OFFSETS:
            rows[column] = table.integers(column)
        for row, sentence, *offsets in rows[[SENTENCE, *OFFSETS]].itertuples():
            if cause := offsets_fault(tuple(offsets), len(sentence)):
                raise table.fault(row, cause)
    return rows.reset_index(drop=True)


def _checked_sentences(table: Table) -> pd.DataFrame:
    table.require([ID, SENTENCE])
    for row, sentence in table.cells[SENTENCE].items():
        # Two characters are the shortest legal antecedent.
        if len(sentence.strip()) < 2:
            raise table.fault(row, f"the sentence is {sentence!r}, which is too short to be one")
    return pd.DataFrame({ID: table.ids(ID), SENTENCE: table.cells[SENTENCE]})
