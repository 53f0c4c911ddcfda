"""Merge an adapter into its backbone, which gives an ordinary part. It takes numpy, and no torch."""

import json
import re
import shutil
from collections.abc import Collection
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from ifonly.errors import DamagedError, IfonlyError, remedy
from ifonly.files import write_record
from ifonly.inference import parts
from ifonly.inference.backbones import WEIGHTS, Backbone
from ifonly.inference.binding import ENCODER_PREFIX, ENCODER_WEIGHTS, point_at_weights
from ifonly.inference.graphs import GRAPH

_CORRECTION = re.compile(r"base_model\.model\.(.+)\.lora_A\.weight")


def assemble(part: Path, unbound_graph: Path, target: Path) -> None:
    """Fill the empty folder `target` with the whole encoder, the head and the graph of the adapter `part`."""
    record = parts.read_head_record(part)
    backbone = Backbone(**record.pop("backbone"))
    source = backbone.fetch()
    (target / parts.ENCODER).mkdir()
    for file in backbone.sha256.keys() - {WEIGHTS}:
        shutil.copyfile(source / file, target / parts.ENCODER / file)
    write_record(target / parts.HEAD_RECORD, parts.FORMAT_VERSION, record)
    try:
        graph = onnx.load(unbound_graph)
        names = {value.name.removeprefix(ENCODER_PREFIX) for value in graph.graph.input}
        weights = _backbone_weights(source / WEIGHTS, names)
        _add_corrections(weights, part / parts.ADAPTER)
        save_file(weights, target / ENCODER_WEIGHTS, {"format": "pt"})
        save_file(_in_float32(part / parts.HEAD_WEIGHTS), target / parts.HEAD_WEIGHTS)
    except (SafetensorError, DecodeError, FileNotFoundError, KeyError, ValueError) as error:
        if advice := remedy(str(error)):
            raise IfonlyError(f"Cannot assemble the model in {target.parent}. {advice}") from None
        raise DamagedError(
            f"The model in {part} is incomplete or damaged. Copy or train it again. The cause: {error}"
        ) from None
    point_at_weights(graph, target)
    (target / GRAPH).write_bytes(graph.SerializeToString())


def _backbone_weights(path: Path, names: Collection[str]) -> dict[str, np.ndarray]:
    """Read the encoder's weights listed in `names`. A hub file may give each a prefix, such as "roberta."."""
    weights = {}
    with safe_open(path, "numpy") as file:
        for key in file.keys():  # noqa: SIM118 (it is no dict)
            modern = key.replace("LayerNorm.gamma", "LayerNorm.weight").replace(
                "LayerNorm.beta", "LayerNorm.bias"
            )
            name = modern if modern in names else modern.partition(".")[2]
            if name in names:
                weights[name] = file.get_tensor(key).astype(np.float32, copy=False)
    return weights


def _add_corrections(weights: dict[str, np.ndarray], adapter: Path) -> None:
    """Add LoRA's correction to each layer: the product of its matrices B and A, times alpha over the rank."""
    config = json.loads((adapter / parts.ADAPTER_CONFIG).read_bytes())
    matrices = _in_float32(adapter / parts.ADAPTER_WEIGHTS)
    for key, matrix in matrices.items():
        if layer := _CORRECTION.fullmatch(key):
            correction = matrices[key.replace("lora_A", "lora_B")] @ matrix
            name = f"{layer[1]}.weight"
            weights[name] = weights[name] + config["lora_alpha"] / config["r"] * correction


def _in_float32(path: Path) -> dict[str, np.ndarray]:
    return {name: weights.astype(np.float32) for name, weights in load_file(path).items()}
