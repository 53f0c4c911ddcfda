"""`ifonly accelerate` adds graphs and short cuts to a saved model, which also predicts without them."""

import dataclasses
import shutil
from collections.abc import Callable, Iterable
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pandas as pd

from ifonly.columns import GOLD_LABEL, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.files import link_or_copy, staged_folder
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.graphs import GraphDetector, GraphPointers
from ifonly.inference.record import (
    SMALL_BACKBONE,
    SPEED_RECORD,
    is_vote,
    part_folder,
    part_folders,
    read_model_record,
    read_speed_check,
    write_speed_record,
)
from ifonly.inference.shortcuts import SHORTCUTS
from ifonly.models.detector import Detector
from ifonly.models.pointers import Pointers
from ifonly.task.dataset import Dataset
from ifonly.task.splits import unseen_in
from ifonly.training.distillation import Check, build_shortcuts
from ifonly.training.export import ExportError, export, has_graph

# An encoder's time follows its layers times its squared width. This is three times MiniLM-L6's.
_SMALLEST_TEACHER = 3 * 6 * 384**2
_FEWEST_POSITIVES = 50


class _Disagrees(Exception):
    pass


def accelerate(
    folder: Path,
    say: Callable[[str], None],
    rows: tuple[pd.DataFrame, pd.DataFrame] | None = None,
    unlabelled: Iterable[str] = (),
    student: str | None = None,
) -> None:
    """Export the graphs. Given `rows`, the detector's train and dev, also build the short cuts.

    A `student` that is named is used even for a small detector or a small dev.
    """
    record = read_model_record(folder)
    kinds: dict[str, type[Detector] | type[Pointers]] = {"detector": Detector, "spans": Pointers}
    # A joint model serves both parts from one folder, and is exported once.
    parts = {path: part for part in kinds if part in record for path in part_folders(folder, part)}
    for path in filterfalse(has_graph, parts):
        try:
            export(path, kinds[parts[path]])
        except ExportError as error:
            say(f"The {path.name} model will run on torch, which is slower: {error}.")
    check = _add_shortcuts(folder, say, *rows, unlabelled, student) if rows else None
    if check or not (folder / SPEED_RECORD).is_file():
        write_speed_record(folder, dataclasses.asdict(check) if check and check.agrees else None)


def accelerate_on_task(
    folder: Path, say: Callable[[str], None], dataset: Dataset, student: str | None = None
) -> None:
    """Accelerate a model of the task's data. The student also learns from subtask 2's training sentences."""
    split = dataset.splits[1]
    unlabelled = unseen_in(split, dataset.splits[2].train[SENTENCE]) if 2 in dataset.splits else ()
    accelerate(folder, say, (split.train, split.dev), unlabelled, student)


def copy_shortcuts(source: Path, target: Path) -> None:
    """Copy the short cuts between two saved models with the same detector."""
    if not (source / SPEED_RECORD).is_file():
        return
    if (source / SHORTCUTS).is_dir():
        with staged_folder(target / SHORTCUTS) as draft:
            shutil.copytree(source / SHORTCUTS, draft, copy_function=link_or_copy, dirs_exist_ok=True)
    write_speed_record(target, read_speed_check(source))


def check_int8(detector: GraphDetector, dev: pd.DataFrame, exact: np.ndarray) -> Check:
    """Compare a detector in int8 with `exact`, its probabilities on `dev` at full precision."""
    fast = detector.probabilities(dev[SENTENCE])
    return Check.of(dev, exact >= detector.threshold, fast >= detector.threshold, int8=True)


def _add_shortcuts(
    folder: Path,
    say: Callable[[str], None],
    train: pd.DataFrame,
    dev: pd.DataFrame,
    unlabelled: Iterable[str],
    student: str | None,
) -> Check | None:
    if is_vote(read_model_record(folder), "detector"):
        say("No short cuts: they are built for a single detector, and this is a vote.")
        return None
    teacher = Detector.load(part_folder(folder, "detector"))
    if not student and teacher.encoder.depth * teacher.encoder.width**2 < _SMALLEST_TEACHER:
        say("No short cuts: the detector is small already.")
        return None
    if not student and dev[GOLD_LABEL].sum() < _FEWEST_POSITIVES:
        say(f"No short cuts: it takes {_FEWEST_POSITIVES} positives in dev to check them.")
        return None
    part, int8_check, in_int8 = part_folder(folder, "detector"), None, None
    if has_graph(part):
        say("Checking the detector in int8 ...")
        exact = GraphDetector(assemble_if_needed(part)).probabilities(dev[SENTENCE])
        in_int8 = GraphDetector(assemble_if_needed(part), int8=True)
        if not (int8_check := check_int8(in_int8, dev, exact)).agrees:
            say(f"It stays in float32: int8 changes {int8_check.changed} verdicts on dev.")
            int8_check = in_int8 = None
    else:
        exact = teacher.probabilities(dev[SENTENCE], "checking")
    say("Training a small model to stop the easy sentences ...")
    try:
        with staged_folder(folder / SHORTCUTS) as draft:
            backbone = student or SMALL_BACKBONE
            check = build_shortcuts(draft, teacher, backbone, train, dev, unlabelled, exact, in_int8)
            if not check.agrees:
                raise _Disagrees
    except _Disagrees:
        shutil.rmtree(folder / SHORTCUTS, ignore_errors=True)
    except ExportError as error:
        raise IfonlyError(f"The student cannot be used: {error}.") from None
    say(
        f"Short cuts {'kept' if check.agrees else 'dropped'}: on dev they change {check.changed} of "
        f"{check.sentences:,} verdicts, and F1 from {100 * check.exact_f1:.1f} to {100 * check.fast_f1:.1f}. "
        f"The detector reads {check.detector_share:.0%} of the sentences."
    )
    if int8_check and (folder / "spans").is_dir() and has_graph(folder / "spans"):
        # The first use makes the graph in int8, and by then the folder may be read-only.
        GraphPointers(assemble_if_needed(folder / "spans"), int8=True)
    return check if check.agrees else int8_check or check
