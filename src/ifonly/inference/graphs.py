"""Run the exported detector and span model on ONNX Runtime. They give torch's answers without needing it."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from ifonly import places
from ifonly.errors import DamagedError, IfonlyError, remedy
from ifonly.inference.alignment import FORBIDDEN, Window, aligned, overlap, pointed_candidates
from ifonly.inference.candidates import Candidates
from ifonly.inference.lengths import Example, length, padded_arrays
from ifonly.inference.parts import ENCODER, GRAPH, INT8_GRAPH, TOKENIZER, settings_of
from ifonly.text.normalising import normalise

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


# These show the quantiser which channels are large. Those are the same in nearly any text.
_CALIBRATION = (
    "If the council had mended the dam in 2019, the valley would not have flooded.",
    "Shares fell 3% on Tuesday, after the company (based in Ohio) warned of weaker sales.",
    '"I wish you\'d told me," she said, and closed the door behind her.',
    "We shall not rest until every child in this Nation can read; that is our duty.",
    "great kettle but the lid should've been wider lol",
    "Patients who stop the treatment may relapse, so ask your doctor first.",
    "Would it have mattered?",
    "The committee met twice, heard nine witnesses, and published nothing.",
)


# The two halves of a joint model share one graph. A file that has been replaced is opened anew.
_open_graphs: WeakValueDictionary[tuple[Path, int, int], Graph] = WeakValueDictionary()


def _shared_graph(path: Path) -> Graph:
    key = (path.resolve(), path.stat().st_ino, path.stat().st_mtime_ns)
    graph = _open_graphs[key] = _open_graphs.get(key) or Graph(path, packed=path.name == INT8_GRAPH)
    return graph


class _Exported:
    def __init__(self, folder: Path, kind: str, in_windows: bool, int8: bool) -> None:
        self._settings = settings_of(folder, kind)
        config_file = folder / ENCODER / "tokenizer_config.json"
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            config = json.loads(config_file.read_bytes()) if config_file.is_file() else {}
            self._cls_id = self._tokenizer.token_to_id(str(config.get("cls_token")))
            self._tokenizer.no_padding()
            self._graph = _shared_graph(self._int8_graph(folder) if int8 else folder / GRAPH)
        except Exception as error:  # neither library has a base class for its errors
            if advice := remedy(str(error)):
                raise IfonlyError(f"Cannot prepare the model in {folder}. {advice}") from None
            is_assembled = folder.is_relative_to(places.cache_dir())
            advice = (
                "Delete that folder, and it is made again." if is_assembled else "Copy or train it again."
            )
            raise DamagedError(
                f"The model in {folder} is incomplete or damaged. {advice} The cause: {error}"
            ) from None
        length = min(
            self._settings["max_length"], config.get("model_max_length") or self._settings["max_length"]
        )
        self._tokenizer.enable_truncation(length, stride=overlap(length) if in_windows else 0)

    def _int8_graph(self, folder: Path) -> Path:
        """Return the path of the graph in int8, and make that graph if this is its first use."""
        if not (folder / INT8_GRAPH).is_file():
            from ifonly.inference.quantising import quantise  # slow to import, and needed once

            examples = [self._example(encoding) for encoding in self._tokenizer.encode_batch(_CALIBRATION)]
            # The graph of a span model also asks which tokens may be pointed at.
            examples = [example | {"allowed": [1] * len(example["input_ids"])} for example in examples]
            quantise(folder / GRAPH, folder / INT8_GRAPH, examples)
        return folder / INT8_GRAPH

    def _example(self, encoding: Encoding) -> Example:
        cls_index = len(encoding) - 1 if encoding.ids[-1] == self._cls_id else 0
        return {"input_ids": encoding.ids, "token_type_ids": encoding.type_ids, "cls_index": cls_index}


class GraphDetector(_Exported):
    def __init__(self, folder: Path, int8: bool = False) -> None:
        super().__init__(folder, "detector", in_windows=False, int8=int8)
        self.threshold: float = self._settings["threshold"]

    def probabilities(self, sentences: Iterable[str]) -> np.ndarray:
        encodings = self._tokenizer.encode_batch([normalise(sentence).text for sentence in sentences])
        logits = self._graph.logits([self._example(encoding) for encoding in encodings])
        return np.exp(-np.logaddexp(0, -np.array(logits, dtype=np.float64)))


class GraphPointers(_Exported):
    def __init__(self, folder: Path, int8: bool = False) -> None:
        super().__init__(folder, "pointers", in_windows=True, int8=int8)
        self.no_consequent_threshold: float = self._settings["no_consequent_threshold"]
        self.clean_up: str = self._settings.get("clean_up", "none")  # format version 1 had no clean-up

    def candidates(self, sentences: Iterable[str]) -> list[Candidates]:
        return pointed_candidates([self._windows(sentence) for sentence in sentences], self._logits)

    def _logits(self, inputs: list[Example]) -> list[np.ndarray]:
        # A joint graph does not know where a pointer may rest, so the other tokens are ruled out here.
        return [
            np.where(example["allowed"], logits[:, : len(example["allowed"])], FORBIDDEN)
            for example, logits in zip(inputs, self._graph.logits(inputs, output=-1), strict=True)
        ]

    def _windows(self, sentence: str) -> list[Window]:
        normalised = normalise(sentence)
        first = self._tokenizer.encode(normalised.text)
        return [
            aligned(
                self._example(part), normalised, part.offsets, [not flag for flag in part.special_tokens_mask]
            )
            for part in (first, *first.overflowing)
        ]
