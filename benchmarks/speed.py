"""Six workloads, each timed for every contender in turn, round after round."""

import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

import pandas as pd
import torch
from scipy.stats import gmean

from benchmarks.lineup import OURS, Contender, line_up
from benchmarks.measuring import largest_gap, matmul_rates, operations
from benchmarks.workloads import Workload, workloads
from icl.scoring.checked import TOLERANCE
from icl.scoring.checkpoint import Checkpoint, Source
from icl.scoring.loading import load_model
from icl.scoring.options import RunOptions
from icl.scoring.trie import grow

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
    rows, rates = [], defaultdict(list)
    with ExitStack() as cleanup:
        trial = work["poem_sentiment, channel"].first(16)
        lineup = line_up(load, checkpoint.vocabulary.tokenizer, trial, sample, commit, cleanup)
        for name in list(work) * rounds:
            rows += [row | {"workload": name} for row in _race(lineup, work[name])]
            for library, rate in matmul_rates(torch.device("cpu")).items():
                rates[library].append(rate)
    timings = pd.DataFrame(rows)
    seconds = timings.pivot_table("seconds", "contender", "workload", aggfunc="median", sort=False)
    _print_table(seconds, timings.groupby("contender")["gap"].max())
    print(f"\nThe loss error is the largest difference from the tree engine, in nats a token. Exact is {EXACT:.0e}.")
    for name, contender in lineup.items():
        if contender.note:
            print(f"{name}: {contender.note}.")

    total, loaded = seconds.loc[OURS].sum(), load()
    tokens = sum(len(grow(workload.requests).token) for workload in work.values())
    reached = sum(operations(loaded, workload.requests) for workload in work.values()) / total
    print(f"The tree engine reads {tokens / total:,.0f} tokens a second: {reached / 1e9:,.0f} GFLOP/s of needed work.")
    for library, rate in pd.DataFrame(rates).median().items():
        print(f"That is {reached / rate:.0%} of {library}'s {rate / 1e9:,.0f} GFLOP/s.", flush=True)
    if profile:
        _print_profile(lineup[OURS], work)
