"""Run an ONNX graph on every core that this process may use."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from ifonly.inference.lengths import Example, length, padded_arrays

_BATCH_TOKENS = 256  # larger batches no longer fit the processor's cache, and are slower


@cache
def core_count() -> int:
    """Count the cores within the CPU affinity and the cgroup's quota. OMP_NUM_THREADS overrules both."""
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(threads):
        return int(threads)
    from joblib import cpu_count  # slow to import, and one sentence does without it

    return cpu_count()


class Graph:
    """Each core runs batches of its own, so no core waits for another.

    `packed` copies the weights into the layout that multiplies fastest. That pays for int8 weights. Those in
    float32 are four times as large, and are better read from their file as they are needed.
    """

    def __init__(self, path: Path, packed: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        options.add_session_config_entry("session.disable_prepacking", "0" if packed else "1")
        options.enable_mem_pattern = False  # it would keep a plan for each shape of batch
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._fields = [field.name for field in self._session.get_inputs()]
        self._latest: dict[tuple[int, ...], list[np.ndarray]] = {}

    def outputs(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """Run one batch. A joint model has two outputs: the detector's logits, and then the pointers'."""
        batch = padded_arrays(examples)
        return self._session.run(None, {field: batch[field] for field in self._fields})

    def run(self, examples: Sequence[Example]) -> np.ndarray:
        return self.outputs(examples)[0]

    def logits(self, examples: Sequence[Example], output: int = 0) -> list[np.ndarray]:
        """Return each example's logits, in the order given.

        Asking for the first output keeps the others, so a joint model marks spans without a second pass.
        """
        keys = [tuple(example["input_ids"]) for example in examples]
        found = dict(self._latest) if output else {}
        unread = {key: example for key, example in zip(keys, examples, strict=True) if key not in found}
        batches = _unpadded_batches(list(unread.values()))
        for batch, outputs in zip(batches, self._run_all(batches), strict=True):
            for example, *rows in zip(batch, *outputs, strict=True):
                found[tuple(example["input_ids"])] = rows
        if not output:
            self._latest = found
        return [found[key][output] for key in keys]

    def _run_all(self, batches: list[list[Example]]) -> list[list[np.ndarray]]:
        if len(batches) < 2:
            return [self.outputs(batch) for batch in batches]
        with ThreadPoolExecutor(core_count()) as pool:
            return list(pool.map(self.outputs, batches))


def _unpadded_batches(examples: list[Example]) -> list[list[Example]]:
    """Batch only examples of the same length, longest first. Then none can change another's result."""
    by_length = defaultdict(list)
    for example in examples:
        by_length[length(example)].append(example)
    return [
        alike[first : first + size]
        for tokens, alike in sorted(by_length.items(), reverse=True)
        for size in [max(1, _BATCH_TOKENS // tokens)]
        for first in range(0, len(alike), size)
    ]
