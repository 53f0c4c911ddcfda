"""Open a saved model's parts: as graphs on a CPU; on torch for CUDA or without a graph; or as a vote."""

import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.candidates import Candidates, average
from ifonly.inference.graphs import GraphDetector, GraphPointers, SpanLogits
from ifonly.inference.lengths import detect_in_windows
from ifonly.inference.parts import GRAPH
from ifonly.inference.record import is_vote, part_folders, read_model_record

_GPU_LIBRARIES = ("torch", "accelerate", "transformers", "pandas", "sklearn")


@cache
def has_cuda() -> bool:
    """Say whether to predict on a GPU. That takes torch and its libraries, which a plain install lacks."""
    chosen = os.environ.get("IFONLY_DEVICE")
    # Asking torch takes seconds, so it is asked only on a machine with NVIDIA's driver.
    may_have = shutil.which("nvidia-smi") and all(map(find_spec, _GPU_LIBRARIES))
    if chosen == "cpu" or not (chosen or may_have):
        return False
    from ifonly.models.device import device_type

    return device_type() == "cuda"


def open_detector(folder: Path) -> Any:
    """Open a model that has a `threshold`, and that `detect` can run."""
    folder = assemble_if_needed(folder)
    if (folder / GRAPH).is_file() and not has_cuda():
        return GraphDetector(folder)
    from ifonly.models.detector import Detector  # it predicts in half precision on CUDA

    return Detector.load(folder)


def open_pointers(folder: Path) -> Any:
    """Open a model that has `candidates(sentences)`, `no_consequent_threshold` and `clean_up`."""
    folder = assemble_if_needed(folder)
    if (folder / GRAPH).is_file() and not has_cuda():
        return GraphPointers(folder)
    from ifonly.models.pointers import Pointers

    return Pointers.load(folder)


def open_part(folder: Path, part: str, open_one: Callable[[Path], Any]) -> Any:
    """Open the "detector" or the "spans" of the saved model in `folder`, be it one model or a vote."""
    record, models = read_model_record(folder), [open_one(path) for path in part_folders(folder, part)]
    if not is_vote(record, part):
        return models[0]
    return (VotingDetector if part == "detector" else VotingPointers)(models, **record[part]["settings"])


def detect(model: Any, sentences: list[str], span_logits: SpanLogits | None = None) -> np.ndarray:
    """Return a detector's probabilities. On torch it would read only as many tokens as it did in training."""
    if isinstance(model, GraphDetector | VotingDetector):
        return model.probabilities(sentences, span_logits)
    tokenizer = model.encoder.tokenizer
    encode = partial(tokenizer.encode, truncation=False, verbose=False)
    max_length = min(model.max_length, tokenizer.model_max_length)
    return detect_in_windows(sentences, encode, max_length, model.probabilities)


def find_candidates(model: Any, sentences: list[str], span_logits: SpanLogits | None) -> list[Candidates]:
    if isinstance(model, GraphPointers | VotingPointers):
        return model.candidates(sentences, span_logits)
    return model.candidates(sentences)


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

    def probabilities(self, sentences: Iterable[str], span_logits: SpanLogits | None = None) -> np.ndarray:
        texts = list(sentences)
        opinions = np.column_stack([detect(member, texts, span_logits) for member in self.members])
        if self.vote == "hard":
            opinions = opinions >= [member.threshold for member in self.members]
        return tally(opinions, self.vote)


@dataclass
class VotingPointers:
    members: list[Any]
    no_consequent_threshold: float
    clean_up: str

    def candidates(self, sentences: Iterable[str], span_logits: SpanLogits | None = None) -> list[Candidates]:
        texts = list(sentences)
        beliefs = [find_candidates(member, texts, span_logits) for member in self.members]
        return [average(opinions) for opinions in zip(*beliefs, strict=True)]
