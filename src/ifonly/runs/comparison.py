"""Compare two runs on the same sentences."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ifonly.columns import GOLD_LABEL, ID, OFFSETS, PRED_LABEL, SENTENCE
from ifonly.errors import DamagedError, IfonlyError
from ifonly.files import digest
from ifonly.runs.folders import RECORD, RunFolder, on_split
from ifonly.task.dataset import SAMPLE, load_dataset, load_test_labels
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
    f1s: tuple[float, float]
    difference: float
    low: float
    high: float
    differing: pd.DataFrame


def compare_runs(first: RunFolder, second: RunFolder, gold: pd.DataFrame, half: str) -> Comparison:
    """Compare two runs of one subtask on `gold`, the labelled rows of their "dev" or "test"."""
    subtask = 1 if GOLD_LABEL in gold else 2
    ours, theirs = (folder.predictions(half).set_axis(gold.index) for folder in (first, second))
    if subtask == 1:
        answers = [PRED_LABEL]
        merits = [(rows[PRED_LABEL] == gold[GOLD_LABEL]).astype(float) for rows in (ours, theirs)]
    else:
        answers = OFFSETS
        merits = [span_scores_by_row(gold, rows)["f1"] for rows in (ours, theirs)]
    differs = (ours[answers] != theirs[answers]).any(axis=1)
    differing = gold[[ID, SENTENCE]].assign(gain=merits[0] - merits[1])[differs]
    f1s = score(subtask, gold, ours)["f1"], score(subtask, gold, theirs)["f1"]
    low, high = paired_bootstrap(subtask, gold, ours, theirs)
    return Comparison(subtask, half, f1s, f1s[0] - f1s[1], low, high, differing)


def compare_folders(
    paths: tuple[Path, Path], half: str, data: str | None = None, subtask: int | None = None
) -> Comparison:
    """Compare two run folders, by default on the first subtask that both serve."""
    served = [_open_by_subtask(path) for path in paths]
    shared = sorted(served[0].keys() & served[1].keys())
    if not shared or subtask not in (None, *shared):
        both = " and ".join(f"{path} has {sorted(runs)}" for path, runs in zip(paths, served, strict=True))
        raise IfonlyError(f"Only predictions for the same subtask can be compared, but {both}.")
    subtask = subtask or shared[0]
    first, second = (runs[subtask] for runs in served)
    dataset = load_dataset(data or (SAMPLE if first.record.data == SAMPLE else None))
    splits = dataset.every_split(subtask)
    for folder in (first, second):
        if not on_split([folder], *splits):
            raise IfonlyError(
                f"{folder.path} was not made on {dataset.description}. Name its data in --data."
            )
    if half == "test":
        if subtask not in (labels := load_test_labels(dataset)):
            raise IfonlyError(f"The test set in {dataset.location} has no labels. Leave out --test.")
        return compare_runs(first, second, labels[subtask], half)
    if first.record.split_hash != second.record.split_hash:
        sizes = f"{first.record.split} and {second.record.split}"
        raise IfonlyError(f"The runs split train and dev differently, {sizes}, so they share only --test.")
    dev = next(split.dev for split in splits if split.hash == first.record.split_hash)
    return compare_runs(first, second, dev, half)


def _open_by_subtask(path: Path) -> dict[int, RunFolder]:
    if not (path / RECORD).is_file():
        raise IfonlyError(f"{path} is not a run folder: it has no {RECORD}.")
    served = {part.record.subtask: part for part in RunFolder.open(path).per_subtask() if part.record.subtask}
    for part in served.values():
        # The reference keeps no zips, so this checks the predictions alone.
        texts = {half: part.csv(half).decode(errors="replace") for half in part.tables()}
        if digest(texts) != part.record.predictions_hash:
            raise DamagedError(f"The predictions in {part.path} are not those that the run saved.")
    return served
