"""The definition of a score: one request at a time, through the model as it is."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch

from icl.prompts import Request


class PlainScorer:
    def __init__(self, model: Any) -> None:
        self.model = model
        self._can_skip_logits = "logits_to_keep" in inspect.signature(model.forward).parameters

    @torch.inference_mode()
    def nll(self, request: Request) -> torch.Tensor:
        ids = torch.tensor([request.context + request.target], device=self.model.device)
        n = len(request.target)
        only_last = {"logits_to_keep": n} if self._can_skip_logits else {}
        # The logits at position t predict token t + 1, so the last token is never an input.
        logits = self.model(input_ids=ids[:, :-1], use_cache=False, **only_last).logits[0, -n:]
        return torch.nn.functional.cross_entropy(logits.float(), ids[0, -n:].to(logits.device), reduction="sum")

    def score(self, requests: Sequence[Request]) -> list[float]:
        return torch.stack([self.nll(request) for request in requests]).tolist() if requests else []
