"""What a run would cost, found without downloading weights or scoring anything."""

import time
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from icl.cells import Cell
from icl.experiment import Plan
from icl.models.checkpoint import Checkpoint
from icl.models.in_memory import Snapshot
from icl.models.options import RunOptions

EFFICIENCY = 0.65  # of the matmul rate, counting two operations a parameter and token; see the manual's page on speed


class Cost(NamedTuple):
    cells: int
    finished: int
    tokens: int
    seconds: float  # for the tokens that are scored on this machine
    sent: int = 0  # those of the tokens that go to a server

    def __str__(self) -> str:
        parts = [f"{self.cells:,} cells, of which {self.finished:,} are already stored or published."]
        if here := self.tokens - self.sent:
            parts.append(f"About {here:,} tokens to score: roughly {duration(self.seconds)} on this machine.")
        if self.sent:
            parts.append(f"About {self.sent:,} tokens to send to a server, whose speed is not known.")
        if not self.tokens:
            parts.append("Nothing to score.")
        return " ".join(parts)


def duration(seconds: float) -> str:
    units = [(86400, "days"), (3600, "hours"), (60, "minutes")]
    size, unit = next(((size, unit) for size, unit in units if seconds >= 1.5 * size), (1, "seconds"))
    return f"{max(2, seconds / size):,.0f} {unit}"


@cache
def matmul_rate(options: RunOptions) -> float:
    """Operations a second, with the kernel that the tree engine would use."""
    import torch

    from icl.engines import kernels, precision
    from icl.models.loading import choose_device

    place = choose_device(options.device)
    n = 1024 if place.type == "cpu" else 4096
    x = torch.ones(n, n, device=place, dtype=getattr(torch, options.dtype))
    onednn = place.type == "cpu" and options.dtype == "float32" and kernels.prefers_onednn()
    times: list[float] = []
    with precision.pinned(place):
        while len(times) < 2 or (sum(times) < 1 and len(times) < 50):
            start = time.perf_counter()
            (kernels.onednn_linear(x, x) if onednn else x @ x)[0, 0].item()
            times.append(time.perf_counter() - start)
    return 2 * n**3 / min(times)  # the first can take three times as long, while idle cores wake


def seconds_per_token(weights: Checkpoint | Snapshot, options: RunOptions) -> float:
    from icl.models import architecture

    if isinstance(weights, Snapshot):
        model = weights.model
    else:
        name = weights.source.repo
        model = architecture.blueprint(architecture.load_config(weights.folder, name), name)
    return 2 * architecture.text_parameters(model) / (EFFICIENCY * matmul_rate(options))


def cost(plans: Iterable[Plan]) -> Cost:
    """A cell that several plans share is counted once."""
    left: dict[Cell, int] = {}
    seconds, sent = 0.0, 0
    rate = cache(seconds_per_token)
    for plan in plans:
        for job in plan.jobs:
            if left.get(job.cell):
                continue
            left[job.cell] = tokens = plan.tokens_left(job)
            if not tokens:
                continue
            if job.is_served:
                sent += tokens
            else:
                seconds += tokens * rate(job.model, plan.options)
    finished = sum(not tokens for tokens in left.values())
    return Cost(len(left), finished, sum(left.values()), seconds, sent)
