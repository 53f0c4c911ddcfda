"""Make up for having about eight negatives to each positive."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler

from ifonly.errors import IfonlyError

RESAMPLERS = ("none", "weights", "oversample", "smote", "undersample")


def rebalance(features: Any, labels: np.ndarray, cure: str, seed: int) -> tuple[Any, np.ndarray]:
    """Resample the training rows to equal classes. "none" and "weights" leave the rows as they are."""
    if cure not in RESAMPLERS:
        raise IfonlyError(f"imbalance is {cure!r}, but must be one of: {', '.join(RESAMPLERS)}.")
    rarest = np.bincount(labels, minlength=2).min()
    if cure in ("none", "weights"):
        return features, labels
    if cure == "undersample":
        sampler = RandomUnderSampler(random_state=seed)
    elif cure == "smote" and rarest > 1:  # SMOTE draws between a row and a neighbour, so it needs two
        sampler = SMOTE(random_state=seed, k_neighbors=min(5, rarest - 1))
    else:
        sampler = RandomOverSampler(random_state=seed)
    return sampler.fit_resample(features, labels)


def class_weights(labels: Iterable[float]) -> np.ndarray:
    """Weigh each row inversely to its class's share. The mean is 1, so the loss keeps its scale."""
    classes = np.fromiter(labels, dtype=int)
    return len(classes) / (2 * np.bincount(classes, minlength=2)[classes])


def with_class_weights(examples: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    weights = class_weights(example["label"] for example in examples)
    return [example | {"weight": float(weight)} for example, weight in zip(examples, weights, strict=True)]
