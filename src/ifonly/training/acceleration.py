"""`ifonly accelerate` adds ONNX graphs and the int8 short cut to a saved model. Both are optional."""

from collections.abc import Callable
from itertools import filterfalse
from pathlib import Path
from typing import Any

import pandas as pd

from ifonly.columns import GOLD_LABEL, SENTENCE
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.detections import probabilities_of
from ifonly.inference.exported import GraphDetector
from ifonly.inference.parts import has_graph
from ifonly.inference.record import (
    SPEED_RECORD,
    SUBTASK_OF_PART,
    is_vote,
    part_folder,
    part_folders,
    read_model_record,
    read_speed_check,
    write_speed_record,
)
from ifonly.inference.shortcuts import open_shortcuts
from ifonly.task.scores import detection_scores
from ifonly.training.onnx_export import ExportError, export

_FEWEST_POSITIVES = 50


def accelerate(folder: Path, say: Callable[[str], None], dev: pd.DataFrame | None = None) -> None:
    """Export the graphs. Also allow the detector to run in int8, if that changes no label on `dev`."""
    record = read_model_record(folder)
    parts = [path for part in SUBTASK_OF_PART if part in record for path in part_folders(folder, part)]
    for path in filterfalse(has_graph, dict.fromkeys(parts)):  # a joint model's folder is listed twice
        try:
            export(path)
        except ExportError as error:
            say(f"The {path.name} model will run on torch, which is slower: {error}.")
    check = None
    if dev is not None and (reason := _why_no_shortcuts(folder, dev)):
        say(f"No short cuts: {reason}.")
    elif dev is not None:
        say("Checking the detector in int8 ...")
        check = check_shortcuts(folder, dev)
        outcome = "dropped" if check["changed"] else "kept"
        say(f"Short cuts {outcome}: they change {check['changed']} of {check['sentences']:,} dev verdicts.")
    if check or not (folder / SPEED_RECORD).is_file():
        write_speed_record(folder, check if check and not check["changed"] else None)


def _why_no_shortcuts(folder: Path, dev: pd.DataFrame) -> str | None:
    if is_vote(read_model_record(folder), "detector"):
        return "they are built for a single detector, and this is a vote"
    if not has_graph(part_folder(folder, "detector")):
        return "the detector has no graph"
    if dev[GOLD_LABEL].sum() < _FEWEST_POSITIVES:
        return f"it takes {_FEWEST_POSITIVES} positives in dev to check them"
    return None


def check_shortcuts(folder: Path, dev: pd.DataFrame, **other: Any) -> dict[str, Any]:
    """Count the verdicts on `dev` that int8 and `other` short cuts change, for speed.json to store."""
    detector = GraphDetector(assemble_if_needed(part_folder(folder, "detector")))
    sentences, allowed = dev[SENTENCE].tolist(), {"int8": True, **other}
    shortcuts = open_shortcuts(detector, detector.threshold, allowed)
    exact = detector.probabilities(sentences) >= detector.threshold
    fast = probabilities_of(shortcuts.detect(sentences, detector.detect)) >= detector.threshold
    exact_f1, fast_f1 = (detection_scores(dev[GOLD_LABEL], verdicts)["f1"] for verdicts in (exact, fast))
    counts = {"sentences": len(dev), "flagged": int(exact.sum()), "changed": int((fast != exact).sum())}
    return counts | {"exact_f1": exact_f1, "fast_f1": fast_f1} | allowed


def copy_shortcuts(source: Path, target: Path) -> None:
    """Give `target` the short cuts of `source`, which has the same detector."""
    if (source / SPEED_RECORD).is_file():
        write_speed_record(target, read_speed_check(source))
