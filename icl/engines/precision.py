"""The arithmetic of scoring, which PyTorch's settings for the whole process would otherwise decide."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

# All but cuDNN, which builds a plan for each new shape of input. Nearly every pass has a new one.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.OVERRIDEABLE, SDPBackend.MATH]


@contextmanager
def pinned(device: torch.device) -> Iterator[None]:
    """Inside, float32 is float32: no TF32 and no autocast. Afterwards every setting is as it was."""
    backends: Any = torch.backends
    with ExitStack() as undo:
        for operation in (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv):
            undo.callback(_restore, operation, operation.fp32_precision)
            operation.fp32_precision = "ieee"
        # An older switch does the same for products, and PyTorch refuses to work while the two disagree.
        undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")

        products = backends.cuda.matmul
        undo.callback(setattr, products, "allow_fp16_accumulation", products.allow_fp16_accumulation)
        products.allow_fp16_accumulation = False
        if torch.amp.is_autocast_available(device.type):
            undo.enter_context(torch.autocast(device.type, enabled=False))
        undo.enter_context(sdpa_kernel(ATTENTION))
        yield


def _restore(operation: Any, precision: str) -> None:
    """An operation that has followed the general setting goes on following it."""
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision
