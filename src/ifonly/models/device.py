"""Choose the device and the precision for this machine, and limit a long training's memory use."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
import warnings
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from accelerate import Accelerator

from ifonly.errors import IfonlyError

PRECISIONS = {"float32": "no", "bfloat16": "bf16", "float16": "fp16"}
# Only glibc, on Linux, lets a program choose when its freed memory goes back to the system.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # the option numbers of malloc.h
# Bytes of activations for a token, for each unit of width in each layer, in sentences of up to 512 tokens.
_TRAINING_BYTES, _PREDICTING_BYTES = 160, 32
_USABLE_GPU_SHARE = 0.85  # the rest is for CUDA itself, and for gaps between tensors


class DeviceWarning(UserWarning):
    """The machine has a GPU that torch cannot use."""


def device_type() -> str:
    """Return "cuda", "mps" or "cpu". It warns if the machine has an NVIDIA GPU that torch cannot use."""
    if reason := why_gpu_is_unused():
        if os.environ.get("IFONLY_DEVICE") == "cuda":
            raise IfonlyError(f"IFONLY_DEVICE is 'cuda'. {reason}")
        warnings.warn(f"{reason} The CPU is used, which is much slower.", DeviceWarning, stacklevel=1)
    available = {
        "cuda": torch.cuda.is_available() and not reason,
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    usable = [name for name, is_there in available.items() if is_there]
    return _setting("IFONLY_DEVICE", usable) or usable[0]


def why_gpu_is_unused() -> str:
    """Say, in whole sentences, why torch cannot use this machine's NVIDIA GPU and what to do about it.

    It is empty if there is no such GPU, if it works, or if the user has chosen the CPU.
    """
    if os.environ.get("IFONLY_DEVICE") == "cpu" or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    return _try_gpu()


@cache
def _try_gpu() -> str:
    # With an old driver or a CPU build, torch reports no GPU, so the driver's own tool is asked too.
    if not torch.cuda.is_available() and (
        not shutil.which("nvidia-smi") or "No devices" in subprocess.getoutput("nvidia-smi -L")
    ):
        return ""
    try:
        (torch.ones(1, device="cuda") + 1).item()  # torch reports a GPU that is too old as available
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().splitlines()[0]
        return (
            f"PyTorch {torch.__version__} cannot use this GPU ({cause}). Update the driver, choose a newer "
            "GPU (on Kaggle, the T4 and not the P100), or install a build of torch for this one."
        )
    return ""


def precision() -> str:
    """Choose mixed precision if the hardware supports it natively. Emulating it is slower than float32."""
    device = device_type()
    if chosen := _setting("IFONLY_PRECISION", [p for p in PRECISIONS if p != "float16" or device == "cuda"]):
        return chosen
    if device == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    return "bfloat16" if device == "cpu" and torch.cpu._is_avx512_bf16_supported() else "float32"


def describe_device() -> str:
    name = torch.cuda.get_device_name() if device_type() == "cuda" else device_type().upper()
    return f"{name} in {precision()}"


def limit_kernel_cache() -> None:
    """Stop torch from caching a bfloat16 CPU kernel for every shape of batch, over half a gigabyte in all.

    It reads these limits once, so call this before the process first runs a model.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "128")


def new_accelerator() -> Accelerator:
    limit_kernel_cache()
    if _GLIBC:  # Keep freed memory for the next step, instead of asking the system for it again.
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**30)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 2**25)
    return Accelerator(cpu=device_type() == "cpu", mixed_precision=PRECISIONS[precision()])


def gpu_pass_tokens(model: Any, device: torch.device, is_training: bool) -> int:
    """Estimate how many tokens fit through the model at once. Only CUDA and an `Encoder` give a limit."""
    encoder = getattr(model, "encoder", None)
    units = getattr(encoder, "depth", 0) * getattr(encoder, "width", 0)
    if device.type != "cuda" or not units:
        return sys.maxsize
    # A weight takes 4 bytes, and its copy for autocast 2. Its gradient and Adam's two moments take 12 more.
    for_weights = sum(
        (18 if weights.requires_grad else 6) * weights.numel() for weights in model.parameters()
    )
    # This is not the free memory, so that a resumed training splits its batches in the same way.
    usable = _USABLE_GPU_SHARE * torch.cuda.get_device_properties(device).total_memory
    tokens = (usable - for_weights) / (units * (_TRAINING_BYTES if is_training else _PREDICTING_BYTES))
    return max(1, int(tokens))


def release_freed_memory() -> None:
    """Return freed memory to the system. Batches of varying shape fragment the heap by gigabytes."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def full_precision(tensor: torch.Tensor) -> AbstractContextManager[Any]:
    """Turn mixed precision off for a head. With bfloat16's three digits, many probabilities would tie."""
    return torch.autocast(tensor.device.type, enabled=False)


def _setting(variable: str, choices: list[str]) -> str | None:
    value = os.environ.get(variable)
    if value and value not in choices:
        raise IfonlyError(f"{variable} is {value!r}, but this machine offers: {', '.join(choices)}.")
    return value
