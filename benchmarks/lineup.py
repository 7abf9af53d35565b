"""The contenders for one model, each at the best of its settings."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import contenders, gguf_file, llama
from benchmarks.workloads import Workload

OURS = "Tree engine"
TRIALS = 3  # of each setting. One alone could pick a slower setting on a busy machine, and flatter the tree engine.


class Contender(NamedTuple):
    score: Callable[[Workload], list[float]]
    note: str = ""
    # How many requests to time. One that shares nothing between items takes about as long for each.
    sample: Callable[[Workload], int] = lambda work: len(work.requests)


def _of_requests(score: contenders.Score) -> Callable[[Workload], list[float]]:
    return lambda work: score(work.requests)


def _fastest(candidates: list[Contender], trial: Workload) -> Contender:
    """The one with the shortest of all times, taken in turn. A single candidate is only warmed up."""

    def seconds(candidate: Contender) -> float:
        start = time.perf_counter()
        candidate.score(trial)
        return time.perf_counter() - start

    return min(candidates * TRIALS, key=seconds)


def _llama(model: Any, dtype: str, trial: Workload, cleanup: ExitStack) -> Contender:
    file = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "model.gguf")
    gguf_file.write(model, dtype, file)

    def at(settings: llama.Settings) -> Contender:
        engine = cleanup.enter_context(closing(llama.LlamaCpp(file, settings)))
        return Contender(lambda work: engine.score(work.requests, work.options), str(settings))

    return _fastest([at(llama.Settings(*pair)) for pair in product([True, False], [256, 512])], trial)


def _harness(model: Any, tokenizer: Any, trial: Workload, items: int) -> Contender:
    def at(size: int) -> Contender:
        score = _of_requests(contenders.harness(model, tokenizer, size))
        return Contender(
            score, f"batches of {size}, extrapolated from {items} item(s)", lambda work: items * work.options
        )

    return _fastest([at(1), at(3)], trial.first(1))


def line_up(
    load: Callable[[], Any], tokenizer: Any, trial: Workload, sample: int, commit: str | None, cleanup: ExitStack
) -> dict[str, Contender]:
    """The tree engine has a copy of the model to itself, since it lays the weights out in its own way."""
    stock = load()
    lineup = {OURS: _fastest([Contender(_of_requests(contenders.tree(load())))], trial)}
    if commit:
        earlier = contenders.tree(stock, contenders.engine_at(commit))
        lineup[f"Commit {commit}"] = _fastest([Contender(_of_requests(earlier))], trial)
    lineup["Prefix cached by hand"] = Contender(
        lambda work: contenders.cached_by_hand(stock, work.options)(work.requests)
    )
    for dtype in ("float32", "bfloat16"):
        lineup[f"llama.cpp, {dtype}"] = _llama(stock, dtype, trial, cleanup)
    lineup["lm-evaluation-harness"] = _harness(stock, tokenizer, trial, sample)
    padded = _of_requests(contenders.padded(stock, 1))
    lineup["The authors' way"] = Contender(padded, f"extrapolated from {sample} request(s)", lambda work: sample)
    return lineup
