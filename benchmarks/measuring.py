"""Seconds, operations, and the rate that a machine can reach."""

import time
from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np
import torch

from benchmarks.contenders import Score
from icl.prompts.layout import Request
from icl.scoring import kernels
from icl.scoring.trie import grow


def operations(config: Any, requests: Sequence[Request]) -> float:
    """The matmul operations that GPT-2 or GPT-J needs for this tree. Masked attention is work done, but not counted."""
    tree, width = grow(requests), config.n_embd
    layers = config.n_layer * (24 * width**2 * len(tree.token) + 4 * width * float(np.sum(tree.depth + 1)))
    return float(layers + 2 * width * config.vocab_size * len(set(tree.asked_at.tolist())))


def timed(score: Score, requests: Sequence[Request]) -> tuple[float, list[float]]:
    start = time.perf_counter()
    losses = score(requests)  # a list of floats, so a GPU has finished
    return time.perf_counter() - start, losses


def matmul_rates(device: torch.device, dtype: torch.dtype = torch.float32) -> dict[str, float]:
    n = 2048 if device.type == "cpu" else 8192
    x = torch.randn(n, n, device=device, dtype=dtype)
    ways = {"torch.matmul": torch.matmul}
    if device.type == "cpu" and kernels.has_onednn():
        ways["oneDNN"] = kernels.onednn_linear  # type: ignore[assignment]
    rates = {}
    for name, multiply in ways.items():
        times = []
        for _ in range(5):
            start = time.perf_counter()
            multiply(x, x)[0, 0].item()
            times.append(time.perf_counter() - start)
        rates[name] = 2 * n**3 / median(times)
    return rates
