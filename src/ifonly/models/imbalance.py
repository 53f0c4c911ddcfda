"""Make up for having about eight negatives to each positive."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


def class_weights(labels: Iterable[float]) -> np.ndarray:
    """Weigh each row inversely to its class's share. The mean is 1, so the loss keeps its scale."""
    classes = np.fromiter(labels, dtype=int)
    return len(classes) / (2 * np.bincount(classes, minlength=2)[classes])


def with_class_weights(examples: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    weights = class_weights(example["label"] for example in examples)
    return [example | {"weight": float(weight)} for example, weight in zip(examples, weights, strict=True)]
