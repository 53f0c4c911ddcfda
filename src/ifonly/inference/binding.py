"""Point an exported graph at the safetensors files beside it, so that no weight is stored twice."""

import json
import struct
from pathlib import Path
from typing import Any

import onnx

from ifonly.inference.parts import ENCODER, HEAD_WEIGHTS

ENCODER_PREFIX = "model.encoder.transformer."
ENCODER_WEIGHTS = f"{ENCODER}/model.safetensors"
_WEIGHT_FILES = {ENCODER_PREFIX: ENCODER_WEIGHTS, "model.head.": HEAD_WEIGHTS}


def point_at_weights(graph: onnx.ModelProto, folder: Path) -> None:
    """Turn the weights, which the exported graph lists as inputs, into places in the files of `folder`."""
    stored: dict[str, tuple[str, int, Any]] = {}
    for prefix, file_name in _WEIGHT_FILES.items():
        with (folder / file_name).open("rb") as file:
            [header_size] = struct.unpack("<Q", file.read(8))
            header = json.loads(file.read(header_size))
        stored |= {prefix + name: (file_name, 8 + header_size, entry) for name, entry in header.items()}
    for weights in [value for value in graph.graph.input if value.name in stored]:
        file_name, start, entry = stored[weights.name]
        first, stop = entry["data_offsets"]
        tensor = graph.graph.initializer.add(name=weights.name, dims=entry["shape"])
        tensor.data_type, tensor.data_location = weights.type.tensor_type.elem_type, onnx.TensorProto.EXTERNAL
        for key, value in {"location": file_name, "offset": start + first, "length": stop - first}.items():
            tensor.external_data.add(key=key, value=str(value))
        graph.graph.input.remove(weights)
