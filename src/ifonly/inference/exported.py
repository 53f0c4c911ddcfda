"""The detector and the span model as exported ONNX graphs. They give torch's results without needing it."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from tokenizers import Encoding, Tokenizer

from ifonly import places
from ifonly.errors import DamagedError, IfonlyError, remedy
from ifonly.inference.alignment import (
    FORBIDDEN,
    Window,
    align,
    merged_candidates,
    pointer_input,
    predict_candidates,
)
from ifonly.inference.candidates import Candidates, finding_offsets
from ifonly.inference.detections import Detection, SpanLogits, detect_in_windows, probabilities_of
from ifonly.inference.examples import Example, make_example, overlap
from ifonly.inference.graphs import INT8_VERSION, Graph, Tokens, open_graph, sigmoid, tokens_of
from ifonly.inference.parts import ENCODER, GRAPH, INT8_GRAPH, TOKENIZER, read_head_record, settings_of
from ifonly.text.normalising import normalise

_INT8_ERROR = 0.3  # int8 seldom changes the difference between two of a pointer's logits by more than this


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
            self._graph = self._open_in_int8() if int8 else open_graph(folder / GRAPH)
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
            graph = open_graph(self.folder / INT8_GRAPH)
            if graph.version == INT8_VERSION or not os.access(self.folder, os.W_OK):
                return graph
        from ifonly.inference.quantising import CALIBRATION, quantise  # slow to import, and needed once

        quantise(self.folder / GRAPH, self.folder / INT8_GRAPH, self._examples(CALIBRATION))
        return open_graph(self.folder / INT8_GRAPH)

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

    def detect(self, sentences: Iterable[str]) -> list[Detection]:
        """Return each sentence's probability and, from a joint model, its span logits."""
        return detect_in_windows(sentences, self._tokenizer.encode, self._max_length, self._detect_windows)

    def probabilities(self, sentences: Iterable[str]) -> np.ndarray:
        return probabilities_of(self.detect(sentences))

    def _detect_windows(self, windows: list[str]) -> list[Detection]:
        examples, detections = self._examples(windows), []
        outputs = self._graph.run(examples, self._exit_below)
        for example, (logit, *pointers) in zip(examples, outputs, strict=True):
            span_logits = tuple(SpanLogits(self._graph.path, tokens_of(example), one) for one in pointers)
            detections.append(Detection(float(sigmoid(logit)), span_logits))
        return detections


class GraphPointers(_Exported):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "pointers")
        self._tokenizer.enable_truncation(self._max_length, stride=overlap(self._max_length))
        self.no_consequent_threshold: float = self._settings["no_consequent_threshold"]
        self.clean_up: str = self._settings.get("clean_up", "none")  # format version 1 had no clean-up

    def candidates(self, sentences: Iterable[str], detections: Iterable[Detection] = ()) -> list[Candidates]:
        """Find each sentence's candidates. Span logits of this model in `detections` are not recomputed."""
        computed = [span_logits for detection in detections for span_logits in detection.span_logits]
        in_int8, in_float32 = (
            {tokens: logits for graph, tokens, logits in computed if graph == path}
            for path in (self.folder / INT8_GRAPH, self._graph.path)
        )
        windowed = [(sentence, self._windows(sentence)) for sentence in sentences]
        reused = [self._candidates_from_int8(sentence, windows, in_int8) for sentence, windows in windowed]
        others = [windows for (_, windows), found in zip(windowed, reused, strict=True) if found is None]
        exact = iter(predict_candidates(others, partial(self._logits, in_float32)))
        return [found or next(exact) for found in reused]

    def _candidates_from_int8(
        self, sentence: str, windows: list[Window], known: dict[Tokens, np.ndarray]
    ) -> Candidates | None:
        """Use the int8 logits, unless a typical error in each pointer's best logit would change the spans."""
        example = pointer_input(windows[0])
        if len(windows) > 1 or tokens_of(example) not in known:
            return None
        logits = np.where(example["allowed"], known[tokens_of(example)], FORBIDDEN)
        is_best = logits == logits.max(axis=1, keepdims=True)
        errors = (0, _INT8_ERROR, -_INT8_ERROR)
        versions = [merged_candidates(windows, [logits + error * is_best]) for error in errors]
        spans = {
            finding_offsets(sentence, one, self.no_consequent_threshold, self.clean_up) for one in versions
        }
        return versions[0] if len(spans) == 1 else None

    def _logits(self, known: dict[Tokens, np.ndarray], inputs: list[Example]) -> list[np.ndarray]:
        missing = [example for example in inputs if tokens_of(example) not in known]
        for example, outputs in zip(missing, self._graph.run(missing), strict=True):
            known[tokens_of(example)] = outputs[-1]
        # A joint graph does not know which tokens a pointer may choose, so the others are masked here.
        return [np.where(row["allowed"], known[tokens_of(row)], FORBIDDEN) for row in inputs]

    def _windows(self, sentence: str) -> list[Window]:
        normalised = normalise(sentence)
        first = self._tokenizer.encode(normalised.text)
        return [
            align(self._example(part), normalised, part.offsets, np.logical_not(part.special_tokens_mask))
            for part in (first, *first.overflowing)
        ]
