"""Six workloads, each timed for every contender in turn, round after round."""

from collections import defaultdict
from statistics import geometric_mean, median

import torch
from transformers import GPT2Config, GPT2LMHeadModel

import icl
from benchmarks import contenders
from benchmarks.measuring import matmul_rates, operations, timed
from icl.prompts.layout import Request
from icl.scoring.checkpoint import Checkpoint, Source
from icl.scoring.loading import choose_device, load_model
from icl.scoring.options import RunOptions
from icl.scoring.trie import grow

TASKS = ["poem_sentiment", "commonsense_qa", "sick"]
OURS, STOCK, HARNESS, PADDED = "tree", "tree, stock kernels", "lm-eval", "authors' way"


def workloads(items: int) -> dict[str, list[Request]]:
    prompts = icl.Experiment(tasks=TASKS, variants="gold", seeds=100, n_eval=items).prompts()
    return {
        f"{task}, {method}": [
            Request(tuple(ids[:-n]), tuple(ids[-n:])) for ids, n in zip(rows["ids"], rows["target_tokens"], strict=True)
        ]
        for (task, method), rows in prompts.groupby(["task", "method"], sort=False)
    }


def report(device_name: str, items: int, sample: int, rounds: int, profile: bool) -> None:
    device, checkpoint = choose_device(device_name), Checkpoint(Source("openai-community/gpt2"))
    on_cpu, work = device.type == "cpu", workloads(items)
    if on_cpu:
        model = load_model(checkpoint, RunOptions(device="cpu"))
    else:
        torch.manual_seed(0)
        model = GPT2LMHeadModel(GPT2Config(n_embd=1280, n_layer=36, n_head=20)).eval()
        model.to(device)

    def first_items(requests: list[Request], n: int) -> list[Request]:
        return requests[: n * len(requests) // items]

    trial = first_items(work["poem_sentiment, channel"], 3 if on_cpu else items)
    peers = {
        n: contenders.harness(model, checkpoint.vocabulary.tokenizer, n) for n in ((1, 3, 9) if on_cpu else (8, 32, 64))
    }
    batch = min(peers, key=lambda n: min(timed(peers[n], trial)[0] for _ in range(2)))
    scorers = {OURS: contenders.tree(model), STOCK: contenders.tree(model, stock_kernels=True)}
    scorers |= {HARNESS: peers[batch], PADDED: contenders.padded(model, 1 if on_cpu else 16)}
    scorers[OURS](trial)

    seconds, rates, gap = defaultdict(list), defaultdict(list), 0.0
    for _ in range(rounds):
        for name, requests in work.items():
            some = {HARNESS: first_items(requests, sample), PADDED: requests[:sample]} if on_cpu else {}
            losses = {}
            for contender, score in scorers.items():
                given = some.get(contender, requests)
                took, losses[contender] = timed(score, given)
                seconds[name, contender].append(took * len(requests) / len(given))
                gap = max(
                    gap,
                    *(
                        abs(a - b) / len(r.target)
                        for a, b, r in zip(losses[contender], losses[OURS], given, strict=False)
                    ),
                )
            for way, rate in matmul_rates(device).items():
                rates[way].append(rate)
    if not gap < 1e-3:
        raise SystemExit(f"The contenders' losses differ by {gap:.1e} a token.")

    time_of = {key: median(values) for key, values in seconds.items()}
    print(f"\n| Seconds | {' | '.join(scorers)} |\n|{' --- |' * (len(scorers) + 1)}")
    for name in work:
        print(f"| {name} | {' | '.join(f'{time_of[name, contender]:.1f}' for contender in scorers)} |")
    ratios = (geometric_mean(time_of[name, contender] / time_of[name, OURS] for name in work) for contender in scorers)
    print(f"| Against tree, geometric mean | {' | '.join(f'{ratio:.1f}×' for ratio in ratios)} |\n")
    print(
        f"Medians of {rounds} rounds. lm-eval's best batch size is {batch}. Losses differ by at most {gap:.0e} a token."
    )
    if on_cpu:
        print(
            f"lm-eval is extrapolated from {sample} items of each workload, and the authors' way from {sample} options."
        )
    tokens = sum(len(grow(requests).token) for requests in work.values())
    needed = sum(operations(model.config, requests) for requests in work.values())
    for way, values in rates.items():
        print(f"Float32 matmul rate, {way}: {median(values) / 1e9:,.0f} GFLOP/s.")
    for contender in (OURS, STOCK):
        total = sum(time_of[name, contender] for name in work)
        shares = ", ".join(f"{needed / total / median(values):.0%} of {way}" for way, values in rates.items())
        print(
            f"{contender}: {tokens / total:,.0f} tokens/s, {needed / total / 1e9:,.0f} GFLOP/s over its whole time "
            f"({shares})."
        )
    if profile:
        with torch.profiler.profile() as profiler:
            total = sum(timed(scorers[OURS], requests)[0] for requests in work.values())
        for event in sorted(profiler.key_averages(), key=lambda event: -event.self_cpu_time_total)[:6]:
            print(f"{event.self_cpu_time_total / 1e6 / total:4.0%} {event.key}")
