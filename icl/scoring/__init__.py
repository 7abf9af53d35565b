"""From requests to negative log-likelihoods. Only the modules of this package import torch."""

from collections.abc import Sequence
from typing import Protocol

from icl.prompts.layout import Request


class Scorer(Protocol):
    def score(self, requests: Sequence[Request]) -> list[float]:
        """For each request, -log P(target | context) in nats, summed over the target's tokens."""
        ...
