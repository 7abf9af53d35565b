"""Six workloads, each timed for every contender in turn, round after round."""

import time
from contextlib import ExitStack
from functools import partial
from typing import Any

import pandas as pd
import torch
from scipy.stats import gmean

from benchmarks import contenders
from benchmarks.lineup import OURS, Contender, line_up
from benchmarks.measuring import largest_gap, matmul_rates, operations
from benchmarks.workloads import Workload, workloads
from icl.engines.trie import TokenTree
from icl.models.architecture import TOLERANCE
from icl.models.checkpoint import Checkpoint
from icl.models.loading import load_model
from icl.models.names import Source
from icl.models.options import RunOptions

EXACT = TOLERANCE[torch.float32]


def _race(lineup: dict[str, Contender], work: Workload) -> list[dict[str, object]]:
    """Each contender's seconds, and how far its losses are from the tree engine's."""
    rows, losses = [], {}
    for name, contender in lineup.items():
        given = work.requests[: contender.sample(work)]
        start = time.perf_counter()
        losses[name] = contender.score(work._replace(requests=given))
        seconds = (time.perf_counter() - start) * len(work.requests) / len(given)
        gap = largest_gap(losses[name], losses[OURS][: len(given)], given)
        rows.append({"contender": name, "seconds": seconds, "gap": gap})
    return rows


def _print_table(seconds: pd.DataFrame, gaps: pd.Series) -> None:
    """`seconds` has a row for each contender, and a column for each workload."""
    headings = ["Seconds", *seconds.columns, "Against the tree", "In its best workload", "Loss error"]
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
    for name, own in seconds.iterrows():
        ratios = own / seconds.loc[OURS]
        times = [f"{value:,.1f}" for value in own]
        print(f"| {name} | {' | '.join(times)} | {gmean(ratios):.2f}× | {ratios.min():.2f}× | {gaps[name]:.1e} |")


def _print_share(model: Any, work: dict[str, Workload], seconds: float, rates: pd.DataFrame) -> None:
    """`rates` has a column for each library. A busy machine only lowers a rate, so the highest is the machine's."""
    tokens = sum(len(TokenTree.of(workload.requests).token) for workload in work.values())
    reached = sum(operations(model, workload.requests) for workload in work.values()) / seconds
    highest = rates.max()
    library, peak = highest.idxmax(), highest.max()
    print(f"The tree engine reads {tokens / seconds:,.0f} tokens a second: {reached / 1e9:,.0f} needed GFLOP/s.")
    print(f"That is {reached / peak:.0%} of the machine's fastest rate, {library}'s {peak / 1e9:,.0f} GFLOP/s.")
    print(f"That library's median rate is {rates[library].median() / 1e9:,.0f} GFLOP/s.")


def _print_rounding(ours: Contender, model: Any, work: dict[str, Workload]) -> None:
    in_float64 = contenders.tree(model.double())
    gaps = [largest_gap(ours.score(each), in_float64(each.requests), each.requests) for each in work.values()]
    print(f"The tree engine is within {max(gaps):.1e} nats a token of the same model in float64.", flush=True)


def _print_profile(ours: Contender, work: dict[str, Workload]) -> None:
    with torch.profiler.profile() as profiler:
        start = time.perf_counter()
        for workload in work.values():
            ours.score(workload)
        microseconds = 1e6 * (time.perf_counter() - start)
    for event in sorted(profiler.key_averages(), key=lambda event: -event.self_cpu_time_total)[:6]:
        print(f"{event.self_cpu_time_total / microseconds:4.0%} {event.key}")


def report(model: str, items: int, rounds: int, sample: int, commit: str | None, profile: bool) -> None:
    checkpoint, work = Checkpoint(Source(model)), workloads(model, items)
    load = partial(load_model, checkpoint, RunOptions(device="cpu"))
    print(f"\n{model}, {items} items, medians of {rounds} round(s).\n", flush=True)
    rows, rates = [], []
    with ExitStack() as cleanup:
        trial = work["commonsense_qa, channel"].first(8)
        lineup = line_up(load, checkpoint.tokenizer.backend, trial, sample, commit, cleanup)
        for name in list(work) * rounds:
            rows += [row | {"workload": name} for row in _race(lineup, work[name])]
            rates.append(matmul_rates(torch.device("cpu")))
    timings = pd.DataFrame(rows)
    seconds = timings.pivot_table("seconds", "contender", "workload", aggfunc="median", sort=False)
    _print_table(seconds, timings.groupby("contender")["gap"].max())
    print(f"\nThe loss error is the largest difference from the tree engine, in nats a token. Exact is {EXACT:.0e}.")
    for name, contender in lineup.items():
        if contender.note:
            print(f"{name}: {contender.note}.")
    _print_share(load(), work, seconds.loc[OURS].sum(), pd.DataFrame(rates))
    _print_rounding(lineup[OURS], load(), work)
    if profile:
        _print_profile(lineup[OURS], work)
