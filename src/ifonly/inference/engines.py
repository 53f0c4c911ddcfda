"""Choose what runs a saved model: its graph on a CPU; torch on CUDA, or where there is no graph."""

import os
import shutil
from functools import cache
from pathlib import Path
from typing import Any

from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.graphs import GRAPH, GraphDetector, GraphPointers


@cache
def has_cuda() -> bool:
    chosen = os.environ.get("IFONLY_DEVICE")
    # Asking torch takes seconds, so it is asked only on a machine with NVIDIA's driver.
    if chosen == "cpu" or not (chosen or shutil.which("nvidia-smi")):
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
