"""Save a long computation's state now and then, so that the same computation can go on from it."""

import hashlib
import json
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from ifonly import resuming
from ifonly.files import staged_file
from ifonly.inference.lengths import Example
from ifonly.models.device import describe_device

Tensors = dict[str, torch.Tensor]
FORMAT_VERSION = 1
_WEIGHTS_SAMPLED = 256


class Checkpoint:
    """A checkpoint is a file whose name is a hash of the `model` as it is now, `examples` and `settings`.

    So no other computation can find it. Without a folder from `resuming`, it keeps nothing.
    """

    def __init__(self, model: nn.Module, examples: Iterable[Example], settings: object) -> None:
        folder, self._interval, self._saved = resuming.folder(), resuming.interval(), time.monotonic()
        self._stem = folder / _key(model, examples, settings) if folder else None

    def is_due(self, early: bool = False) -> bool:
        """Say whether to save now. `early` is for just before a long step that cannot be saved halfway."""
        wait = self._interval / 3 if early else self._interval
        return self._stem is not None and time.monotonic() - self._saved >= wait

    def _files(self) -> list[Path]:
        """List the saves, oldest first. There are two only after a kill between writing and discarding."""
        return (
            sorted(self._stem.parent.glob(f"{self._stem.name}*.safetensors"), key=_number)
            if self._stem
            else []
        )

    def save(self, groups: Mapping[str, Mapping[str, torch.Tensor]], notes: dict[str, Any]) -> None:
        if self._stem is None:
            return
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        # Each save gets a new name, so that the earlier one can be discarded once this one is whole.
        earlier = self._files()
        number = _number(earlier[-1]) + 1 if earlier else 1
        with staged_file(self._stem.with_suffix(f".{number}.safetensors")) as draft:
            save_file(tensors, draft, {"format_version": str(FORMAT_VERSION), "notes": json.dumps(notes)})
        for path in earlier:
            resuming.discard(path)
        resuming.note_seconds()
        self._saved = time.monotonic()

    def finish(self) -> None:
        if self._stem:
            resuming.finished.add(self._stem)

    def load(self) -> tuple[dict[str, Tensors], dict[str, Any]] | None:
        """Return what was saved last, or None if there is nothing, or nothing readable."""
        if self._stem in resuming.finished or not (files := self._files()):
            return None
        groups: dict[str, Tensors] = {}
        try:
            with safe_open(files[-1], "pt") as file:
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


def _number(path: Path) -> int:
    return int(path.stem.partition(".")[2] or 0)


def _key(model: nn.Module, examples: Iterable[Example], settings: object) -> str:
    hashed = hashlib.sha256(repr((model, settings, describe_device())).encode())
    for weights in model.parameters():
        flat = weights.detach().reshape(-1)
        sampled = flat[:: len(flat) // _WEIGHTS_SAMPLED + 1].float().cpu().numpy()
        hashed.update(sampled.tobytes() + bytes([weights.requires_grad]))
    for example in examples:
        for value in example.values():
            hashed.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return hashed.hexdigest()[:16]
