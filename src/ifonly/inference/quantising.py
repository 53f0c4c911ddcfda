"""Rewrite a graph so that the encoder's linear layers multiply in int8, which is several times as fast.

Five things keep the results close to those in float32:

- Each token gets a scale of its own, so no sentence affects another.
- A few channels of a transformer are far larger than the rest, and would set that scale alone. They are
  scaled down, and their weights scaled up, as in SmoothQuant (Xiao and others, 2023).
- Other channels are large only in some tokens. A Hadamard matrix spreads each over its neighbours, in the
  tokens and the weights alike, so their product stays the same. That is QuaRot (Ashkboos and others, 2024).
- Rounding the weights shifts a layer's mean output, so its bias is corrected by that shift.
- The weights use as much of their eight bits as is safe. A processor without VNNI adds the products of
  two neighbouring channels in 16 bits, so it is each such pair that must stay small, not each weight.
"""

import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.utils import Extractor
from safetensors.numpy import load_file

from ifonly.files import write_whole
from ifonly.inference.adapters import ENCODER_PREFIX
from ifonly.inference.examples import Example
from ifonly.inference.graphs import INT8_VERSION, VECTORS, Graph
from ifonly.inference.parts import EXIT_GRAPH, HEAD_WEIGHTS

# Calibration sentences, to find the large channels. Those are the same in nearly any text.
CALIBRATION = (
    "If the council had mended the dam in 2019, the valley would not have flooded.",
    "Shares fell 3% on Tuesday, after the company (based in Ohio) warned of weaker sales.",
    '"I wish you\'d told me," she said, and closed the door behind her.',
    "We shall not rest until every child in this Nation can read; that is our duty.",
    "great kettle but the lid should've been wider lol",
    "Patients who stop the treatment may relapse, so ask your doctor first.",
    "Would it have mattered?",
    "The committee met twice, heard nine witnesses, and published nothing.",
)
_LARGEST_PAIR = 128  # 255 times this still fits in 16 bits
_SMOOTHING = 0.5  # how much of a channel's excess moves into its weights
_GROUP = 16  # the channels in one Hadamard rotation; larger groups are slower, and gain little
_TRANSPOSED = helper.make_attribute("transB", 1)  # nn.Linear's layout. GPT-2's other one stays in float32.
_CONSTANTS: dict[str, Any] = {
    "int8.zero": np.uint8(128),
    "int8.one": np.float32(1),
    "int8.step": np.float32(1 / 127),
    "int8.tiny": np.float32(1e-9),
    "int8.last_axis": np.array([1]),
}


def quantise(source: Path, target: Path, examples: Sequence[Example]) -> None:
    """Write the int8 form of the graph `source` beside it. `examples` show which channels are large."""
    model = onnx.load(source, load_external_data=False)
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.name.startswith(ENCODER_PREFIX)}
    # The exporter keeps one of several equal tensors, and makes the others copies of it.
    copies = [node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored]
    stored |= {node.output[0]: stored[node.input[0]] for node in copies}
    inputs = _inputs_of_linear_layers(graph, stored)
    activations = _values_of(sorted(set(inputs.values())), model, source, examples)
    early_exit = _find_exit(graph, source.parent)
    nodes, added = [], dict(_CONSTANTS)
    for node in graph.node:
        if (tokens := inputs.get(node.output[0])) is None:
            nodes.append(node)
            continue
        divisors = _channel_divisors(activations[tokens])
        rotation = _hadamard(len(divisors))
        if f"{tokens}.factors" not in added:
            added |= {f"{tokens}.factors": 1 / divisors, f"{tokens}.mixer": rotation}
            added |= {f"{tokens}.groups": [-1, len(rotation)], f"{tokens}.rows": [-1, len(divisors)]}
            nodes += _smoothing_nodes(tokens) + _rounding_nodes(tokens)
        weights, *bias = (_read(stored[name], source.parent) for name in node.input[1:])
        weights = _rotate(weights * divisors, rotation).T
        scales = _weight_scales(weights)
        rounded = np.rint(weights / scales)
        shift = _rotate(activations[tokens].mean(axis=0) / divisors, rotation) @ (weights - rounded * scales)
        layer = {"weights": rounded.astype(np.int8), "scales": scales, "bias": shift + sum(bias)}
        added |= {f"{node.output[0]}.{part}": values for part, values in layer.items()}
        nodes += _product_nodes(tokens, node.output[0])
    read = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in read]
    kept += [
        numpy_helper.from_array(np.asarray(value), name) for name, value in added.items() if name in read
    ]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    if early_exit:
        first_layers, model = _split(model, *early_exit)
        write_whole(target.with_name(EXIT_GRAPH), first_layers.SerializeToString())
    model.model_version = INT8_VERSION
    write_whole(target, model.SerializeToString())


def _find_exit(graph: onnx.GraphProto, folder: Path) -> tuple[str, np.ndarray, np.ndarray] | None:
    """If the head has an early exit, such as "exit_4", return the tensor it reads, its weights and bias."""
    head = load_file(folder / HEAD_WEIGHTS)
    if not (found := next(filter(None, map(re.compile(r"exit_(\d+)\.weight").fullmatch, head)), None)):
        return None
    # Layers count from 0, so the one with that number is the first after the exit.
    flat = next(node for node in graph.node if node.op_type == "Gemm" and f".{found[1]}." in node.input[1])
    reshape = next(node for node in graph.node if flat.input[0] in node.output)
    return reshape.input[0], head[found[0]][0], head[f"exit_{found[1]}.bias"][0]


def _split(
    model: onnx.ModelProto, vectors: str, weights: np.ndarray, bias: np.ndarray
) -> list[onnx.ModelProto]:
    """Cut the model in two at `vectors`. The first part also gives the exit's highest token logit."""
    graph = model.graph
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [VECTORS if name == vectors else name for name in names]
    graph.initializer.extend(
        map(numpy_helper.from_array, (weights, np.asarray(bias)), ("exit.weights", "exit.bias"))
    )
    graph.node.append(helper.make_node("MatMul", [VECTORS, "exit.weights"], ["exit.tokens"]))
    graph.node.append(helper.make_node("ReduceMax", ["exit.tokens"], ["exit.best"], axes=[1], keepdims=0))
    graph.node.append(helper.make_node("Add", ["exit.best", "exit.bias"], ["exit"]))
    early = [VECTORS, "exit"]
    graph.value_info.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in early)
    inputs, outputs = ([value.name for value in values] for values in (graph.input, graph.output))
    extract = Extractor(model).extract_model
    return [extract(inputs, early), extract([*inputs, VECTORS], outputs)]


def _inputs_of_linear_layers(graph: onnx.GraphProto, stored: dict[str, TensorProto]) -> dict[str, str]:
    """Map each linear layer's output to its input. The query, the key and the value share one."""
    origins = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Reshape"}
    first_of_origin: dict[str, str] = {}
    return {
        node.output[0]: first_of_origin.setdefault(origins.get(node.input[0], node.input[0]), node.input[0])
        for node in graph.node
        if node.op_type == "Gemm" and node.input[1] in stored and _TRANSPOSED in node.attribute
    }


def _values_of(
    names: list[str], model: onnx.ModelProto, source: Path, examples: Sequence[Example]
) -> dict[str, np.ndarray]:
    """Run the examples, and return each tensor in `names`, with a row for every token."""
    with_outputs = onnx.ModelProto()
    with_outputs.CopyFrom(model)
    with_outputs.graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names
    )
    # The graph finds its weights by paths relative to itself, so this one must lie beside the source.
    draft = source.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        draft.write_bytes(with_outputs.SerializeToString())
        graph = Graph(draft)
        found = [graph.outputs([example])[len(model.graph.output) :] for example in examples]
    finally:
        draft.unlink(missing_ok=True)
    return dict(zip(names, map(np.concatenate, zip(*found, strict=True)), strict=True))


def _channel_divisors(tokens: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.mean(tokens**2, axis=0)) + 1e-9
    # As powers of two, they come out the same on every machine.
    return np.exp2(np.rint(_SMOOTHING * np.log2(np.maximum(sizes / sizes.mean(), 1))))


def _hadamard(width: int) -> np.ndarray:
    """Build the normalised Hadamard matrix for a group of channels. It is its own inverse."""
    rotation = np.ones((1, 1), np.float32)
    while len(rotation) < _GROUP and width % (2 * len(rotation)) == 0:
        rotation = np.block([[rotation, rotation], [rotation, -rotation]])
    return rotation / len(rotation) ** 0.5


def _rotate(rows: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    return (rows.reshape(-1, len(rotation)) @ rotation).reshape(rows.shape)


def _weight_scales(weights: np.ndarray) -> np.ndarray:
    """Return the size of one step for each output, such that no pair of its weights can overflow."""
    # Tokens are unsigned bytes, so weights of opposite signs never add up.
    pairs = (np.maximum(sign * weights, 0) for sign in (1, -1))
    largest = np.max([np.add.reduceat(part, range(0, len(part), 2)).max(axis=0) for part in pairs], axis=0)
    return np.maximum(largest, 1e-9) / (_LARGEST_PAIR - 1)  # rounding both up can add one


def _smoothing_nodes(tokens: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Mul", [tokens, f"{tokens}.factors"], [f"{tokens}.divided"]),
        helper.make_node("Reshape", [f"{tokens}.divided", f"{tokens}.groups"], [f"{tokens}.grouped"]),
        helper.make_node("MatMul", [f"{tokens}.grouped", f"{tokens}.mixer"], [f"{tokens}.mixed"]),
        helper.make_node("Reshape", [f"{tokens}.mixed", f"{tokens}.rows"], [f"{tokens}.smooth"]),
    ]


def _rounding_nodes(tokens: str) -> list[onnx.NodeProto]:
    """Make the nodes that turn each token's vector into bytes, with the size of one step beside them."""
    parts = ("smooth", "highest", "lowest", "depth", "largest", "flat_step", "count", "zeros")
    smooth, highest, lowest, depth, largest, step, count, zeros = (f"{tokens}.{part}" for part in parts)
    return [
        # Two reductions are faster than one over absolute values, which would first have to be written out.
        helper.make_node("ReduceMax", [smooth], [highest], axes=[1], keepdims=0),
        helper.make_node("ReduceMin", [smooth], [lowest], axes=[1], keepdims=0),
        helper.make_node("Neg", [lowest], [depth]),
        helper.make_node("Max", [highest, depth, "int8.tiny"], [largest]),
        helper.make_node("Mul", [largest, "int8.step"], [step]),
        helper.make_node("Unsqueeze", [step, "int8.last_axis"], [f"{tokens}.step"]),
        helper.make_node("Shape", [step], [count]),
        helper.make_node("Expand", ["int8.zero", count], [zeros]),
        helper.make_node("QuantizeLinear", [smooth, step, zeros], [f"{tokens}.bytes"], axis=0),
    ]


def _product_nodes(tokens: str, output: str) -> list[onnx.NodeProto]:
    factors = [f"{tokens}.bytes", f"{output}.weights", "int8.one", f"{output}.scales", "int8.zero"]
    return [
        helper.make_node("MatMulIntegerToFloat", factors, [f"{output}.steps"], domain="com.microsoft"),
        helper.make_node("Mul", [f"{output}.steps", f"{tokens}.step"], [f"{output}.product"]),
        helper.make_node("Add", [f"{output}.product", f"{output}.bias"], [output]),
    ]


def _read(tensor: TensorProto, folder: Path) -> np.ndarray:
    place = {entry.key: entry.value for entry in tensor.external_data}
    count = int(np.prod(tensor.dims))
    values = np.fromfile(folder / place["location"], np.float32, count, offset=int(place["offset"]))
    return values.reshape(tensor.dims)
