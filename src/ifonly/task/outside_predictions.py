"""Read predictions that were made outside ifonly, and check that they can be what they claim to be."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from scipy.stats import fisher_exact
from sklearn.metrics import roc_auc_score

from ifonly.columns import (
    ABSENT,
    GOLD_COLUMNS,
    GOLD_LABEL,
    ID,
    OFFSETS,
    PRED_LABEL,
    PREDICTED_COLUMNS,
    PROBABILITY,
    SENTENCE,
)
from ifonly.errors import IfonlyError
from ifonly.tables.rows import read_rows
from ifonly.tables.sources import only_file
from ifonly.tables.table import Table, whole_table
from ifonly.task.dataset import Dataset
from ifonly.task.splits import Split
from ifonly.task.submissions import parse_legal_predictions

THRESHOLD = 0.5
_COLUMNS = (ID, PROBABILITY, PRED_LABEL, *OFFSETS)
# The p-values below which a difference between two error rates is not put down to chance.
_IMPLAUSIBLE, _IMPOSSIBLE = 0.01, 1e-6


@dataclass(frozen=True)
class OutsidePredictions:
    """Checked predictions, each table in the order of the split's rows."""

    split: Split
    dev: pd.DataFrame
    test: pd.DataFrame
    out_of_fold: pd.DataFrame | None
    threshold: float | None  # set if the labels were made from the probabilities
    warnings: list[str]


def read_outside_predictions(dataset: Dataset, dev: Path, test: Path, oof: Path | None) -> OutsidePredictions:
    """Refuse predictions that are certainly wrong, and warn of implausible ones. No test label is read."""
    paths = {"dev": dev, "test": test, "train": oof}
    tables = {subset: _read_table(path) for subset, path in paths.items() if path}
    split = dataset.split(_find_subtask(tables["dev"]))
    check = _check_probabilities if split.subtask == 1 else _check_offsets
    predicted, warnings = {}, []
    for subset, table in tables.items():
        # With other columns, test would be decided in another way than dev was scored.
        if (differing := set(_COLUMNS) & (set(table.cells) ^ set(tables["dev"].cells))) - {ID}:
            raise IfonlyError(f"Only one of {table.name} and {dev} has {', '.join(sorted(differing))}.")
        rows = getattr(split, subset)
        which = f"subtask {split.subtask}'s {subset} rows in {dataset.description}"
        predicted[subset] = _parse(_put_in_order(table, rows, which), split.subtask, rows)
        warnings += check(table.name, rows, predicted[subset])
    if oof:
        warnings += _compare_error_rates(tables["train"].name, split, predicted["dev"], predicted["train"])
    threshold = THRESHOLD if split.subtask == 1 and PRED_LABEL not in tables["dev"].cells else None
    return OutsidePredictions(
        split, predicted["dev"], predicted["test"], predicted.get("train"), threshold, warnings
    )


def _read_table(path: Path) -> Table:
    source = only_file(path)
    with source.open() as stream:
        return whole_table(read_rows(stream, str(source), source.suffix, _COLUMNS), _COLUMNS)


def _find_subtask(table: Table) -> int:
    has_labels, has_spans = (
        any(column in table.cells for column in columns) for columns in ([PROBABILITY, PRED_LABEL], OFFSETS)
    )
    if has_labels == has_spans:
        raise IfonlyError(
            f"{table.name} must have {ID}, and either {PROBABILITY} or {PRED_LABEL} for subtask 1, or the "
            f"four offsets for subtask 2, but not both. Its header is: {','.join(table.cells.columns)}"
        )
    return 1 if has_labels else 2


def _put_in_order(table: Table, rows: pd.DataFrame, which: str) -> Table:
    """Sort the table as `rows` are. Each row keeps its number in the file, for the messages."""
    table.require([ID])
    written = table.cells[ID].str.strip()
    # pandas writes 7 as 7.0 once it has stacked the ids with the probabilities.
    table.cells[ID] = written.where(written.isin(rows[ID]), written.str.removesuffix(".0"))
    ids = table.ids(ID)
    for row, unknown in ids[~ids.isin(rows[ID])].items():
        raise table.fault(row, f"{ID} {unknown} is not among {which}")
    if missing := rows[ID][~rows[ID].isin(ids)].tolist():
        raise IfonlyError(f"{table.name} lacks {len(missing):,} of {which}. The first is {ID} {missing[0]}.")
    row_of_id = pd.Series(ids.index, index=ids)
    return Table(table.name, table.cells.loc[row_of_id[rows[ID]]])


def _parse(table: Table, subtask: int, rows: pd.DataFrame) -> pd.DataFrame:
    if PROBABILITY not in table.cells:
        return parse_legal_predictions(table, subtask, rows)
    cells = table.cells[PROBABILITY]
    numbers = cells.str.replace(",", ".")  # much of the world writes a decimal comma
    for row, cell in cells[~pd.to_numeric(numbers, errors="coerce").between(0, 1)].items():
        raise table.fault(row, f"{PROBABILITY} is {cell!r}, but must be a number from 0 to 1")
    probabilities = numbers.map(float)  # to_numeric may change the last digit
    labels = table.labels(PRED_LABEL) if PRED_LABEL in table.cells else probabilities >= THRESHOLD
    return pd.DataFrame({PRED_LABEL: labels.astype(int), PROBABILITY: probabilities})


def _check_probabilities(name: str, rows: pd.DataFrame, predicted: pd.DataFrame) -> list[str]:
    """Compare subtask 1's probabilities with the predicted labels, and with the gold labels of `rows`."""
    warnings = []
    labels = predicted[PRED_LABEL]
    probabilities = predicted.get(PROBABILITY, labels)
    advice = f"{PROBABILITY} must be that of the class 1, and each row must keep its own {ID}."
    if labels.nunique() == 2:
        # The labels may come from a vote, or from a threshold for each fold, so this need not reach 1.
        agreement = roc_auc_score(labels, probabilities)
        if agreement < 0.5:
            raise IfonlyError(f"In {name}, {PROBABILITY} is lower where {PRED_LABEL} is 1. {advice}")
        if agreement < 0.9:
            warnings.append(f"In {name}, {PROBABILITY} and {PRED_LABEL} often disagree. {advice}")
    if GOLD_LABEL in rows and (auc := roc_auc_score(rows[GOLD_LABEL], probabilities)) < 0.6:
        warnings.append(f"{name} is about as good as guessing, or worse (ROC AUC {auc:.2f}). {advice}")
    return warnings


def _check_offsets(name: str, rows: pd.DataFrame, predicted: pd.DataFrame) -> list[str]:
    """Check that the spans start and end where words do, as about 99% of the task's spans do."""
    spans = [
        (sentence, start, end)
        for columns in (OFFSETS[:2], OFFSETS[2:])
        for sentence, (start, end) in zip(rows[SENTENCE], predicted[columns].to_numpy(), strict=True)
        if start != ABSENT
    ]
    advice = "Offsets count characters from 0, and an end is the span's last character."
    # In "Had I gone home", an inclusive end of "Had I gone" is on the "e", and an exclusive one on the space.
    on_space = sum(text[end].isspace() for text, _, end in spans)
    on_last_letter = sum(text[end].isalnum() and not _cuts_a_word(text, end + 1) for text, _, end in spans)
    if on_space > max(on_last_letter, 2):
        raise IfonlyError(
            f"In {name}, {on_space:,} spans end on the space after a word, so the ends are exclusive. "
            f"{advice} Subtract 1 from each end that is not -1."
        )
    cut = sum(_cuts_a_word(text, start) or _cuts_a_word(text, end + 1) for text, start, end in spans)
    if cut > len(spans) / 4:
        return [f"In {name}, {cut:,} of {len(spans):,} spans start or end inside a word. {advice}"]
    return []


def _cuts_a_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and text[position - 1 : position + 1].isalnum()


def _compare_error_rates(name: str, split: Split, dev: pd.DataFrame, oof: pd.DataFrame) -> list[str]:
    """Dev and train are drawn alike, so a model that has seen neither is wrong about as often on both."""
    gold_columns, columns = GOLD_COLUMNS[split.subtask], PREDICTED_COLUMNS[split.subtask]
    oof_errors, dev_errors = (
        (rows[gold_columns].to_numpy() != predicted[columns].to_numpy()).any(axis=1)
        for rows, predicted in ((split.train, oof), (split.dev, dev))
    )
    counts = [[is_wrong.sum(), (~is_wrong).sum()] for is_wrong in (oof_errors, dev_errors)]
    rates = f"{name} is wrong on {oof_errors.mean():.1%} of its rows, against {dev_errors.mean():.1%} on dev."
    advice = "Each training row must be predicted by a model that did not train on it"
    p_value = fisher_exact(counts, alternative="less").pvalue
    if p_value < _IMPOSSIBLE:
        raise IfonlyError(f"{rates} These are not out-of-fold predictions. {advice}; or leave out --oof.")
    if p_value < _IMPLAUSIBLE:
        return [f"{rates} {advice}, or a stack will give this run too much weight."]
    # The mean of five models is often better on dev than one of them, so only a large gap is suspect.
    if fisher_exact(counts, alternative="greater").pvalue < _IMPOSSIBLE:
        return [f"{rates} Check that the model did not train on the dev rows."]
    return []
