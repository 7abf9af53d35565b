"""Faster float32 kernels for x86 processors, used only while the tree engine runs. The arithmetic is the same.

PyTorch sends float32 matrix products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN, its other library,
uses it.
"""

import math
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

# oneDNN compiles a kernel for each shape, and two caches keep a thousand of them: half a gigabyte. A chunk needs a few.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")

PACKED_UP_TO = 400_000_000  # parameters. Packed weights multiply faster, but are a second copy: at most 1.6 GB.

Forward = Callable[..., torch.Tensor]


def has_onednn() -> bool:
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return x86 and torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def prefers_onednn() -> bool:
    """Without AVX-512, MKL is the faster of the two."""
    return has_onednn() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def onednn_linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, then_gelu: bool = False
) -> torch.Tensor:
    if x.numel() == 0:
        return x.new_empty(*x.shape[:-1], weight.shape[0])
    activation, approximation = ("gelu", "tanh") if then_gelu else ("none", "")
    result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], approximation)
    return result


def by_output(weight: torch.nn.Parameter) -> torch.Tensor:
    """GPT-2's weight as oneDNN reads it fastest, a row for each output. It keeps its values and its memory."""
    if weight.is_contiguous():
        rows = weight.detach().view(weight.T.shape)
        rows.copy_(weight.detach().T.contiguous())
        weight.data = rows.T
    return weight.detach().T


def _weight_of(layer: Any, may_pack: bool) -> torch.Tensor:
    if not may_pack:
        return by_output(layer.weight) if type(layer) is Conv1D else layer.weight.detach()
    rows = layer.weight.T if type(layer) is Conv1D else layer.weight
    packed: torch.Tensor = torch.ops.mkldnn._reorder_linear_weight(rows.detach().contiguous(), 1024)  # tokens, roughly
    return packed


def gelu(x: torch.Tensor) -> torch.Tensor:
    """GPT-2's GELU. On a CPU tanh is slow, and (1 + tanh u) / 2 is sigmoid 2u."""
    if x.device.type != "cpu" or x.dtype != torch.float32:
        return functional.gelu(x, approximate="tanh")
    slope = 2 * math.sqrt(2 / math.pi)
    twice_u = torch.addcmul(torch.tensor(slope), x, x, value=0.044715 * slope).mul_(x)
    return twice_u.sigmoid_().mul_(x)


def kernels_for(model: Any) -> Callable[[], AbstractContextManager[None]]:
    """A context inside which the model's layers use the faster kernels. Outside it they compute as ever."""
    float32_on_cpu = all(p.device.type == "cpu" and p.dtype == torch.float32 for p in model.parameters())
    onednn = float32_on_cpu and prefers_onednn()
    is_small = model.num_parameters() <= PACKED_UP_TO
    forwards: dict[torch.nn.Module, Forward] = {}
    for module in model.modules():
        if type(module) is NewGELUActivation:  # GPT-2 spells this out in eight operations
            forwards[module] = gelu
        elif type(module) in (torch.nn.Linear, Conv1D) and onednn:
            forwards[module] = partial(onednn_linear, weight=_weight_of(module, is_small), bias=module.bias)
    # A layer whose `forward` is already replaced, as accelerate does to move it between devices, is left alone.
    forwards = {module: new for module, new in forwards.items() if "forward" not in vars(module)}
    for mlp in model.modules():
        if type(mlp).__name__ == "GPT2MLP" and mlp.c_fc in forwards and forwards.get(mlp.act) is gelu:
            forwards[mlp.c_fc] = partial(forwards[mlp.c_fc], then_gelu=True)  # one pass over memory, not five
            forwards[mlp.act] = lambda x: x

    @contextmanager
    def swapped() -> Iterator[None]:
        try:
            for module, forward in forwards.items():
                module.forward = forward
            yield
        finally:
            for module in forwards:
                vars(module).pop("forward", None)

    return swapped
