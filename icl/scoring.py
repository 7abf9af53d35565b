"""Step 5: a request, and its loss by the definition. `icl.engines` has faster ways to the same numbers."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

Ids = tuple[int, ...]


class Request(NamedTuple):
    """A question for a model: how likely is `target` after `context`? Neither is empty."""

    context: Ids
    target: Ids


class Scorer(Protocol):
    def score(self, requests: Sequence[Request]) -> list[float]:
        """For each request, -log P(target | context) in nats, summed over the target's tokens."""
        ...


class PlainScorer:
    """One request at a time, through the model as it is. torch takes seconds to import, so that waits until here."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._can_skip_logits = "logits_to_keep" in inspect.signature(model.forward).parameters

    def nll(self, request: Request) -> Any:
        import torch

        n, device = len(request.target), self.model.device
        ids = torch.tensor(request.context + request.target, device=device)
        last_n = {"logits_to_keep": n} if self._can_skip_logits else {}
        with torch.no_grad():
            # Position t predicts token t + 1: the last token is never an input.
            # The cache is thrown away. Without one, transformers makes a GPU wait while it inspects the positions.
            output = self.model(input_ids=ids[None, :-1], use_cache=True, **last_n)
        logits = output.logits[0, -n:].float().to(device)
        return torch.nn.functional.cross_entropy(logits, ids[-n:], reduction="sum")

    def score(self, requests: Sequence[Request]) -> list[float]:
        return [float(self.nll(request)) for request in requests]


def common_length(a: Ids | list[int] | np.ndarray, b: Ids | list[int] | np.ndarray) -> int:
    """How many tokens two sequences share at their beginning."""
    n = min(len(a), len(b))
    differs = np.not_equal(a[:n], b[:n])
    return int(differs.argmax()) if differs.any() else n
