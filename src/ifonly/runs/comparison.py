"""Compare two runs on the same sentences."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.columns import GOLD_LABEL, ID, OFFSETS, PRED_LABEL, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.runs.folders import OUT_OF_FOLD, RECORD, RunFolder
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import BY_HAND
from ifonly.runs.results import split_of
from ifonly.runs.status import Judge
from ifonly.task.dataset import SAMPLE, Dataset, load_dataset, load_test_labels
from ifonly.task.intervals import paired_bootstrap
from ifonly.task.scores import score, span_scores_by_row


@dataclass(frozen=True)
class Comparison:
    """Two runs' F1 on the same sentences.

    `difference` is the first run's F1 minus the second's, and `low` to `high` is its 95% interval.
    `differing` has a row for each sentence that the two answer differently. Its `gain` is above 0 where the
    first run is the better one.
    """

    subtask: int
    on: str
    rows: int
    f1s: tuple[float, float]
    difference: float
    low: float
    high: float
    differing: pd.DataFrame
    is_optimistic: tuple[bool, ...]  # for each run, whether the out-of-fold rows also chose something for it


def compare_runs(first: RunFolder, second: RunFolder, gold: pd.DataFrame, subset: str) -> Comparison:
    """Compare two runs of one subtask on `gold`, the labelled rows of their "dev", "test" or "oof"."""
    subtask = 1 if GOLD_LABEL in gold else 2
    ours, theirs = (
        run.predictions(subset).set_index(ID).loc[gold[ID]].set_axis(gold.index) for run in (first, second)
    )
    if subtask == 1:
        answers = [PRED_LABEL]
        row_scores = [(rows[PRED_LABEL] == gold[GOLD_LABEL]).astype(float) for rows in (ours, theirs)]
    else:
        answers = OFFSETS
        row_scores = [span_scores_by_row(gold, rows)["f1"] for rows in (ours, theirs)]
    differs = (ours[answers] != theirs[answers]).any(axis=1)
    differing = gold[[ID, SENTENCE]].assign(gain=row_scores[0] - row_scores[1])[differs]
    f1s = score(subtask, gold, ours)["f1"], score(subtask, gold, theirs)["f1"]
    low, high = paired_bootstrap(subtask, gold, ours, theirs)
    is_optimistic = tuple(
        subset == OUT_OF_FOLD and "fold_chose" in run.record.choices for run in (first, second)
    )
    return Comparison(subtask, subset, len(gold), f1s, f1s[0] - f1s[1], low, high, differing, is_optimistic)


def find_run(name: str, profile: str | None, out: Path | None) -> Path:
    """Take `name` for a folder, else for a run of `profile`, else for one made by hand or in any profile."""
    outputs = Outputs.of(Path(profile or BY_HAND).stem, out)
    for path in (Path(name), outputs.runs / name, outputs.history / name):
        if (path / RECORD).is_file():
            return path
    is_name = Path(name).name == name and not profile
    found = sorted(outputs.root.parent.glob(f"*/runs/{glob.escape(name)}")) if is_name else []
    if len(found) > 1:
        profiles = ", ".join(path.parents[1].name for path in found)
        raise IfonlyError(f"Several profiles have a run {name}: {profiles}. Name one in --profile.")
    if not found:
        where = places.shown(outputs.root if profile else outputs.root.parent)
        raise IfonlyError(f"{name} is not a run folder, nor the name of a run in {where}. Try: ifonly list")
    return found[0]


def why_not_current(path: Path) -> str:
    """Say why the run in `path` is not current, or return "". The reference's runs are not judged."""
    folder = path.resolve()
    if folder.parent.name == "history":
        return "an earlier version"
    if folder.parent.name != "runs":
        return ""
    status = Judge(Outputs(folder.parents[1])).status(folder.name)
    return "" if status.current_folder else str(status)


def load_dataset_of(folders: Sequence[RunFolder], data: str | None) -> Dataset:
    """Load `data`, or else the data that the runs were made on, and check that all of them were."""
    first = folders[0]
    if first.record.data == "table" and not (data or os.environ.get("IFONLY_DATA")):
        raise IfonlyError(f"{first.name} was made on a table. Name that in --data.")
    dataset = load_dataset(data or (SAMPLE if first.record.data == SAMPLE else None))
    for folder in folders:
        if folder.record.subtask and folder.find_split(dataset) is None:
            raise IfonlyError(
                f"{folder.path} was not made on {dataset.description}. Name its data in --data."
            )
    return dataset


def compare_folders(
    paths: Sequence[Path], subset: str | None = None, data: str | None = None, subtask: int | None = None
) -> Comparison:
    """Compare two run folders, by default on the first subtask that both serve.

    Without `subset`, the rows are those that both predicted out of fold, or if there are none, dev.
    """
    served = [
        {part.record.subtask: part for part in RunFolder.open(path).per_subtask() if part.record.subtask}
        for path in paths
    ]
    shared = sorted(served[0].keys() & served[1].keys())
    if not shared or subtask not in (None, *shared):
        both = " and ".join(f"{path} has {sorted(runs)}" for path, runs in zip(paths, served, strict=True))
        raise IfonlyError(f"Only predictions for the same subtask can be compared, but {both}.")
    subtask = subtask or shared[0]
    first, second = (runs[subtask] for runs in served)
    first.check_predictions()
    second.check_predictions()
    dataset = load_dataset_of([first, second], data)
    split = split_of(first, dataset.every_split(subtask))
    if subset == "test":
        if subtask not in (labels := load_test_labels(dataset)):
            raise IfonlyError(f"The test set in {dataset.location} has no labels. Leave out --test.")
        return compare_runs(first, second, labels[subtask], subset)
    if first.record.split_hash != second.record.split_hash:
        sizes = f"{first.record.split} and {second.record.split}"
        raise IfonlyError(f"The runs split train and dev differently, {sizes}, so they share only --test.")
    shared_rows = split.train
    for folder in (first, second):
        ids = folder.predictions(OUT_OF_FOLD)[ID] if OUT_OF_FOLD in folder.tables() else []
        shared_rows = shared_rows[shared_rows[ID].isin(ids)]
    if subset == "dev" or shared_rows.empty:
        return compare_runs(first, second, split.dev, "dev")
    return compare_runs(first, second, shared_rows, OUT_OF_FOLD)
