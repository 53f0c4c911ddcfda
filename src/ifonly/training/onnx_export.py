"""Export a trained model as an ONNX graph, which predicts without torch and so starts quickly.

The graph holds no weights: it points into the safetensors files beside it.
"""

import io
import tempfile
import types
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from ifonly.errors import IfonlyError
from ifonly.files import staged_file
from ifonly.inference.adapters import assemble, point_at_weights
from ifonly.inference.alignment import pointer_input, windows
from ifonly.inference.backbones import WEIGHTS
from ifonly.inference.examples import Example
from ifonly.inference.graphs import Graph
from ifonly.inference.parts import GRAPH, TOKENIZER, UNBOUND_GRAPH, read_head_record
from ifonly.models.batching import Batch, collate
from ifonly.models.detector import Detector
from ifonly.models.heads import MIXED
from ifonly.models.joint import Joint
from ifonly.models.pointers import Pointers

_MODELS: dict[str, Any] = {model.kind: model for model in (Detector, Pointers, Joint)}
# These heads read features that only the torch model makes.
_UNEXPORTABLE_HEADS = ("ngrams", "mix_cnn")
_TRACED = ["If we had left earlier, we would have caught the train.", "It left at six."]
_CHECKED = ["Had she known, she'd have stayed. " * 4, "No.", "I wish the café had been open."]
_TOLERANCE = 1e-2


class ExportError(IfonlyError):
    """The model works, but it cannot be exported as a graph."""


def export(folder: Path) -> None:
    """Add a graph to the model in `folder`, after checking that it gives torch's logits on other sentences.

    A joint model gets one graph with the logits of both its heads.
    """
    record = read_head_record(folder)
    model = _MODELS.get(record["kind"], Pointers).load(folder)  # Pointers refuses any other kind by name
    head = getattr(model.detector if isinstance(model, Joint) else model, "head_name", "")
    if head in _UNEXPORTABLE_HEADS:
        raise ExportError(f"the {head} head has no graph")
    if is_adapter := model.encoder.has_adapter:
        if not {WEIGHTS, Path(TOKENIZER).name} <= record["backbone"]["sha256"].keys():
            raise ExportError(f"its backbone comes without {WEIGHTS} or a fast tokenizer")
    elif not (folder / TOKENIZER).is_file():
        raise ExportError("its tokenizer is not a fast one")
    network = _BothHeads(model) if isinstance(model, Joint) else model
    try:
        with torch.no_grad():
            examples, cpu = _inputs(model, _CHECKED), torch.device("cpu")
            expected = network(collate(examples, cpu))
            if is_adapter:
                model.encoder.transformer = model.encoder.transformer.merge_and_unload()
            graph = _trace(network, collate(_inputs(model, _TRACED), cpu))
        if not is_adapter:
            point_at_weights(graph, folder)
        with staged_file(folder / (UNBOUND_GRAPH if is_adapter else GRAPH)) as draft:
            draft.write_bytes(graph.SerializeToString())
            found = _run_assembled(folder, draft, examples) if is_adapter else Graph(draft).outputs(examples)
            for ours, theirs in zip(
                found, expected if isinstance(expected, tuple) else [expected], strict=True
            ):
                if not np.allclose(ours, theirs.numpy(), atol=_TOLERANCE):
                    raise ExportError("its graph gives other results than torch")
    except (IfonlyError, OSError):
        raise
    except Exception as error:  # torch and onnxruntime each raise many kinds for an operation they lack
        raise ExportError(f"its backbone cannot be exported: {str(error).splitlines()[0]}") from error


def _run_assembled(adapter: Path, unbound_graph: Path, examples: list[Example]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        assemble(adapter, unbound_graph, Path(scratch))
        return Graph(Path(scratch, GRAPH)).outputs(examples)


class _BothHeads(nn.Module):
    """Runs a joint model in one pass, and gives the detector's logits and then the pointers'."""

    def __init__(self, joint: Joint) -> None:
        super().__init__()
        self.encoder, self.head = joint.encoder, joint.head
        self.reads_every_layer = joint.detector.head_name in MIXED
        self.lowest_mixed_layer = joint.detector.lowest_mixed_layer

    def forward(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        detection, pointers = self.head.children()
        vectors = self.encoder(batch, self.reads_every_layer, self.lowest_mixed_layer)
        last_layer = vectors[-1] if self.reads_every_layer else vectors
        return detection(vectors, batch), pointers(last_layer).transpose(1, 2)


class _Positional(nn.Module):
    """Names the tensors that the exporter passes in order, as our models take them by name."""

    def __init__(self, model: nn.Module, fields: list[str]) -> None:
        super().__init__()
        self.model, self.fields = model, fields

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return self.model(dict(zip(self.fields, tensors, strict=True)))


def _inputs(model: Detector | Pointers | Joint, sentences: list[str]) -> list[Example]:
    if isinstance(model, Pointers):
        return [pointer_input(first) for first, *_ in windows(model.encoder, sentences, model.max_length)]
    return (model.detector if isinstance(model, Joint) else model).inputs(sentences)


def _trace(model: nn.Module, batch: Batch) -> onnx.ModelProto:
    for module in model.modules():
        if isinstance(module, nn.Linear):
            module.forward = types.MethodType(_flat_linear, module)  # type: ignore[method-assign]
    exported = io.BytesIO()
    axes = {name: dict(enumerate(["sentences", "tokens"][: field.ndim])) for name, field in batch.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # tracing warns of every `if`; the result is checked instead
        torch.onnx.export(
            _Positional(model, list(batch)).eval(),
            tuple(batch.values()),
            exported,  # type: ignore[arg-type]
            input_names=list(batch),
            dynamic_axes=axes,
            export_params=False,
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,  # deprecated, which is why pyproject.toml bounds torch above
        )
    return onnx.load_from_string(exported.getvalue())


def _flat_linear(layer: nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    """Flatten the tokens, so that the layer exports as Gemm, which reads its weights as they are stored."""
    flat = nn.functional.linear(inputs.reshape(-1, layer.in_features), layer.weight, layer.bias)
    return flat.reshape(*inputs.shape[:-1], layer.out_features)
