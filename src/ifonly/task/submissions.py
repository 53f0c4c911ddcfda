"""Write, check and score CodaLab submissions."""

import io
import zipfile
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from ifonly.columns import ID, OFFSETS, PRED_LABEL, PREDICTED_COLUMNS, SENTENCE, SUBTASKS, offsets_fault
from ifonly.documents.tables import Source, Table, parse_table, read_table, zip_members
from ifonly.errors import IfonlyError
from ifonly.task.layouts import find_tables, standard_path
from ifonly.task.scores import Scores, score
from ifonly.task.task_files import has_labels, labelled_rows


@dataclass(frozen=True)
class Verdict:
    subtask: int
    scores: Scores
    warnings: list[str]


def zip_name(subtask: int) -> str:
    return f"subtask{subtask}.zip"


def csv_name(subtask: int) -> str:
    return f"subtask{subtask}.csv"


def header(subtask: int) -> list[str]:
    return [ID, *PREDICTED_COLUMNS[subtask]]


def checked_csv(subtask: int, rows: pd.DataFrame, predictions: pd.DataFrame, name: str) -> bytes:
    """Return the submission's columns as a CSV, after reading it back and finding it legal for `rows`."""
    Table(name, predictions).require(header(subtask))
    content = predictions[header(subtask)].to_csv(index=False, lineterminator="\n").encode()
    table = parse_table(content, name)
    predicted = _predictions(table, subtask, rows)
    if subtask == 2:
        for row, sentence, offsets in zip(predicted.index, rows[SENTENCE], predicted.values, strict=True):
            if cause := offsets_fault(tuple(offsets), len(sentence)):
                raise table.fault(row, cause)
    return (
        predicted.assign(**{ID: rows[ID].values})[header(subtask)]
        .to_csv(index=False, lineterminator="\n")
        .encode()
    )


def submission_zip(subtask: int, test: pd.DataFrame, predictions: pd.DataFrame) -> bytes:
    """Return a checked submission as a zip. It holds no date, so equal predictions give equal bytes."""
    member = zipfile.ZipInfo(csv_name(subtask))
    member.external_attr = 0o644 << 16
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(
            member, checked_csv(subtask, test, predictions, member.filename), zipfile.ZIP_DEFLATED
        )
    return buffer.getvalue()


def score_files(gold_path: Path, submission_path: Path) -> Verdict:
    """Score a zip or a CSV against a labelled file, or against the test file in a data folder."""
    subtask, table = _read_submission(submission_path)
    gold = _read_gold(gold_path, subtask)
    predicted = _predictions(table, subtask, gold)
    warnings = []
    if subtask == 2:
        for row, sentence, offsets in zip(predicted.index, gold[SENTENCE], predicted.values, strict=True):
            if cause := offsets_fault(tuple(offsets)):
                warnings.append(f"{table.name}, row {row} scores 0: {cause}.")
            elif cause := offsets_fault(tuple(offsets), len(sentence)):
                warnings.append(f"{table.name}, row {row}: {cause}.")
    return Verdict(subtask, score(subtask, gold, predicted), warnings)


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
    fitting = [subtask for subtask in SUBTASKS if set(PREDICTED_COLUMNS[subtask]) & set(table.cells.columns)]
    if len(fitting) != 1:
        raise IfonlyError(
            f"{table.name}, row 1: the header is {','.join(table.cells.columns)}, but must be "
            + " or ".join(",".join(header(subtask)) for subtask in SUBTASKS)
        )
    if member and member != csv_name(fitting[0]):
        raise IfonlyError(f"{table.name} has the columns of subtask {fitting[0]}, so it is misnamed.")
    return fitting[0], table


def _read_gold(path: Path, subtask: int) -> pd.DataFrame:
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
    return labelled_rows(table, subtask)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)


def _predictions(table: Table, subtask: int, rows: pd.DataFrame) -> pd.DataFrame:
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
        return pd.DataFrame({PRED_LABEL: table.labels(PRED_LABEL)})
    return pd.DataFrame({column: table.integers(column) for column in OFFSETS})
