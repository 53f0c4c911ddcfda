"""Run the exported detector and span model on ONNX Runtime. They give torch's answers without needing it."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from ifonly import places
from ifonly.errors import DamagedError
from ifonly.spans.alignment import Window, aligned, overlap
from ifonly.spans.candidates import Candidates
from ifonly.spans.pointing import FORBIDDEN, pointed_candidates
from ifonly.text.normalising import normalise
from ifonly.training.lengths import Example, padded_arrays, sorted_batches
from ifonly.training.parts import ENCODER, settings_of

GRAPH, TOKENIZER = "graph.onnx", "encoder/tokenizer.json"
_BATCH_TOKENS = 1024


class Graph:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        # Packing would copy every weight before the first answer. Unpacked, they are read as needed.
        options.add_session_config_entry("session.disable_prepacking", "1")
        # Several graphs take turns, and the idle ones' threads must leave the cores alone.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.enable_mem_pattern = False  # it would keep a plan per shape, and our shapes never repeat
        if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
            options.intra_op_num_threads = int(threads)
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._fields = [field.name for field in self._session.get_inputs()]

    def outputs(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """Run one batch. A joint model has two outputs: the detector's logits, and then the pointers'."""
        batch = padded_arrays(examples)
        return self._session.run(None, {field: batch[field] for field in self._fields})

    def run(self, examples: Sequence[Example]) -> np.ndarray:
        return self.outputs(examples)[0]

    def logits(self, examples: Sequence[Example], output: int = 0) -> list[np.ndarray]:
        """Return each example's logits, in the order given. Logits per token may end in padding."""
        found: dict[int, np.ndarray] = {}
        for indices in sorted_batches(examples, _BATCH_TOKENS):
            found.update(
                zip(indices, self.outputs([examples[index] for index in indices])[output], strict=True)
            )
        return [found[index] for index in range(len(examples))]


# The two halves of a joint model share one graph. A file that has been replaced is opened anew.
_open_graphs: WeakValueDictionary[tuple[Path, int, int], Graph] = WeakValueDictionary()


def _shared_graph(path: Path) -> Graph:
    key = (path.resolve(), path.stat().st_ino, path.stat().st_mtime_ns)
    graph = _open_graphs[key] = _open_graphs.get(key) or Graph(path)
    return graph


class _Exported:
    def __init__(self, folder: Path, kind: str, in_windows: bool) -> None:
        self._settings = settings_of(folder, kind)
        config_file = folder / ENCODER / "tokenizer_config.json"
        try:
            self._graph = _shared_graph(folder / GRAPH)
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            config = json.loads(config_file.read_bytes()) if config_file.is_file() else {}
        except Exception as error:  # neither library has a base class for its errors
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
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(length, stride=overlap(length) if in_windows else 0)
        self._cls_token = config.get("cls_token")

    def _example(self, encoding: Encoding) -> Example:
        cls_index = len(encoding) - 1 if encoding.tokens[-1] == self._cls_token else 0
        return {"input_ids": encoding.ids, "token_type_ids": encoding.type_ids, "cls_index": cls_index}


class GraphDetector(_Exported):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "detector", in_windows=False)
        self.threshold: float = self._settings["threshold"]

    def probabilities(self, sentences: Iterable[str]) -> np.ndarray:
        encodings = self._tokenizer.encode_batch([normalise(sentence).text for sentence in sentences])
        logits = self._graph.logits([self._example(encoding) for encoding in encodings])
        return np.exp(-np.logaddexp(0, -np.array(logits, dtype=np.float64)))


class GraphPointers(_Exported):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "pointers", in_windows=True)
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
