"""Export a trained model as an ONNX graph, which predicts without torch and so starts in a moment.

The graph holds no weights: it points into the safetensors files beside it.
"""

import io
import json
import struct
import types
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from ifonly.detect.transformer import Detector
from ifonly.errors import IfonlyError
from ifonly.files import staged_file
from ifonly.model.graphs import GRAPH, TOKENIZER, Graph
from ifonly.spans.alignment import windows
from ifonly.spans.pointers import Pointers
from ifonly.spans.pointing import pointer_input
from ifonly.training.batching import Batch, Example, collate

# These heads read features that only the torch model makes.
_UNEXPORTABLE_HEADS = ("ngrams", "mix_cnn")
_WEIGHT_FILES = {"model.encoder.transformer.": "encoder/model.safetensors", "model.head.": "head.safetensors"}
_TRACED = ["If we had left earlier, we would have caught the train.", "It left at six."]
_CHECKED = ["Had she known, she'd have stayed. " * 4, "No.", "I wish the café had been open."]
_TOLERANCE = 1e-2


class ExportError(IfonlyError):
    """The model is sound, but cannot be a graph."""


def export(folder: Path, kind: type[Detector] | type[Pointers]) -> None:
    """Add a graph to the model in `folder`, if it gives torch's logits on sentences of other lengths."""
    model = kind.load(folder)
    if getattr(model, "head_name", "") in _UNEXPORTABLE_HEADS:
        raise ExportError(f"the {model.head_name} head has no graph")
    if not (folder / TOKENIZER).is_file():
        raise ExportError("its tokenizer is not a fast one")
    try:
        with torch.no_grad():
            graph = _traced(model, collate(_inputs(model, _TRACED), torch.device("cpu")))
            examples = _inputs(model, _CHECKED)
            expected = model(collate(examples, torch.device("cpu"))).numpy()
        _point_at_weights(graph, folder)
        with staged_file(folder / GRAPH) as draft:
            draft.write_bytes(graph.SerializeToString())
            if not np.allclose(Graph(draft).run(examples), expected, atol=_TOLERANCE):
                raise ExportError("its graph gives other results than torch")
    except (IfonlyError, OSError):
        raise
    except Exception as error:  # torch and onnxruntime each have many kinds, for an operation they lack
        raise ExportError(f"its backbone cannot be exported: {str(error).splitlines()[0]}") from error


class _Positional(nn.Module):
    """The exporter passes tensors in order, where our models take them by name."""

    def __init__(self, model: nn.Module, fields: list[str]) -> None:
        super().__init__()
        self.model, self.fields = model, fields

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return self.model(dict(zip(self.fields, tensors, strict=True)))


def _inputs(model: Detector | Pointers, sentences: list[str]) -> list[Example]:
    if isinstance(model, Detector):
        return model.inputs(sentences)
    return [pointer_input(its[0]) for its in windows(model.encoder, sentences, model.max_length)]


def _traced(model: nn.Module, batch: Batch) -> onnx.ModelProto:
    for module in model.modules():
        if isinstance(module, nn.Linear):
            module.forward = types.MethodType(_flat_linear, module)  # type: ignore[method-assign]
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # tracing warns of every `if`; the result is checked instead
        torch.onnx.export(
            _Positional(model, list(batch)).eval(),
            tuple(batch.values()),
            exported,  # type: ignore[arg-type]
            input_names=list(batch),
            dynamic_axes={
                name: dict(enumerate(["sentences", "tokens"][: its.ndim])) for name, its in batch.items()
            },
            export_params=False,
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(exported.getvalue())


def _flat_linear(layer: nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    """On a matrix it exports as Gemm, which reads the weights as stored; else they would be transposed."""
    flat = nn.functional.linear(inputs.reshape(-1, layer.in_features), layer.weight, layer.bias)
    return flat.reshape(*inputs.shape[:-1], layer.out_features)


def _point_at_weights(exported: onnx.ModelProto, folder: Path) -> None:
    """Exported without its parameters, the graph lists them as inputs."""
    stored: dict[str, tuple[str, int, Any]] = {}
    for prefix, file_name in _WEIGHT_FILES.items():
        with (folder / file_name).open("rb") as file:
            [header_size] = struct.unpack("<Q", file.read(8))
            header = json.loads(file.read(header_size))
        stored |= {prefix + name: (file_name, 8 + header_size, entry) for name, entry in header.items()}
    for weights in [its for its in exported.graph.input if its.name in stored]:
        file_name, start, entry = stored[weights.name]
        first, stop = entry["data_offsets"]
        tensor = exported.graph.initializer.add(name=weights.name, dims=entry["shape"])
        tensor.data_type, tensor.data_location = weights.type.tensor_type.elem_type, onnx.TensorProto.EXTERNAL
        for key, value in {"location": file_name, "offset": start + first, "length": stop - first}.items():
            tensor.external_data.add(key=key, value=str(value))
        exported.graph.input.remove(weights)
