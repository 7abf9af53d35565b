"""What a run would cost, found without downloading weights or scoring anything."""

import time
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from icl.cells import Cell
from icl.experiment import Experiment
from icl.models.checkpoint import Checkpoint
from icl.published import published
from icl.scoring.options import RunOptions
from icl.sources import Sources

EFFICIENCY = 0.65  # of the matmul rate, counting two operations a parameter and token; see the manual's page on speed


class Cost(NamedTuple):
    cells: int
    finished: int
    tokens: int
    seconds: float

    def __str__(self) -> str:
        stored = f"{self.cells:,} cells, of which {self.finished:,} are already stored or published."
        rest = f"About {self.tokens:,} tokens to score: roughly {duration(self.seconds)} on this machine."
        return f"{stored} {rest if self.finished < self.cells else 'Nothing to score.'}"


def duration(seconds: float) -> str:
    units = [(86400, "days"), (3600, "hours"), (60, "minutes")]
    size, unit = next(((size, unit) for size, unit in units if seconds >= 1.5 * size), (1, "seconds"))
    return f"{max(2, seconds / size):,.0f} {unit}"


@cache
def matmul_rate(device: str, dtype: str) -> float:
    """Operations a second, with the kernel that the tree engine would use."""
    import torch

    from icl.scoring import kernels
    from icl.scoring.loading import choose_device

    place = choose_device(device)
    n = 1024 if place.type == "cpu" else 4096
    x = torch.ones(n, n, device=place, dtype=getattr(torch, dtype))
    onednn = place.type == "cpu" and dtype == "float32" and kernels.has_onednn()
    times: list[float] = []
    while len(times) < 2 or (sum(times) < 0.5 and len(times) < 20):
        start = time.perf_counter()
        (kernels.onednn_linear(x, x) if onednn else x @ x)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * n**3 / sorted(times)[(len(times) - 1) // 2]


def seconds_per_token(checkpoint: Checkpoint, options: RunOptions) -> float:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    with torch.device("meta"):
        size = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(checkpoint.folder)).num_parameters()
    return float(2 * size / (EFFICIENCY * matmul_rate(options.device, options.dtype)))


def cost(runs: Iterable[tuple[Experiment, RunOptions]]) -> Cost:
    """A cell that several experiments share is counted once."""
    sources = Sources(published(), download_weights=False)
    left: dict[Cell, int] = {}
    settings: dict[str, tuple[Checkpoint, RunOptions]] = {}
    for experiment, options in runs:
        plan = experiment._plan(options, sources, may_be_empty=True)
        for job in plan.jobs:
            if not left.get(job.cell):
                left[job.cell] = plan.tokens_left(job)
                settings[job.cell.model] = sources.checkpoint(job.cell.model, job.cell.method), options
    by_model: Counter[str] = Counter()
    for cell, tokens in left.items():
        by_model[cell.model] += tokens
    seconds = sum(tokens * seconds_per_token(*settings[model]) for model, tokens in by_model.items() if tokens)
    return Cost(len(left), sum(not tokens for tokens in left.values()), by_model.total(), seconds)
