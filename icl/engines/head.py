"""The output layer, applied only where a token is scored, and never to all of its logits at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn import functional

from icl.engines import kernels

SLICE = 512  # tokens of the vocabulary


@contextmanager
def intercepted(model: Any) -> Iterator[list[torch.Tensor]]:
    """The rows that would reach the output layer are put in a list, and it gets none."""
    hidden: list[torch.Tensor] = []

    def intercept(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        hidden.append(inputs[0][0])
        return inputs[0][:, :0]

    with model.get_output_embeddings().register_forward_pre_hook(intercept):
        yield hidden


def losses(model: Any, hidden: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """The loss of each of `tokens`, as predicted from its row of `hidden`."""
    logits = _rescaled(model, model.get_output_embeddings()(hidden[None])[0]).float()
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
