"""Keep a long training's memory level. Only glibc, on Linux, lets a program choose when it is given back."""

import ctypes
import os
import platform
from functools import cache

_IS_GLIBC = platform.libc_ver()[0] == "glibc"
_CACHED_KERNELS = 128  # enough for the few shapes of one step, which all its layers share


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system, only to fault them in again."""
    if _IS_GLIBC:
        trim_threshold, mmap_threshold = -1, -3  # the option numbers of malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**25)


def release_freed_memory() -> None:
    """Give freed memory back. Batches of changing shape leave gaps in the heap, which grow to gigabytes."""
    if _IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


def limit_kernel_caches() -> None:
    """Limit torch's cache of a bfloat16 CPU kernel per shape of batch, by default over half a gigabyte.

    Torch reads these variables once, so this only works before the process first runs a model.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, str(_CACHED_KERNELS))
