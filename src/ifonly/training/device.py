"""Choose the device and the precision for this machine."""

import os
from contextlib import AbstractContextManager
from typing import Any

import torch
from accelerate import Accelerator

from ifonly.errors import IfonlyError
from ifonly.training.memory import keep_freed_memory

PRECISIONS = {"float32": "no", "bfloat16": "bf16", "float16": "fp16"}


def device_type() -> str:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [name for name, is_there in available.items() if is_there]
    return _setting("IFONLY_DEVICE", usable) or usable[0]


def precision() -> str:
    """Mixed precision where the hardware computes it natively; emulated, it is slower than float32."""
    device = device_type()
    if chosen := _setting("IFONLY_PRECISION", [p for p in PRECISIONS if p != "float16" or device == "cuda"]):
        return chosen
    if device == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    return "bfloat16" if device == "cpu" and torch.cpu._is_avx512_bf16_supported() else "float32"


def describe() -> str:
    name = torch.cuda.get_device_name() if device_type() == "cuda" else device_type().upper()
    return f"{name} in {precision()}"


def new_accelerator() -> Accelerator:
    keep_freed_memory()
    return Accelerator(cpu=device_type() == "cpu", mixed_precision=PRECISIONS[precision()])


def full_precision(tensor: torch.Tensor) -> AbstractContextManager[Any]:
    """For heads: logits in bfloat16 have under three digits, which ties sentences that should rank."""
    return torch.autocast(tensor.device.type, enabled=False)


def _setting(variable: str, choices: list[str]) -> str | None:
    value = os.environ.get(variable)
    if value and value not in choices:
        raise IfonlyError(f"{variable} is {value!r}, but this machine offers: {', '.join(choices)}.")
    return value
