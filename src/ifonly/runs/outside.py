"""`ifonly add`: make a run of predictions that were made outside ifonly."""

import sys
from collections.abc import Mapping
from pathlib import Path

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.folders import ADDED, Predictions, RunFolder, RunRecord, prepare_contents
from ifonly.runs.inputs import Inputs
from ifonly.runs.outputs import Outputs
from ifonly.runs.parameters import check_run_name
from ifonly.runs.profiles import BY_HAND, Profile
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
    if profile and name.lower() in [taken.lower() for run in profile.runs for taken in run.names]:
        raise IfonlyError(f"The profile {profile.name} has a run named {name!r}. Choose another name.")
    record = RunRecord(ADDED, data=dataset.kind, data_hash=dataset.hash)
    contents = [
        prepare_contents(record, dataset.split(key), rows) for key, rows in sorted(by_subtask.items())
    ]
    with outputs.locked(check_run_name(name)):
        earlier = outputs.folder(name)
        hashes = [part.record.predictions_hash for part in earlier.per_subtask()] if earlier else []
        if earlier and (
            not earlier.record.is_added or hashes != [part.record.predictions_hash for part in contents]
        ):
            raise IfonlyError(
                f"{places.shown(earlier.path)} is another run. "
                f"Choose another name, or first: ifonly remove {name}"
            )
        return outputs.write_run(name, contents, Inputs())


def read_predictions(dataset: Dataset, dev: Path, test: Path, oof: Path | None) -> dict[int, Predictions]:
    """Return the files' checked predictions under their subtask, and print any warnings."""
    read = read_outside_predictions(dataset, dev, test, oof)
    for warning in read.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    choices = {} if read.threshold is None else {"threshold": read.threshold}
    out_of_fold = None if read.out_of_fold is None else (read.split.train, read.out_of_fold)
    return {read.split.subtask: Predictions(read.dev, read.test, choices, out_of_fold)}
