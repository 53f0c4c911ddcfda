"""`ifonly accelerate` adds graphs and the int8 short cut to a saved model, which also works without."""

from collections.abc import Callable
from itertools import filterfalse
from pathlib import Path
from typing import Any

import pandas as pd

from ifonly.columns import GOLD_LABEL, SENTENCE
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.graphs import GraphDetector
from ifonly.inference.record import (
    SPEED_RECORD,
    is_vote,
    part_folder,
    part_folders,
    read_model_record,
    read_speed_check,
    write_speed_record,
)
from ifonly.inference.shortcuts import open_shortcuts
from ifonly.models.detector import Detector
from ifonly.models.pointers import Pointers
from ifonly.task.scores import detection_scores
from ifonly.training.export import ExportError, export, has_graph

_FEWEST_POSITIVES = 50


def accelerate(folder: Path, say: Callable[[str], None], dev: pd.DataFrame | None = None) -> None:
    """Export the graphs. Also let the detector read in int8, if that changes no verdict on its `dev`."""
    record = read_model_record(folder)
    kinds: dict[str, type[Detector] | type[Pointers]] = {"detector": Detector, "spans": Pointers}
    # A joint model serves both parts from one folder, and is exported once.
    parts = {path: part for part in kinds if part in record for path in part_folders(folder, part)}
    for path in filterfalse(has_graph, parts):
        try:
            export(path, kinds[parts[path]])
        except ExportError as error:
            say(f"The {path.name} model will run on torch, which is slower: {error}.")
    check = None
    if dev is not None and (obstacle := _find_obstacle(folder, dev)):
        say(f"No short cuts: {obstacle}.")
    elif dev is not None:
        say("Checking the detector in int8 ...")
        check = check_shortcuts(folder, dev)
        outcome = "dropped" if check["changed"] else "kept"
        say(f"Short cuts {outcome}: they change {check['changed']} of {check['sentences']:,} dev verdicts.")
    if check or not (folder / SPEED_RECORD).is_file():
        write_speed_record(folder, check if check and not check["changed"] else None)


def _find_obstacle(folder: Path, dev: pd.DataFrame) -> str | None:
    if is_vote(read_model_record(folder), "detector"):
        return "they are built for a single detector, and this is a vote"
    if not has_graph(part_folder(folder, "detector")):
        return "the detector has no graph"
    if dev[GOLD_LABEL].sum() < _FEWEST_POSITIVES:
        return f"it takes {_FEWEST_POSITIVES} positives in dev to check them"
    return None


def check_shortcuts(folder: Path, dev: pd.DataFrame, **further: Any) -> dict[str, Any]:
    """Count the verdicts on `dev` that int8 and `further` short cuts change, for speed.json to store."""
    detector = GraphDetector(assemble_if_needed(part_folder(folder, "detector")))
    sentences, allowed = dev[SENTENCE].tolist(), {"int8": True, **further}
    shortcuts = open_shortcuts(detector, detector.threshold, allowed)
    exact = detector.probabilities(sentences) >= detector.threshold
    fast = shortcuts.probabilities(sentences, detector.probabilities) >= detector.threshold
    exact_f1, fast_f1 = (detection_scores(dev[GOLD_LABEL], verdicts)["f1"] for verdicts in (exact, fast))
    counts = {"sentences": len(dev), "flagged": int(exact.sum()), "changed": int((fast != exact).sum())}
    return counts | {"exact_f1": exact_f1, "fast_f1": fast_f1} | allowed


def copy_shortcuts(source: Path, target: Path) -> None:
    """Allow `target` the short cuts of `source`, which has the same detector."""
    if (source / SPEED_RECORD).is_file():
        write_speed_record(target, read_speed_check(source))
