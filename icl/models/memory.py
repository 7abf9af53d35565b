"""Reusing a CPU's memory, and telling when a device has run out of it."""

import ctypes
import platform

import torch

LARGEST_REUSED = 2**25  # bytes in one block, the most that every glibc allows
KEPT = 2**28  # bytes of freed memory
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h

# Only CUDA has an exception for it. Apple's GPUs (the first two) and the CPU raise a plain RuntimeError.
_SIGNS = ("out of memory", "Invalid buffer size", "can't allocate memory")


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in _SIGNS)


def keep_freed_memory() -> None:
    """For the whole process. glibc would give each layer's tensors back to the system, and ask anew for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, LARGEST_REUSED)
        libc.mallopt(_M_TRIM_THRESHOLD, KEPT)
