"""Run the exported detector and span model on ONNX Runtime. They give torch's answers without needing it."""

import json
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike
from tokenizers import Encoding, Tokenizer

from ifonly import places
from ifonly.errors import DamagedError, IfonlyError, remedy
from ifonly.inference.alignment import (
    FORBIDDEN,
    Window,
    align,
    merged_candidates,
    pointed_candidates,
    pointer_input,
)
from ifonly.inference.candidates import Candidates, finding_offsets
from ifonly.inference.lengths import Example, detect_in_windows, length, make_example, overlap, padded_arrays
from ifonly.inference.parts import ENCODER, GRAPH, INT8_GRAPH, TOKENIZER, read_head_record, settings_of
from ifonly.text.normalising import normalise

Tokens = tuple[int, ...]
# A joint model's pass for the verdict also gives the pointers' logits. They are handed on by the graph's
# path and the tokens, so that marking the spans takes no second pass.
SpanLogits = dict[tuple[Path, Tokens], np.ndarray]

_BATCH_TOKENS = 256  # larger batches no longer fit the processor's cache, and are slower
# With an early exit, the layers before it are a graph of their own, which hands its vectors to the int8 one.
EXIT_GRAPH, VECTORS = "exit.onnx", "vectors"
INT8_VERSION = 2  # earlier graphs were twice as far from float32
_NUDGE = 0.3  # int8 seldom moves the gap between two of a pointer's logits by more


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

        One whose probability at the graph's early exit is below `exit_below` has only the exit's logit.
        """
        batches = _unpadded_batches({_tokens(example): example for example in examples}.values())
        with ThreadPoolExecutor(core_count() if len(batches) > 1 else 1) as pool:
            found = dict(chain.from_iterable(pool.map(partial(self._run_batch, exit_below), batches)))
        return [found[_tokens(example)] for example in examples]

    def _run_batch(self, exit_below: float, batch: list[Example]) -> list[tuple[Tokens, list[np.ndarray]]]:
        found = []
        if self._first_layers:
            early = list(zip(batch, *self._first_layers.outputs(batch), strict=True))
            found = [(_tokens(example), [logit]) for example, _, logit in early]
            batch = [
                row | {VECTORS: vectors} for row, vectors, logit in early if _sigmoid(logit) >= exit_below
            ]
        if batch:
            found += [(_tokens(row), rest) for row, *rest in zip(batch, *self.outputs(batch), strict=True)]
        return found


def _sigmoid(logits: ArrayLike) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -np.asarray(logits, dtype=np.float64)))


def _tokens(example: Example) -> Tokens:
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
        self._is_causal: bool = read_head_record(folder).get("is_causal", False)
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
        """Open the graph in int8, and make it first if it is missing, damaged or outdated."""
        with suppress(Exception):
            graph = _open_graph(self.folder / INT8_GRAPH)
            if graph.version == INT8_VERSION or not os.access(self.folder, os.W_OK):
                return graph
        from ifonly.inference.quantising import CALIBRATION, quantise  # slow to import, and needed once

        quantise(self.folder / GRAPH, self.folder / INT8_GRAPH, self._examples(CALIBRATION))
        return _open_graph(self.folder / INT8_GRAPH)

    def _examples(self, sentences: Iterable[str]) -> list[Example]:
        encodings = self._tokenizer.encode_batch([normalise(sentence).text for sentence in sentences])
        return [self._example(encoding) for encoding in encodings]

    def _example(self, encoding: Encoding) -> Example:
        return make_example(encoding.ids, encoding.type_ids, self._cls_id, self._is_causal)


class GraphDetector(_Exported):
    def __init__(self, folder: Path, int8: bool = False, exit_below: float = 0) -> None:
        super().__init__(folder, "detector", int8)
        self._exit_below = exit_below
        self.threshold: float = self._settings["threshold"]

    def probabilities(self, sentences: Iterable[str], span_logits: SpanLogits | None = None) -> np.ndarray:
        """Read every token of each sentence. A joint model adds its pointers' logits to `span_logits`."""

        def detect(windows: list[str]) -> np.ndarray:
            examples = self._examples(windows)
            outputs = self._graph.run(examples, self._exit_below)
            for example, (_, *pointers) in zip(examples, outputs, strict=True):
                if pointers and span_logits is not None:
                    span_logits[self._graph.path, _tokens(example)] = pointers[0]
            return _sigmoid([logit for logit, *_ in outputs])

        return detect_in_windows(sentences, self._tokenizer.encode, self._max_length, detect)


class GraphPointers(_Exported):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "pointers")
        self._tokenizer.enable_truncation(self._max_length, stride=overlap(self._max_length))
        self.no_consequent_threshold: float = self._settings["no_consequent_threshold"]
        self.clean_up: str = self._settings.get("clean_up", "none")  # format version 1 had no clean-up

    def candidates(self, sentences: Iterable[str], span_logits: SpanLogits | None = None) -> list[Candidates]:
        """Find each sentence's candidates. Windows that are in `span_logits` are not run again."""
        known, read = span_logits or {}, [(sentence, self._windows(sentence)) for sentence in sentences]
        clear = [self._candidates_in_int8(sentence, windows, known) for sentence, windows in read]
        others = [windows for (_, windows), found in zip(read, clear, strict=True) if found is None]
        exact = iter(pointed_candidates(others, partial(self._logits, known)))
        return [found or next(exact) for found in clear]

    def _candidates_in_int8(
        self, sentence: str, windows: list[Window], known: SpanLogits
    ) -> Candidates | None:
        """Use what int8 has read, unless nudging each pointer's best token up or down changes the spans."""
        example = pointer_input(windows[0])
        logits = known.get((self.folder / INT8_GRAPH, _tokens(example)))
        if logits is None or len(windows) > 1 or (self._graph.path, _tokens(example)) in known:
            return None
        logits = np.where(example["allowed"], logits, FORBIDDEN)
        is_best = logits == logits.max(axis=1, keepdims=True)
        versions = [merged_candidates(windows, [logits + nudge * is_best]) for nudge in (0, _NUDGE, -_NUDGE)]
        spans = {
            finding_offsets(sentence, one, self.no_consequent_threshold, self.clean_up) for one in versions
        }
        return versions[0] if len(spans) == 1 else None

    def _logits(self, known: SpanLogits, inputs: list[Example]) -> list[np.ndarray]:
        path = self._graph.path
        unread = [example for example in inputs if (path, _tokens(example)) not in known]
        for example, outputs in zip(unread, self._graph.run(unread), strict=True):
            known[path, _tokens(example)] = outputs[-1]
        # A joint graph does not know where a pointer may rest, so the other tokens are ruled out here.
        return [np.where(row["allowed"], known[path, _tokens(row)], FORBIDDEN) for row in inputs]

    def _windows(self, sentence: str) -> list[Window]:
        normalised = normalise(sentence)
        first = self._tokenizer.encode(normalised.text)
        return [
            align(self._example(part), normalised, part.offsets, np.logical_not(part.special_tokens_mask))
            for part in (first, *first.overflowing)
        ]
