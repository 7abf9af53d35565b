"""The definition of a score: one request at a time, through the model as it is."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from icl.prompts.layout import Request


class PlainScorer:
    def __init__(self, model: Any) -> None:
        self.model = model
        self._can_skip_logits = "logits_to_keep" in inspect.signature(model.forward).parameters

    @torch.inference_mode()
    def nll(self, request: Request) -> torch.Tensor:
        n, device = len(request.target), self.model.device
        ids = torch.tensor(request.context + request.target, device=device)
        last_n = {"logits_to_keep": n} if self._can_skip_logits else {}
        # Position t predicts token t + 1: the last token is never an input.
        output = self.model(input_ids=ids[None, :-1], use_cache=False, **last_n)
        logits = output.logits[0, -n:].float().to(device)
        return functional.cross_entropy(logits, ids[-n:], reduction="sum")

    def score(self, requests: Sequence[Request]) -> list[float]:
        return torch.stack([self.nll(request) for request in requests]).tolist() if requests else []
