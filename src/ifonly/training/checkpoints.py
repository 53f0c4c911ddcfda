"""Save a long computation's state now and then, so that the same computation can go on from it."""

import hashlib
import json
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from ifonly import resuming
from ifonly.files import staged_file
from ifonly.training.device import describe
from ifonly.training.lengths import Example

Tensors = dict[str, torch.Tensor]
FORMAT_VERSION = 1
_WEIGHTS_SAMPLED = 256


class Checkpoint:
    """One file, named by the `model` as it is now, the `examples` and the `settings`.

    So no other computation can find it. Without a folder from `resuming`, it keeps nothing.
    """

    def __init__(self, model: nn.Module, examples: Iterable[Example], settings: object) -> None:
        folder, self._interval, self._saved = resuming.folder(), resuming.interval(), time.monotonic()
        self._path = folder / f"{_key(model, examples, settings)}.safetensors" if folder else None

    def is_due(self, early: bool = False) -> bool:
        """`early` is for the moment before something long that cannot be saved halfway."""
        wait = self._interval / 3 if early else self._interval
        return self._path is not None and time.monotonic() - self._saved >= wait

    def save(self, groups: Mapping[str, Mapping[str, torch.Tensor]], notes: dict[str, Any]) -> None:
        if self._path is None:
            return
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        with staged_file(self._path) as draft:
            save_file(tensors, draft, {"format_version": str(FORMAT_VERSION), "notes": json.dumps(notes)})
        self._saved = time.monotonic()

    def finish(self) -> None:
        if self._path:
            resuming.finished.add(self._path)

    def load(self) -> tuple[dict[str, Tensors], dict[str, Any]] | None:
        """What was saved last. None if there is nothing, or nothing readable."""
        if self._path is None or self._path in resuming.finished or not self._path.is_file():
            return None
        groups: dict[str, Tensors] = {}
        try:
            with safe_open(self._path, "pt") as file:
                metadata = file.metadata()
                for key in file.keys():  # noqa: SIM118 (it is no dict)
                    group, name = key.split("/", 1)
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            if metadata["format_version"] == str(FORMAT_VERSION):
                return groups, json.loads(metadata["notes"])
        except (SafetensorError, OSError, ValueError, KeyError, TypeError):
            pass
        print("A checkpoint cannot be read, so this step starts again.")
        return None


def _key(model: nn.Module, examples: Iterable[Example], settings: object) -> str:
    hashed = hashlib.sha256(repr((model, settings, describe())).encode())
    for weights in model.parameters():
        flat = weights.detach().reshape(-1)
        sampled = flat[:: len(flat) // _WEIGHTS_SAMPLED + 1].float().cpu().numpy()
        hashed.update(sampled.tobytes() + bytes([weights.requires_grad]))
    for example in examples:
        for value in example.values():
            hashed.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return hashed.hexdigest()[:16]
