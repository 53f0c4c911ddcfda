"""Two plain ways to run a RoBERTa detector's weights, for speed.py to measure ifonly against."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from transformers.modeling_outputs import SequenceClassifierOutput

from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.examples import padded_arrays, sorted_batches
from ifonly.inference.graphs import core_count
from ifonly.inference.record import part_folder
from ifonly.models.detector import Detector
from ifonly.models.heads import POOLINGS

_FIELDS = ["input_ids", "attention_mask"]
_ONNX_BATCH_TOKENS = 512


class Classifier(transformers.RobertaForSequenceClassification):
    """This is the stock classifier, with the detector's own head in place of the stock one."""

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> SequenceClassifierOutput:
        tokens = self.roberta(input_ids, attention_mask).last_hidden_state
        batch = {"attention_mask": attention_mask, "cls_index": torch.zeros_like(input_ids[:, 0])}
        return SequenceClassifierOutput(logits=self.classifier(tokens, batch)[:, None])


class Baselines:
    """Each baseline takes sentences and returns their labels. Preparing them is not timed."""

    def __init__(self, model: Path, scratch: Path) -> None:
        transformers.logging.set_verbosity(logging.CRITICAL)
        transformers.logging.disable_progress_bar()
        torch.set_num_threads(core_count())
        folder = assemble_if_needed(part_folder(model, "detector"))
        ours = Detector.load(folder)
        if ours.head_name not in POOLINGS or ours.encoder.transformer.config.model_type != "roberta":
            raise SystemExit(f"The baselines need a RoBERTa detector with one of the heads {POOLINGS}.")
        self._tokenizer, self._threshold = ours.encoder.tokenizer, ours.threshold
        self._limit = {"truncation": True, "max_length": ours.max_length}
        stock = Classifier.from_pretrained(folder / "encoder", num_labels=1).eval()
        stock.classifier = ours.head
        self._pipeline = transformers.pipeline(
            "text-classification", stock, tokenizer=self._tokenizer, device="cpu"
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = core_count()
        self._session = onnxruntime.InferenceSession(self._in_int8(stock, scratch), options)

    def pipeline(self, sentences: list[str]) -> np.ndarray:
        found = self._pipeline(sentences, batch_size=32, **self._limit)
        return np.array([result["score"] >= self._threshold for result in found])

    def onnx_runtime(self, sentences: list[str]) -> np.ndarray:
        """Run ONNX Runtime, with its transformer optimiser and its dynamic int8, on sorted batches."""
        examples = [{"input_ids": ids} for ids in self._tokenizer(sentences, **self._limit)["input_ids"]]
        logits = np.zeros(len(examples))
        for rows in sorted_batches(examples, _ONNX_BATCH_TOKENS):
            logits[rows] = self._session.run(None, padded_arrays([examples[row] for row in rows]))[0][:, 0]
        return 1 / (1 + np.exp(-logits)) >= self._threshold

    def _in_int8(self, stock: Classifier, scratch: Path) -> Path:
        batch = self._tokenizer(
            ["We left.", "I wish we had left earlier."], padding=True, return_tensors="pt"
        )
        plain, fused, quantised = (scratch / f"{name}.onnx" for name in ("plain", "fused", "quantised"))
        axes = {field: {0: "sentences", 1: "tokens"} for field in _FIELDS}
        logging.disable(logging.WARNING)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            inputs = tuple(batch[field] for field in _FIELDS)
            torch.onnx.export(
                stock, inputs, plain, input_names=_FIELDS, dynamic_axes=axes, opset_version=17, dynamo=False
            )
        sizes = stock.config.num_attention_heads, stock.config.hidden_size
        optimize_model(str(plain), "bert", *sizes, opt_level=0).save_model_to_file(str(fused))
        quantize_dynamic(fused, quantised, per_channel=True, extra_options={"DefaultTensorType": 1})
        return quantised
