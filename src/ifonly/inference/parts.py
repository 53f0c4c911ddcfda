"""Name and read the files of one trained model, which a saved model calls a part."""

from pathlib import Path
from typing import Any

from ifonly.errors import DamagedError, IfonlyError
from ifonly.files import read_record

FORMAT_VERSION = 4  # Version 3 added the revision of an adapter's backbone, and version 4 `is_causal`.
HEAD_RECORD, HEAD_WEIGHTS = "head.json", "head.safetensors"
GRAPH, INT8_GRAPH, TOKENIZER = "graph.onnx", "int8.onnx", "encoder/tokenizer.json"
EXIT_GRAPH = "exit.onnx"  # the layers before an early exit, in int8
UNBOUND_GRAPH = "unbound.onnx"  # an adapter's graph, whose weights are inputs until the model is assembled
# A part has one of these two folders.
ENCODER, ADAPTER = "encoder", "adapter"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
# A joint part keeps the settings and the head of each of its two models under that model's kind.
JOINT = "joint"


def read_head_record(folder: Path) -> dict[str, Any]:
    record = read_record(folder / HEAD_RECORD, FORMAT_VERSION)
    if missing := [field for field in ("kind", "settings") if field not in record]:
        raise DamagedError(f"{folder / HEAD_RECORD} is damaged: it lacks {missing[0]!r}.")
    return record


def settings_of(folder: Path, kind: str) -> dict[str, Any]:
    """Read the settings of the model of this `kind`, which may be part of a joint model."""
    record = read_head_record(folder)
    if record["kind"] == JOINT and kind in record["settings"]:
        return record["settings"][kind]
    if record["kind"] != kind:
        raise IfonlyError(f"{folder} holds a {record['kind']} model, not a {kind} model.")
    return record["settings"]


def has_graph(folder: Path) -> bool:
    return (folder / GRAPH).is_file() or (folder / UNBOUND_GRAPH).is_file()


def file_sizes(folder: Path) -> dict[str, int]:
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}
