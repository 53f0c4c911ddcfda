"""Open a saved model's parts: as graphs on a CPU; on torch for CUDA or without a graph; or as a vote."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.candidates import Candidates, average
from ifonly.inference.detections import Detection, detect_in_windows, probabilities_of
from ifonly.inference.exported import GraphDetector, GraphPointers
from ifonly.inference.parts import GRAPH
from ifonly.inference.record import is_vote, part_folders, read_model_record

_GPU_LIBRARIES = ("torch", "accelerate", "transformers", "pandas", "sklearn")


@cache
def has_cuda() -> bool:
    """Say whether to predict on a GPU. That needs torch and its libraries, which a plain install lacks."""
    chosen = os.environ.get("IFONLY_DEVICE")
    # Importing torch takes seconds, so it is done only on a machine with NVIDIA's driver.
    may_have = shutil.which("nvidia-smi") and all(map(find_spec, _GPU_LIBRARIES))
    if chosen == "cpu" or not (chosen or may_have):
        return False
    from ifonly.models.device import device_type

    return device_type() == "cuda"


def _open_model(folder: Path, part: str, on_torch: bool) -> Any:
    if not on_torch:
        folder = assemble_if_needed(folder)
        if (folder / GRAPH).is_file() and not has_cuda():
            return (GraphDetector if part == "detector" else GraphPointers)(folder)
    from ifonly.models.detector import Detector  # it loads torch
    from ifonly.models.pointers import Pointers

    return (Detector if part == "detector" else Pointers).load(folder)


def open_part(folder: Path, part: str, on_torch: bool = False) -> Any:
    """Open the "detector" (for `detect`) or the "spans" (for `find_candidates`) of a saved model."""
    record = read_model_record(folder)
    models = [_open_model(path, part, on_torch) for path in part_folders(folder, part)]
    if not is_vote(record, part):
        return models[0]
    return (VotingDetector if part == "detector" else VotingPointers)(models, **record[part]["settings"])


def detect(model: Any, sentences: list[str]) -> list[Detection]:
    """Run any detector on all of each sentence. On its own, a torch model would truncate a long one."""
    if isinstance(model, GraphDetector | VotingDetector):
        return model.detect(sentences)
    tokenizer = model.encoder.tokenizer
    return detect_in_windows(
        sentences,
        partial(tokenizer.encode, truncation=False, verbose=False),
        min(model.max_length, tokenizer.model_max_length),
        lambda windows: list(map(Detection, model.probabilities(windows).tolist())),
    )


def find_candidates(model: Any, sentences: list[str], detections: Sequence[Detection]) -> list[Candidates]:
    """Run any span model. A joint graph reuses the span logits in the sentences' `detections`."""
    if isinstance(model, GraphPointers | VotingPointers):
        return model.candidates(sentences, detections)
    return model.candidates(sentences)


def average_predictions(predictions: ArrayLike, vote: str) -> np.ndarray:
    """Average member predictions of shape (sentences, members) into one probability for each sentence.

    They are labels for a "hard" vote, and probabilities for a "soft" one or one by "log_odds".
    """
    predictions = np.asarray(predictions, dtype=float)
    if vote != "log_odds":
        return predictions.mean(axis=1)
    clipped = predictions.clip(1e-6, 1 - 1e-6)  # runs keep six digits, so a probability can be exactly 1
    return 1 / (1 + np.exp(-np.log(clipped / (1 - clipped)).mean(axis=1)))


@dataclass
class VotingDetector:
    members: list[Any]
    vote: str
    threshold: float

    def detect(self, sentences: list[str]) -> list[Detection]:
        by_member = [detect(member, sentences) for member in self.members]
        predictions = np.column_stack([probabilities_of(detections) for detections in by_member])
        if self.vote == "hard":
            predictions = predictions >= [member.threshold for member in self.members]
        averages = average_predictions(predictions, self.vote).tolist()
        return [
            Detection(probability, tuple(logits for one in detections for logits in one.span_logits))
            for probability, *detections in zip(averages, *by_member, strict=True)
        ]

    def probabilities(self, sentences: Iterable[str]) -> np.ndarray:
        return probabilities_of(self.detect(list(sentences)))


@dataclass
class VotingPointers:
    members: list[Any]
    no_consequent_threshold: float
    clean_up: str

    def candidates(self, sentences: Iterable[str], detections: Sequence[Detection] = ()) -> list[Candidates]:
        texts = list(sentences)
        by_member = [find_candidates(member, texts, detections) for member in self.members]
        return [average(candidates) for candidates in zip(*by_member, strict=True)]
