"""`ifonly add`: make a run of predictions that were made outside ifonly."""

import sys
from collections.abc import Mapping
from pathlib import Path

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.folders import ADDED, Predictions, RunFolder, RunRecord, prepare_contents
from ifonly.runs.outputs import BY_HAND, Outputs
from ifonly.runs.parameters import check_run_name
from ifonly.runs.profiles import Profile
from ifonly.task.dataset import Dataset
from ifonly.task.outside_predictions import read_outside_predictions


def add_run(
    name: str,
    by_subtask: Mapping[int, Predictions],
    dataset: Dataset,
    profile: Profile | None = None,
    out: Path | None = None,
) -> RunFolder:
    """Make a run of predictions from elsewhere, among those of `profile`, or else those made by hand."""
    outputs = Outputs.of(profile.name if profile else BY_HAND, out)
    if profile and name.lower() in [run.name.lower() for run in profile.runs]:
        raise IfonlyError(f"The profile {profile.name} has a run named {name!r}. Choose another name.")
    record = RunRecord(ADDED, data=dataset.kind, data_hash=dataset.hash)
    contents = [
        prepare_contents(record, dataset.split(key), rows) for key, rows in sorted(by_subtask.items())
    ]
    earlier = outputs.folder(check_run_name(name))
    if not outputs.loses_nothing(name, contents) or (earlier and not earlier.record.is_added):
        raise IfonlyError(f"{places.shown(outputs.runs / name)} is another run. Choose another name.")
    return outputs.write_run(name, contents)


def read_predictions(dataset: Dataset, dev: Path, test: Path, oof: Path | None) -> dict[int, Predictions]:
    """Return the files' checked predictions under their subtask, and print any warnings."""
    read = read_outside_predictions(dataset, dev, test, oof)
    for warning in read.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    choices = {} if read.threshold is None else {"threshold": read.threshold}
    out_of_fold = None if read.out_of_fold is None else (read.split.train, read.out_of_fold)
    return {read.split.subtask: Predictions(read.dev, read.test, choices, out_of_fold)}
