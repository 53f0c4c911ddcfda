"""Choose what runs a saved model: its graph on a CPU; torch on CUDA, or where there is no graph."""

import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.candidates import Candidates, average
from ifonly.inference.graphs import GRAPH, GraphDetector, GraphPointers
from ifonly.inference.record import MEMBERS, part_folders, read_model_record


@cache
def has_cuda() -> bool:
    chosen = os.environ.get("IFONLY_DEVICE")
    # Asking torch takes seconds, so it is asked only on a machine with NVIDIA's driver.
    if chosen == "cpu" or not (
        chosen or (shutil.which("nvidia-smi") and find_spec("accelerate") and find_spec("torch"))
    ):
        return False
    from ifonly.models.device import device_type

    return device_type() == "cuda"


def open_detector(folder: Path, int8: bool = False) -> Any:
    """Open an engine that has `probabilities(sentences)` and `threshold`."""
    folder = assemble_if_needed(folder)
    if (folder / GRAPH).is_file() and not has_cuda():
        return GraphDetector(folder, int8)
    from ifonly.models.detector import Detector  # it predicts in half precision on CUDA

    return Detector.load(folder)


def open_pointers(folder: Path, int8: bool = False) -> Any:
    """Open an engine that has `candidates(sentences)`, `no_consequent_threshold` and `clean_up`."""
    folder = assemble_if_needed(folder)
    if (folder / GRAPH).is_file() and not has_cuda():
        return GraphPointers(folder, int8)
    from ifonly.models.pointers import Pointers

    return Pointers.load(folder)


def tally(opinions: ArrayLike, vote: str) -> np.ndarray:
    """Combine opinions of shape (sentences, members) into one probability for each sentence.

    They are labels for a "hard" vote, and probabilities for a "soft" one or one by "log_odds".
    """
    opinions = np.asarray(opinions, dtype=float)
    if vote != "log_odds":
        return opinions.mean(axis=1)
    chances = opinions.clip(1e-6, 1 - 1e-6)  # run folders keep six digits, so a probability can be exactly 1
    return 1 / (1 + np.exp(-np.log(chances / (1 - chances)).mean(axis=1)))


@dataclass
class VotingDetector:
    members: list[Any]
    vote: str
    threshold: float

    def probabilities(self, sentences: Iterable[str]) -> np.ndarray:
        texts = list(sentences)
        opinions = np.column_stack([member.probabilities(texts) for member in self.members])
        if self.vote == "hard":
            opinions = opinions >= [member.threshold for member in self.members]
        return tally(opinions, self.vote)


@dataclass
class VotingPointers:
    members: list[Any]
    no_consequent_threshold: float
    clean_up: str

    def candidates(self, sentences: Iterable[str]) -> list[Candidates]:
        texts = list(sentences)
        beliefs = [member.candidates(texts) for member in self.members]
        return [average(opinions) for opinions in zip(*beliefs, strict=True)]


def open_part(folder: Path, part: str, open_one: Callable[[Path], Any]) -> Any:
    """Open the "detector" or the "spans" of the saved model in `folder`, be it one model or a vote."""
    entry = read_model_record(folder)[part]
    models = [open_one(path) for path in part_folders(folder, part)]
    if MEMBERS not in entry:
        return models[0]
    return (VotingDetector if part == "detector" else VotingPointers)(models, **entry["settings"])
