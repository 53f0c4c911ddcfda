"""Run the exported detector and span model on ONNX Runtime. They give torch's answers without needing it."""

import json
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from ifonly import places
from ifonly.errors import DamagedError, IfonlyError, remedy
from ifonly.inference.alignment import FORBIDDEN, Window, align, pointed_candidates
from ifonly.inference.candidates import Candidates
from ifonly.inference.lengths import Example, detect_in_windows, length, overlap, padded_arrays
from ifonly.inference.parts import ENCODER, GRAPH, INT8_GRAPH, TOKENIZER, settings_of
from ifonly.text.normalising import normalise

# A joint model's pass for the verdict also gives the pointers' logits. They are handed on by the model's
# folder and the tokens, so that marking the spans takes no second pass.
SpanLogits = dict[tuple[Path, tuple[int, ...]], np.ndarray]

_BATCH_TOKENS = 256  # larger batches no longer fit the processor's cache, and are slower


@cache
def core_count() -> int:
    """Count the cores within the CPU affinity and the cgroup's quota. OMP_NUM_THREADS overrules both."""
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(threads):
        return int(threads)
    from joblib import cpu_count  # slow to import, and one sentence does without it

    return cpu_count()


class Graph:
    """An ONNX graph. Each core runs batches of its own, so no core waits for another."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        # Packing copies the weights into the layout that multiplies fastest, which pays in int8. Those in
        # float32 are four times as large, and are better read from their file as they are needed.
        options.add_session_config_entry("session.disable_prepacking", str(int(path.name != INT8_GRAPH)))
        options.enable_mem_pattern = False  # it would keep a plan for each shape of batch
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._fields = [field.name for field in self._session.get_inputs()]

    def outputs(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """Run one batch. A joint model has two outputs: the detector's logits, and then the pointers'."""
        batch = padded_arrays(examples)
        return self._session.run(None, {field: batch[field] for field in self._fields})

    def run(self, examples: Sequence[Example]) -> list[list[np.ndarray]]:
        """Return all the outputs of each example, in the order given. Equal examples are run once."""
        batches = _unpadded_batches({_tokens(example): example for example in examples}.values())
        with ThreadPoolExecutor(core_count() if len(batches) > 1 else 1) as pool:
            by_batch = list(pool.map(self.outputs, batches))
        found: dict[tuple[int, ...], list[np.ndarray]] = {}
        for batch, outputs in zip(batches, by_batch, strict=True):
            found |= {_tokens(example): rows for example, *rows in zip(batch, *outputs, strict=True)}
        return [found[_tokens(example)] for example in examples]


def _tokens(example: Example) -> tuple[int, ...]:
    return tuple(example["input_ids"])


def _unpadded_batches(examples: Iterable[Example]) -> list[list[Example]]:
    """Batch only examples of the same length, longest first. Then none can change another's result."""
    batches = []
    for tokens, group in groupby(sorted(examples, key=length, reverse=True), length):
        alike, size = list(group), max(1, _BATCH_TOKENS // tokens)
        batches += [alike[first : first + size] for first in range(0, len(alike), size)]
    return batches


# The two halves of a joint model share one graph. A file that has been replaced is opened anew.
_open_graphs: WeakValueDictionary[tuple[Path, int, int], Graph] = WeakValueDictionary()


def _open_graph(path: Path) -> Graph:
    key = (path.resolve(), path.stat().st_ino, path.stat().st_mtime_ns)
    graph = _open_graphs[key] = _open_graphs.get(key) or Graph(path)
    return graph


class _Exported:
    def __init__(self, folder: Path, kind: str, int8: bool = False) -> None:
        self.folder, self._settings = folder.resolve(), settings_of(folder, kind)
        config_file = folder / ENCODER / "tokenizer_config.json"
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._tokenizer.no_padding()
            self._tokenizer.no_truncation()
            config = json.loads(config_file.read_bytes()) if config_file.is_file() else {}
            self._cls_id = self._tokenizer.token_to_id(str(config.get("cls_token")))
            self._graph = self._open_in_int8() if int8 else _open_graph(folder / GRAPH)
        except Exception as error:  # neither library has a base class for its errors
            if advice := remedy(str(error)):
                raise IfonlyError(f"Cannot prepare the model in {folder}. {advice}") from None
            is_cached = folder.is_relative_to(places.cache_dir())
            advice = "Delete that folder, and it is made again." if is_cached else "Copy or train it again."
            raise DamagedError(
                f"The model in {folder} is incomplete or damaged. {advice} The cause: {error}"
            ) from None
        trained_length: int = self._settings["max_length"]
        self._max_length = min(trained_length, config.get("model_max_length") or trained_length)

    def _open_in_int8(self) -> Graph:
        """Open the graph in int8, and make it first if it is missing or damaged."""
        with suppress(Exception):
            return _open_graph(self.folder / INT8_GRAPH)
        from ifonly.inference.quantising import CALIBRATION, quantise  # slow to import, and needed once

        quantise(self.folder / GRAPH, self.folder / INT8_GRAPH, self._examples(CALIBRATION))
        return _open_graph(self.folder / INT8_GRAPH)

    def _examples(self, sentences: Iterable[str]) -> list[Example]:
        encodings = self._tokenizer.encode_batch([normalise(sentence).text for sentence in sentences])
        return [self._example(encoding) for encoding in encodings]

    def _example(self, encoding: Encoding) -> Example:
        cls_index = len(encoding) - 1 if encoding.ids[-1] == self._cls_id else 0
        return {"input_ids": encoding.ids, "token_type_ids": encoding.type_ids, "cls_index": cls_index}


class GraphDetector(_Exported):
    def __init__(self, folder: Path, int8: bool = False) -> None:
        super().__init__(folder, "detector", int8)
        self.threshold: float = self._settings["threshold"]

    def probabilities(self, sentences: Iterable[str], span_logits: SpanLogits | None = None) -> np.ndarray:
        """Read every token of each sentence. A joint model adds its pointers' logits to `span_logits`."""

        def detect(windows: list[str]) -> np.ndarray:
            examples = self._examples(windows)
            outputs = self._graph.run(examples)
            for example, (_, *pointers) in zip(examples, outputs, strict=True):
                if pointers and span_logits is not None:
                    span_logits[self.folder, _tokens(example)] = pointers[0]
            return np.exp(-np.logaddexp(0, -np.array([logit for logit, *_ in outputs], dtype=np.float64)))

        return detect_in_windows(sentences, self._tokenizer.encode, self._max_length, detect)


class GraphPointers(_Exported):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "pointers")
        self._tokenizer.enable_truncation(self._max_length, stride=overlap(self._max_length))
        self.no_consequent_threshold: float = self._settings["no_consequent_threshold"]
        self.clean_up: str = self._settings.get("clean_up", "none")  # format version 1 had no clean-up

    def candidates(self, sentences: Iterable[str], span_logits: SpanLogits | None = None) -> list[Candidates]:
        """Find each sentence's candidates. Windows that are in `span_logits` are not run again."""
        by_sentence = [self._windows(sentence) for sentence in sentences]
        return pointed_candidates(by_sentence, partial(self._logits, span_logits or {}))

    def _logits(self, known: SpanLogits, inputs: list[Example]) -> list[np.ndarray]:
        unread = [example for example in inputs if (self.folder, _tokens(example)) not in known]
        for example, outputs in zip(unread, self._graph.run(unread), strict=True):
            known[self.folder, _tokens(example)] = outputs[-1]
        # A joint graph does not know where a pointer may rest, so the other tokens are ruled out here.
        return [np.where(row["allowed"], known[self.folder, _tokens(row)], FORBIDDEN) for row in inputs]

    def _windows(self, sentence: str) -> list[Window]:
        normalised = normalise(sentence)
        first = self._tokenizer.encode(normalised.text)
        return [
            align(self._example(part), normalised, part.offsets, np.logical_not(part.special_tokens_mask))
            for part in (first, *first.overflowing)
        ]
