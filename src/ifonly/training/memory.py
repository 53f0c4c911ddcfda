"""When freed memory goes back to the system. Only glibc, on Linux, lets a program choose."""

import ctypes
import platform
from functools import cache

_IS_GLIBC = platform.libc_ver()[0] == "glibc"


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system, only to fault them in again."""
    if _IS_GLIBC:
        trim_threshold, mmap_threshold = -1, -3  # the option numbers of malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**25)


def release_freed_memory() -> None:
    """Batches of changing shape leave gaps in the heap. Kept, those grow to gigabytes over a training."""
    if _IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
