"""Choose the device and the precision for this machine."""

import ctypes
import os
import platform
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from accelerate import Accelerator

from ifonly.errors import IfonlyError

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
    _keep_freed_memory()
    return Accelerator(cpu=device_type() == "cpu", mixed_precision=PRECISIONS[precision()])


def full_precision(tensor: torch.Tensor) -> AbstractContextManager[Any]:
    """For heads: logits in bfloat16 have under three digits, which ties sentences that should rank."""
    return torch.autocast(tensor.device.type, enabled=False)


def _setting(variable: str, choices: list[str]) -> str | None:
    value = os.environ.get(variable)
    if value and value not in choices:
        raise IfonlyError(f"{variable} is {value!r}, but this machine offers: {', '.join(choices)}.")
    return value


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # the option numbers of malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**25)
