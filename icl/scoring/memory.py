"""Telling when a device has run out of memory."""

import torch

# Only CUDA has an exception for it. Apple's GPUs (the first two) and the CPU raise a plain RuntimeError.
_SIGNS = ("out of memory", "Invalid buffer size", "can't allocate memory")


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in _SIGNS)
