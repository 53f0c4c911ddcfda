"""Decide whether a run can load an earlier version's weights, because only the test files have changed."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from ifonly.columns import SENTENCE
from ifonly.files import digest
from ifonly.runs import inputs
from ifonly.runs.folders import TRAINED, RunFolder, find_whole_run
from ifonly.runs.profiles import RunSpec
from ifonly.runs.status import Judge
from ifonly.tables.labels import read_labelled_rows
from ifonly.task.dataset import Dataset
from ifonly.task.prose import ordinary_text
from ifonly.task.splits import Split, has_copy

# A short hash of each test sentence. The run has left the near-copies of those out of its further rows.
TEST_HASHES = f"{TRAINED}/test_sentences.txt"
_BORROWS = ("borrowed_positives", "borrowed_share")  # parameters that add rows of the other subtask


def list_test_hashes(dataset: Dataset) -> bytes:
    """Return the content of the file TEST_HASHES."""
    return "\n".join(value for split in dataset.splits.values() for value in _hash_test(split)).encode()


def find_same_training(run: RunSpec, judge: Judge, reused: Collection[str]) -> RunFolder | None:
    """Find a version of `run` that has kept its weights, and that differs only in the test files.

    The runs that it read may differ too, if they are among the `reused` ones.
    """
    allowed = {inputs.DATA, *(inputs.RUN + name for name in reused)}
    for path in (judge.outputs.runs / run.name, *judge.outputs.earlier_versions(run.name)):
        if (path / TEST_HASHES).is_file() and (folder := find_whole_run(path)):
            changes = judge.find_changes(run, folder)
            if inputs.DATA in changes and changes.keys() <= allowed and folder.trained_files:
                return folder
    return None


def why_train_again(folder: RunFolder, dataset: Dataset) -> str:
    """Say why the run's weights cannot be scored on the test files of `dataset`, or return ""."""
    if reason := folder.record.choices.get("learnt_from_test"):
        return f"it learnt from the test sentences ({reason})"
    parameters = folder.record.parameters
    if inputs.vectors_of(parameters) and parameters.get("fine_tune"):
        return "its tuned word vectors include the test file's words"
    if parameters.get(inputs.MORE_ROWS) and (
        inputs.vectors_of(parameters) or parameters.get("head") == "ngrams"
    ):
        return "its features depend on the rows of more_rows that the test file leaves out"
    known = (folder.path / TEST_HASHES).read_text().split()
    for subtask in (part.record.subtask for part in folder.per_subtask() if part.record.subtask):
        split = dataset.splits[subtask]
        new = split.test[SENTENCE][~_hash_test(split).isin(known)]
        for source, rows in _further_rows(folder, dataset, subtask).items():
            if count := has_copy(new, rows[SENTENCE]).sum():
                return f"it may have learnt {count:,} of the new test sentences from {source}"
    return ""


def _further_rows(folder: RunFolder, dataset: Dataset, subtask: int) -> dict[str, pd.DataFrame]:
    """Return the rows from which the run would leave out near-copies of this subtask's test sentences."""
    parameters, found = folder.record.parameters, dict[str, pd.DataFrame]()
    if folder.record.is_joint or any(map(parameters.get, _BORROWS)):
        numbers = [number for number in dataset.labelled if number != subtask or folder.record.is_joint]
        found |= {f"the training file of subtask {number}": dataset.labelled[number] for number in numbers}
    if (table := Path(str(parameters.get(inputs.MORE_ROWS, ""))).expanduser()).is_file():
        found[inputs.MORE_ROWS] = read_labelled_rows(table).rows
    if parameters.get("prose_share"):
        found["the labelled prose"] = ordinary_text(["prose"])
    if folder.record.notebook == "17_shipped_models":
        found["the ordinary text"] = ordinary_text(parameters["sources"])
    return found


def _hash_test(split: Split) -> pd.Series:
    return split.test[SENTENCE].map(lambda sentence: digest([split.subtask, sentence])[:8])
