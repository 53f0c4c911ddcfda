"""Merge an adapter into its backbone, and keep the assembled model in the cache.

This needs numpy, but not torch. Libraries that only the first use needs are imported inside the functions.
"""

import json
import re
import shutil
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from ifonly import places
from ifonly.errors import DamagedError, IfonlyError, remedy
from ifonly.files import apply_umask_to_weights, digest, staged_folder, sweep, write_record
from ifonly.inference import parts
from ifonly.inference.backbones import WEIGHTS, Backbone, hash_file
from ifonly.inference.parts import UNBOUND_GRAPH

if TYPE_CHECKING:
    import onnx

ENCODER_PREFIX = "model.encoder.transformer."
_ENCODER_WEIGHTS = f"{parts.ENCODER}/{WEIGHTS}"
_WEIGHT_FILES = {ENCODER_PREFIX: _ENCODER_WEIGHTS, "model.head.": parts.HEAD_WEIGHTS}
_LORA_A = re.compile(r"base_model\.model\.(.+)\.lora_A\.weight")
_SIZES = "sizes.json"


def assemble_if_needed(part: Path) -> Path:
    """Return the folder to predict from: `part` itself or, for an adapter, its assembled copy in the cache.

    The copy is made on first use, and again if one of its files is missing or cut off.
    """
    if not (part / UNBOUND_GRAPH).is_file():
        return part
    sources = sorted([*part.glob("head.*"), *part.glob(f"{parts.ADAPTER}/adapter_*"), part / UNBOUND_GRAPH])
    target = places.cache_dir() / "models" / digest([hash_file(path) for path in sources]) / "assembled"
    if _is_complete(target):
        return target
    from filelock import FileLock

    backbone = parts.read_head_record(part).get("backbone", {}).get("name")
    reason = "The cached model is damaged" if target.exists() else "First use"
    print(f"{reason}: fetching {backbone}, and assembling the model in the cache.", file=sys.stderr)
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(".lock")):
        sweep(target.parent)
        if not _is_complete(target):  # another process may have made it while we waited
            with staged_folder(target) as draft:
                assemble(part, part / UNBOUND_GRAPH, draft)
                (draft / _SIZES).write_text(json.dumps(parts.file_sizes(draft)))
    return target


def _is_complete(assembled: Path) -> bool:
    with suppress(OSError, ValueError):
        sizes = json.loads((assembled / _SIZES).read_bytes())
        return all((assembled / name).stat().st_size == size for name, size in sizes.items())
    return False


def assemble(part: Path, unbound_graph: Path, target: Path) -> None:
    """Fill the empty folder `target` with the whole encoder, the head and the graph of the adapter `part`."""
    import onnx
    from google.protobuf.message import DecodeError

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
        weights = _read_backbone(source / WEIGHTS, names)
        _merge_lora(weights, part / parts.ADAPTER)
        save_file(weights, target / _ENCODER_WEIGHTS, {"format": "pt"})
        save_file(_read_in_float32(part / parts.HEAD_WEIGHTS), target / parts.HEAD_WEIGHTS)
    except (SafetensorError, DecodeError, FileNotFoundError, KeyError, ValueError) as error:
        if advice := remedy(str(error)):
            raise IfonlyError(f"Cannot assemble the model in {target.parent}. {advice}") from None
        raise DamagedError(
            f"The model in {part} is incomplete or damaged. Copy or train it again. The cause: {error}"
        ) from None
    apply_umask_to_weights(target)
    point_at_weights(graph, target)
    (target / parts.GRAPH).write_bytes(graph.SerializeToString())


def point_at_weights(graph: "onnx.ModelProto", folder: Path) -> None:
    """Make the graph read its weights from the safetensors files in `folder`, to avoid a second copy."""
    stored: dict[str, tuple[str, int, Any]] = {}
    for prefix, file_name in _WEIGHT_FILES.items():
        with (folder / file_name).open("rb") as file:
            header_size = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(header_size))
        stored |= {prefix + name: (file_name, 8 + header_size, entry) for name, entry in header.items()}
    for weights in [value for value in graph.graph.input if value.name in stored]:
        file_name, start, entry = stored[weights.name]
        first, stop = entry["data_offsets"]
        tensor = graph.graph.initializer.add(name=weights.name, dims=entry["shape"])
        tensor.data_type, tensor.data_location = weights.type.tensor_type.elem_type, tensor.EXTERNAL
        for key, value in {"location": file_name, "offset": start + first, "length": stop - first}.items():
            tensor.external_data.add(key=key, value=str(value))
        graph.graph.input.remove(weights)


def _read_backbone(path: Path, names: Collection[str]) -> dict[str, np.ndarray]:
    """Read the encoder's weights listed in `names`. A hub file may give each a prefix, such as "roberta."."""
    weights = {}
    with safe_open(path, "numpy") as file:
        for key in file.keys():  # noqa: SIM118 (it is not a dict)
            renamed = key.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
            name = renamed if renamed in names else renamed.partition(".")[2]
            if name in names:
                weights[name] = file.get_tensor(key).astype(np.float32, copy=False)
    return weights


def _merge_lora(weights: dict[str, np.ndarray], adapter: Path) -> None:
    """Add LoRA's update to each layer: the product of its matrices B and A, times alpha over the rank."""
    config = json.loads((adapter / parts.ADAPTER_CONFIG).read_bytes())
    matrices = _read_in_float32(adapter / parts.ADAPTER_WEIGHTS)
    for key, matrix in matrices.items():
        if layer := _LORA_A.fullmatch(key):
            update = matrices[key.replace("lora_A", "lora_B")] @ matrix
            name = f"{layer[1]}.weight"
            weights[name] = weights[name] + config["lora_alpha"] / config["r"] * update


def _read_in_float32(path: Path) -> dict[str, np.ndarray]:
    return {name: weights.astype(np.float32) for name, weights in load_file(path).items()}
