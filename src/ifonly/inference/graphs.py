"""Run an ONNX graph on ONNX Runtime, with a batch on each core."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime

from ifonly.inference.examples import Example, length, padded_arrays
from ifonly.inference.parts import EXIT_GRAPH, INT8_GRAPH

Tokens = tuple[int, ...]

_BATCH_TOKENS = 256  # larger batches no longer fit the processor's cache, and are slower
VECTORS = "vectors"  # the tensor that the layers before an early exit pass to the layers after it
INT8_VERSION = 2  # version 1 had twice the error


@cache
def core_count() -> int:
    """Count the cores within the CPU affinity and the cgroup's quota. OMP_NUM_THREADS overrides both."""
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(threads):
        return int(threads)
    from joblib import cpu_count  # slow to import, and not needed for a single batch

    return cpu_count()


class Graph:
    """An ONNX graph. Each core runs batches of its own, so no core waits for another."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        # Prepacking copies the weights into the layout that multiplies fastest. That is worth it in int8.
        # Weights in float32 are four times as large, so they are read from their file as needed.
        is_int8 = path.name in (INT8_GRAPH, EXIT_GRAPH)
        options.add_session_config_entry("session.disable_prepacking", "0" if is_int8 else "1")
        options.enable_mem_pattern = False  # it would keep a plan for each shape of batch
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._fields = [field.name for field in self._session.get_inputs()]
        self.path, self.version = path, self._session.get_modelmeta().version
        self._first_layers = Graph(path.with_name(EXIT_GRAPH)) if VECTORS in self._fields else None

    def outputs(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """Run one batch. A joint model has two outputs: the detector's logits, and then the pointers'."""
        batch = padded_arrays(examples)
        return self._session.run(None, {field: batch[field] for field in self._fields})

    def run(self, examples: Sequence[Example], exit_below: float = 0) -> list[list[np.ndarray]]:
        """Return all the outputs of each example, in the order given. Equal examples are run once.

        If an example's probability at the early exit is below `exit_below`, it gets only the exit's logit.
        """
        batches = _unpadded_batches({tokens_of(example): example for example in examples}.values())
        with ThreadPoolExecutor(core_count() if len(batches) > 1 else 1) as pool:
            found = dict(chain.from_iterable(pool.map(partial(self._run_batch, exit_below), batches)))
        return [found[tokens_of(example)] for example in examples]

    def _run_batch(self, exit_below: float, batch: list[Example]) -> list[tuple[Tokens, list[np.ndarray]]]:
        found = []
        if self._first_layers:
            early = list(zip(batch, *self._first_layers.outputs(batch), strict=True))
            found = [(tokens_of(example), [logit]) for example, _, logit in early]
            batch = [
                row | {VECTORS: vectors} for row, vectors, logit in early if sigmoid(logit) >= exit_below
            ]
        if batch:
            found += [(tokens_of(row), rest) for row, *rest in zip(batch, *self.outputs(batch), strict=True)]
        return found


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -np.asarray(logits, dtype=np.float64)))


def tokens_of(example: Example) -> Tokens:
    return tuple(example["input_ids"])


def _unpadded_batches(examples: Iterable[Example]) -> list[list[Example]]:
    """Batch only examples of the same length, longest first, so that none affects another's result."""
    batches = []
    for tokens, group in groupby(sorted(examples, key=length, reverse=True), length):
        alike, size = list(group), max(1, _BATCH_TOKENS // tokens)
        batches += [alike[first : first + size] for first in range(0, len(alike), size)]
    return batches


# A joint model's detector and pointers share one graph. A file that has been replaced is opened again.
_open_graphs: WeakValueDictionary[tuple[Path, int, int], Graph] = WeakValueDictionary()


def open_graph(path: Path) -> Graph:
    key = (path.resolve(), path.stat().st_ino, path.stat().st_mtime_ns)
    graph = _open_graphs[key] = _open_graphs.get(key) or Graph(path)
    return graph
