"""Save a long computation's state at intervals, so that the same computation can resume from it."""

import hashlib
import inspect
import pickle
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import torch
from torch import nn

from ifonly import resuming
from ifonly.files import staged_file
from ifonly.inference.examples import Example
from ifonly.models.device import device_type

_WEIGHTS_SAMPLED = 256
_LIBRARIES = ("torch.", "transformers.", "peft.")
_NOT_CODE = ("__doc__", "__firstlineno__", "__slotnames__")


class Checkpoint:
    """A file named by a hash of the `model`'s weights and code, the `examples` and the `settings`.

    So only the same computation can resume from it. If `resuming` has no folder, nothing is saved.
    """

    def __init__(
        self,
        model: nn.Module,
        examples: Iterable[Example],
        settings: object,
        callbacks: Sequence[object] = (),
    ) -> None:
        folder, self._interval, self._saved = resuming.folder(), resuming.interval(), time.monotonic()
        self._stem = folder / _hash(model, examples, (settings, _own_code(callbacks))) if folder else None

    def is_due(self, early: bool = False) -> bool:
        """Say whether to save now. `early` is for just before a long step that cannot be saved halfway."""
        wait = self._interval / 3 if early else self._interval
        return self._stem is not None and time.monotonic() - self._saved >= wait

    def save(self, state: dict[Any, Any]) -> None:
        if self._stem is None:
            return
        # Each save gets a new name, so that the earlier one can be discarded once this one is complete.
        earlier = self._files()
        with staged_file(self._stem.with_suffix(f".{time.time_ns()}.pt")) as draft, draft.open("wb") as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:
                raise (error.__context__ or error) from None  # torch's own error hides a full disk
        for path in earlier:
            resuming.discard(path)
        resuming.record_seconds()
        self._saved = time.monotonic()

    def load(self) -> dict[Any, Any]:
        """Return what was saved last. It is empty if there is nothing, or nothing readable."""
        if self._stem in resuming.finished or not (files := self._files()):
            return {}
        try:
            return torch.load(max(files), map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
            print("A checkpoint cannot be read, so this step starts again.")
            return {}

    def finish(self) -> None:
        if self._stem:
            resuming.finished.add(self._stem)

    def _files(self) -> list[Path]:
        return list(self._stem.parent.glob(f"{self._stem.name}.*.pt")) if self._stem else []


def _hash(model: nn.Module, examples: Iterable[Example], settings: object) -> str:
    # The GPU's name and the precision are left out, so that a training resumes on another Colab machine.
    hashed = hashlib.sha256(repr((model, _own_code(model.modules()), settings, device_type())).encode())
    flat = [weights.detach().reshape(-1) for weights in model.parameters()]
    # One transfer for all the weights, because each transfer waits for the GPU.
    sampled = torch.cat([weights[:: len(weights) // _WEIGHTS_SAMPLED + 1].float() for weights in flat])
    hashed.update(sampled.cpu().numpy().tobytes())
    hashed.update(bytes(weights.requires_grad for weights in model.parameters()))
    for example in examples:
        for value in example.values():
            hashed.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return hashed.hexdigest()[:16]


def _own_code(objects: Iterable[object]) -> list[object]:
    """List the code of the objects' own classes, with the functions and constants that it uses.

    A model's repr shows its layers, but not a `forward` that was edited. A class from a notebook's cell has
    no source file, so this reads bytecode.
    """
    modules = [module for module in objects if not type(module).__module__.startswith(_LIBRARIES)]
    own_modules = {type(module).__module__ for module in modules}
    pending: list[Any] = [type(module) for module in modules]
    for module in modules:
        pending += [value for name, value in vars(module).items() if name[0] != "_" and name != "training"]
    found: list[object] = []
    seen = set()
    names: dict[str, Any] = {}  # the global names of the functions met so far
    while pending:
        value = pending.pop()
        if isinstance(value, str | int | float | np.ndarray | torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple | dict):
            pending += value.values() if isinstance(value, dict) else value
        elif isinstance(value, CodeType):
            found += [value.co_code, value.co_names]
            pending += [value.co_consts, *map(names.get, value.co_names)]
        elif getattr(value, "__module__", None) in own_modules and id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, type):
                pending += [
                    *value.__bases__,
                    *(member for name, member in vars(value).items() if name not in _NOT_CODE),
                ]
            elif isinstance(function := inspect.unwrap(value), FunctionType):
                names |= function.__globals__
                pending += [function.__code__, function.__defaults__]
        elif callable(value):  # such as torch.relu
            found.append(getattr(value, "__name__", ""))
    return found
