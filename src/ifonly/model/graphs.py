"""The exported detector and span model on ONNX Runtime. They answer as the torch ones do, without torch."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from ifonly.errors import DamagedError
from ifonly.files import read_record
from ifonly.spans.alignment import Window, overlap, token_characters
from ifonly.spans.candidates import Candidates
from ifonly.spans.pointing import four_pointer_candidates, pointer_input
from ifonly.training.lengths import Example, padded_arrays, sorted_batches

GRAPH, TOKENIZER = "graph.onnx", "encoder/tokenizer.json"
_HEAD_FORMAT_VERSION = 1
_BATCH_TOKENS = 1024


class Graph:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        # Packing would copy every weight before the first answer. Unpacked, they are read as needed.
        options.add_session_config_entry("session.disable_prepacking", "1")
        # Several graphs take turns, and the idle ones' threads must leave the cores alone.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.enable_mem_pattern = False  # it keeps a plan for each shape, and our shapes never repeat
        if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
            options.intra_op_num_threads = int(threads)
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._fields = [field.name for field in self._session.get_inputs()]

    def run(self, examples: Sequence[Example]) -> np.ndarray:
        batch = padded_arrays(examples)
        return self._session.run(None, {field: batch[field] for field in self._fields})[0]

    def logits(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """In the order given. Logits per token may end in padding."""
        found: dict[int, np.ndarray] = {}
        for indices in sorted_batches(examples, _BATCH_TOKENS):
            found.update(zip(indices, self.run([examples[index] for index in indices]), strict=True))
        return [found[index] for index in range(len(examples))]


class _Exported:
    def __init__(self, folder: Path, in_windows: bool) -> None:
        self._settings: dict[str, Any] = read_record(folder / "head.json", _HEAD_FORMAT_VERSION)["settings"]
        try:
            self._graph = Graph(folder / GRAPH)
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            config = json.loads((folder / "encoder" / "tokenizer_config.json").read_bytes())
        except Exception as error:  # neither library has a base class for its errors
            raise DamagedError(
                f"The model in {folder} is incomplete or damaged. Copy or train it again. The cause: {error}"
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
        super().__init__(folder, in_windows=False)
        self.threshold: float = self._settings["threshold"]

    def probabilities(self, sentences: Iterable[str]) -> np.ndarray:
        examples = [self._example(encoding) for encoding in self._tokenizer.encode_batch(list(sentences))]
        return np.exp(-np.logaddexp(0, -np.array(self._graph.logits(examples), dtype=np.float64)))


class GraphPointers(_Exported):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, in_windows=True)
        self.no_consequent_threshold: float = self._settings["no_consequent_threshold"]

    def candidates(self, sentences: Iterable[str]) -> list[Candidates]:
        all_windows = [self._windows(sentence) for sentence in sentences]
        logits = iter(self._graph.logits([pointer_input(window) for its in all_windows for window in its]))
        return [four_pointer_candidates(its, [next(logits) for _ in its]) for its in all_windows]

    def _windows(self, sentence: str) -> list[Window]:
        first = self._tokenizer.encode(sentence)
        return [
            Window(
                self._example(part),
                token_characters(sentence, part.offsets, [not flag for flag in part.special_tokens_mask]),
            )
            for part in (first, *first.overflowing)
        ]
