"""Seconds, operations, and the rate that a machine can reach."""

import time
from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np
import torch
from transformers.pytorch_utils import Conv1D

from benchmarks.contenders import Score
from icl.engines import kernels
from icl.engines.trie import TokenTree
from icl.scoring import Request


def operations(model: Any, requests: Sequence[Request]) -> float:
    """The matmul operations that this tree needs. Masked attention is not needed, nor most of the last layer."""
    tree, config = TokenTree.of(requests), model.config
    scored = np.unique(tree.asked_at)
    head = model.get_output_embeddings()
    linear = [module for module in model.modules() if type(module) in (torch.nn.Linear, Conv1D) and module is not head]
    in_a_layer = sum(module.weight.numel() for module in linear) / config.num_hidden_layers
    width, heads = config.hidden_size, config.num_attention_heads
    in_keys_and_values = 2 * width * width * getattr(config, "num_key_value_heads", heads) / heads

    def layer(nodes: np.ndarray) -> float:
        attention = 4 * width * np.sum(tree.depth[nodes] + 1)
        return float(2 * in_a_layer * len(nodes) + attention)

    earlier_layers = (config.num_hidden_layers - 1) * layer(np.arange(len(tree.token)))
    last_layer = layer(scored) + 2 * in_keys_and_values * (len(tree.token) - len(scored))
    return float(earlier_layers + last_layer + 2 * head.weight.numel() * len(scored))


def largest_gap(found: Sequence[float], expected: Sequence[float], requests: Sequence[Request]) -> float:
    """In nats a token."""
    return float(np.max(np.abs(np.subtract(found, expected)) / [len(request.target) for request in requests]))


def timed(score: Score, requests: Sequence[Request]) -> tuple[float, list[float]]:
    start = time.perf_counter()
    losses = score(requests)  # a list of floats, so a GPU has finished
    return time.perf_counter() - start, losses


def matmul_rates(device: torch.device, dtype: torch.dtype = torch.float32) -> dict[str, float]:
    n = 2048 if device.type == "cpu" else 8192
    x = torch.randn(n, n, device=device, dtype=dtype)
    ways = {"torch.matmul": torch.matmul}
    if device.type == "cpu" and dtype == torch.float32 and kernels.has_onednn():  # as in the engine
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
