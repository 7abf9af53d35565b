"""The output layer: in float32, only where a token is scored, and never for all of its logits at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from icl.engines import kernels

SLICE = 512  # tokens of the vocabulary


def give_float32(model: Any) -> None:
    """A half-precision model's logits are no longer rounded. GPT-2's lie near -67, where bfloat16 steps by 0.5."""
    layer = model.get_output_embeddings()
    layer = getattr(layer, "base_layer", layer)  # an adapter keeps the type of the layer that it wraps
    if isinstance(layer, torch.nn.Linear) and layer.weight.dtype in (torch.bfloat16, torch.float16):
        # Where accelerate has spread a model over devices, its own `forward` fetches the weights and calls this one.
        setattr(layer, "_old_forward" if hasattr(layer, "_old_forward") else "forward", partial(_in_float32, layer))


def _in_float32(layer: torch.nn.Linear, hidden: torch.Tensor) -> torch.Tensor:
    rows, vocabulary = hidden.flatten(0, -2), len(layer.weight)
    if rows.is_cuda and (rows.dtype == torch.float16 or torch.cuda.is_bf16_supported(including_emulation=False)):
        # Tensor cores add up in float32 anyway. They are fast only if the result's width is a multiple of 8.
        weight = functional.pad(layer.weight, (0, 0, 0, -vocabulary % 8)) if vocabulary % 8 else layer.weight
        logits = torch.mm(rows, weight.T, out_dtype=torch.float32)[:, :vocabulary]
    else:
        rows = rows.float()
        logits = torch.cat([rows @ part.float().T for part in layer.weight.split(8 * SLICE)], dim=1)
    if layer.bias is not None:
        logits += layer.bias
    return logits.view(*hidden.shape[:-1], vocabulary)


@contextmanager
def intercepted(model: Any) -> Iterator[list[torch.Tensor]]:
    """The rows that would reach the output layer are put in a list, and it gets none."""
    hidden: list[torch.Tensor] = []

    def intercept(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        hidden.append(inputs[0].flatten(0, 1))
        return inputs[0][:, :0]

    with model.get_output_embeddings().register_forward_pre_hook(intercept):
        yield hidden


def losses(model: Any, hidden: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """The loss of each of `tokens`, as predicted from its row of `hidden`."""
    logits = _rescaled(model, model.get_output_embeddings()(hidden[None])[0]).float().contiguous()
    torch.log_softmax(logits, -1, out=logits)  # in place: fresh memory of this size costs more than the arithmetic
    return -logits[rows.to(logits.device), tokens.to(logits.device)]


def suits_slices(model: Any) -> bool:
    """MKL multiplies by a matrix as wide as the vocabulary at two thirds of its usual rate."""
    layer = model.get_output_embeddings()
    if type(layer) is not torch.nn.Linear or "forward" in vars(layer):
        return False
    return layer.weight.device.type == "cpu" and layer.weight.dtype == torch.float32 and not kernels.prefers_onednn()


def losses_by_slices(model: Any, hidden: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """The same losses, from a slice of the vocabulary at a time."""
    layer = model.get_output_embeddings()
    log_sums, wanted = [], hidden.new_empty(len(tokens))
    for first in range(0, len(layer.weight), SLICE):
        part = slice(first, first + SLICE)
        bias = None if layer.bias is None else layer.bias[part]
        logits = _rescaled(model, functional.linear(hidden, layer.weight[part], bias))
        log_sums.append(logits.logsumexp(-1))
        here = (part.start <= tokens) & (tokens < part.stop)
        wanted[here] = logits[rows[here], tokens[here] - first]
    log_sum = torch.stack(log_sums).logsumexp(0)
    return log_sum[rows] - wanted


def _rescaled(model: Any, logits: torch.Tensor) -> torch.Tensor:
    """Some models scale or cap their logits. One that does so in another way fails the check against plain scoring."""
    config = model.config.get_text_config()
    if divisor := getattr(config, "logits_scaling", None):  # Granite
        logits /= divisor
    if factor := getattr(config, "logit_scale", None):  # Cohere
        logits *= factor
    if cap := getattr(config, "final_logit_softcapping", None):  # Gemma
        logits = torch.tanh(logits / cap) * cap
    return logits
