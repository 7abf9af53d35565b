"""The output layer, applied only where a token is scored, and to a block of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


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
    logits = _logits(model, hidden).float()
    torch.log_softmax(logits, -1, out=logits)  # in place: fresh memory of this size costs more than the arithmetic
    return -logits[rows.to(logits.device), tokens.to(logits.device)]


def _logits(model: Any, hidden: torch.Tensor) -> torch.Tensor:
    """Some models scale or cap their logits. One that does so in another way fails the check against plain scoring."""
    config = model.config.get_text_config()
    logits: torch.Tensor = model.get_output_embeddings()(hidden[None])[0]
    if divisor := getattr(config, "logits_scaling", None):  # Granite
        logits /= divisor
    if factor := getattr(config, "logit_scale", None):  # Cohere
        logits *= factor
    if cap := getattr(config, "final_logit_softcapping", None):  # Gemma
        logits = torch.tanh(logits / cap) * cap
    return logits
