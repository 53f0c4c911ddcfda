"""Write, check and score CodaLab submissions."""

import io
import os
import sys
import zipfile
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ifonly import places
from ifonly.columns import ID, OFFSETS, PRED_LABEL, PREDICTED_COLUMNS, SENTENCE, SUBTASKS, offsets_fault
from ifonly.errors import IfonlyError
from ifonly.tables.sources import Source, zip_members
from ifonly.tables.table import Table, parse_table, read_table
from ifonly.task.dataset import SAMPLE, load_dataset, load_test_labels
from ifonly.task.scores import Scores, score
from ifonly.task.task_files import find_tables, has_labels, parse_gold, standard_path


class ScoredSubmission(NamedTuple):
    subtask: int
    scores: Scores
    warnings: list[str]


def zip_name(subtask: int) -> str:
    return f"subtask{subtask}.zip"


def csv_name(subtask: int) -> str:
    return f"subtask{subtask}.csv"


def header(subtask: int) -> list[str]:
    return [ID, *PREDICTED_COLUMNS[subtask]]


def validate_predictions(
    subtask: int, rows: pd.DataFrame, predictions: pd.DataFrame, name: str
) -> pd.DataFrame:
    """Return the submission's columns, after checking that they are legal for `rows` when read from a CSV."""
    Table(name, predictions).require(header(subtask))
    content = predictions[header(subtask)].to_csv(index=False, lineterminator="\n").encode()
    return parse_legal_predictions(parse_table(content, name), subtask, rows)


def parse_legal_predictions(table: Table, subtask: int, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the submission's columns, by row number. An illegal row is an error."""
    predicted = _parse_predictions(table, subtask, rows)
    if subtask == 2:
        for (row, *offsets), sentence in zip(predicted[OFFSETS].itertuples(), rows[SENTENCE], strict=True):
            if cause := offsets_fault(tuple(offsets), len(sentence)):
                raise table.fault(row, cause)
    return predicted


def submission_zip(subtask: int, test: pd.DataFrame, predictions: pd.DataFrame) -> bytes:
    """Return a checked submission as a zip. It holds no date, so equal predictions give equal bytes."""
    member = zipfile.ZipInfo(csv_name(subtask))
    member.external_attr = 0o644 << 16
    table = validate_predictions(subtask, test, predictions, member.filename)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member, table.to_csv(index=False, lineterminator="\n"), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def score_files(gold_path: str | Path, submission_path: Path) -> ScoredSubmission:
    """Score a zip or a CSV against a labelled file, or against the test file in a data folder.

    The text "sample" stands for the bundled sample, and "inputs" for the data that runs use by default.
    """
    subtask, table = _read_submission(submission_path)
    gold = _read_gold(gold_path, subtask)
    predicted = _parse_predictions(table, subtask, gold)
    warnings = []
    if subtask == 2:
        for (row, *offsets), sentence in zip(predicted[OFFSETS].itertuples(), gold[SENTENCE], strict=True):
            if cause := offsets_fault(tuple(offsets)):
                warnings.append(f"{table.name}, row {row} scores 0: {cause}.")
            elif cause := offsets_fault(tuple(offsets), len(sentence)):
                warnings.append(f"{table.name}, row {row}: {cause}.")
    return ScoredSubmission(subtask, score(subtask, gold, predicted), warnings)


def _read_submission(path: Path) -> tuple[int, Table]:
    member = None
    if _is_zip(path):
        members = zip_members(path)
        if members not in [[csv_name(subtask)] for subtask in SUBTASKS]:
            raise IfonlyError(
                f"{path} holds {', '.join(members[:5]) or 'nothing'}. "
                "A submission holds one file at its root: subtask1.csv or subtask2.csv."
            )
        member = members[0]
    table = read_table(Source(path, member))
    subtasks = [subtask for subtask in SUBTASKS if set(PREDICTED_COLUMNS[subtask]) & set(table.cells.columns)]
    if len(subtasks) != 1:
        raise IfonlyError(
            f"{table.name}, row 1: the header is {','.join(table.cells.columns)}, but must be "
            + " or ".join(",".join(header(subtask)) for subtask in SUBTASKS)
        )
    if member and member != csv_name(subtasks[0]):
        raise IfonlyError(f"{table.name} has the columns of subtask {subtasks[0]}, so it is misnamed.")
    return subtasks[0], table


def _read_gold(name: str | Path, subtask: int) -> pd.DataFrame:
    path = Path(name)
    if name == SAMPLE or (name == "inputs" and (os.environ.get("IFONLY_DATA") or not path.is_dir())):
        dataset = load_dataset(SAMPLE if name == SAMPLE else None)
        print(f"The gold labels are those of {places.shown(dataset.location)}.", file=sys.stderr)
        if (gold := load_test_labels(dataset).get(subtask)) is None:
            raise IfonlyError(f"{dataset.location} has no test labels for subtask {subtask}.")
        return gold
    if path.is_dir() or _is_zip(path):
        table = find_tables(path).get((subtask, "test"))
        if table is None:
            raise IfonlyError(f"{path} lacks {standard_path((subtask, 'test'))}. GOLD is the first argument.")
    else:
        table = read_table(Source(path))
    if not has_labels(table, subtask):
        raise IfonlyError(
            f"The submission is for subtask {subtask}, and {table.name} has no labels for it. "
            "GOLD is the first argument; the test files on GitHub and Zenodo have labels, CodaLab's do not."
        )
    return parse_gold(table, subtask)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)


def _parse_predictions(table: Table, subtask: int, rows: pd.DataFrame) -> pd.DataFrame:
    """Check that the ids are those of `rows`, in order, and return the predictions by row number."""
    table.require(header(subtask))
    ids, expected_ids = table.ids(ID), set(rows[ID])
    for entry, expected in zip_longest(ids.items(), rows[ID]):
        if entry is None:
            raise IfonlyError(
                f"{table.name} ends at row {ids.index[-1]}, after {len(ids)} of {len(rows)} sentences. "
                f"The first one missing is {ID} {expected}."
            )
        row, found = entry
        if found not in expected_ids:
            raise table.fault(row, f"{ID} {found} is not among the sentences to predict")
        if found != expected:
            cause = "the rows are out of order" if expected in set(ids) else "a row is missing"
            raise table.fault(row, f"{ID} is {found}, but must be {expected}: {cause}")
    if subtask == 1:
        return pd.DataFrame({ID: ids, PRED_LABEL: table.labels(PRED_LABEL)})
    return pd.DataFrame({ID: ids} | {column: table.integers(column) for column in OFFSETS})
