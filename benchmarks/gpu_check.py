"""`make gpu-check`: is scoring right on this GPU, and how fast is it? Nothing is downloaded."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import torch
import transformers
import typer

import icl
from benchmarks import contenders, made_up
from benchmarks.measuring import largest_gap, matmul_rates, operations, timed
from icl.common.errors import IclError, brief
from icl.engines.tree import TreeScorer
from icl.engines.trie import grow
from icl.models.architecture import TOLERANCE
from icl.models.loading import choose_device
from icl.models.memory import is_out_of_memory
from icl.scoring import PlainScorer

METHODS = ["direct", "channel"]
MAIN_RESULT = 25e6  # tokens, about: the paper's Figure 3 for one model, on whole splits
FAILED = "FAILED"


def _against_plain(scorer: TreeScorer, items: int) -> float:
    requests = [request for method in METHODS for request in made_up.cell(method, items, k=4)]
    return largest_gap(scorer.score(requests), PlainScorer(scorer.model).score(requests), requests)


def _engines(shape: dict[str, Any], device: torch.device, dtype: torch.dtype, items: int) -> float:
    return _against_plain(TreeScorer(made_up.sharp_model(shape, device, dtype)), items)


def _recovery(device: torch.device, items: int) -> float:
    """The device's own allocator refuses any chunk of more than 64 tokens, halfway through the model."""
    model = made_up.sharp_model(made_up.SMALL["GPT-2"], device, torch.float32)
    requests = made_up.cell("channel", items, k=4)
    expected = PlainScorer(model).score(requests)

    def ask_too_much(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if inputs[0].shape[1] > 64:
            torch.empty(2**48, device=device)

    model.transformer.h[1].mlp.register_forward_pre_hook(ask_too_much)
    return largest_gap(TreeScorer(model).score(requests), expected, requests)


def _whole_run(device: torch.device, items: int) -> float:
    """From a folder on disk, against plain scoring on the CPU."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ICL_CACHE"] = str(Path(folder, "store"))
        model = made_up.sharp_model(made_up.SMALL["Llama"], torch.device("cpu"), torch.float32)
        saved = made_up.save(model, Path(folder, "model"))
        experiment = icl.Experiment(models=saved, tasks="bundled-topic", ks=2, seeds=1, n_eval=items)
        found = experiment.run(fresh=True, device=str(device), engine="tree")
        expected = experiment.run(fresh=True, device="cpu", engine="plain")
    return float(((found["nll"] - expected["nll"]).abs() / expected["target_tokens"]).max())


def checks(device: torch.device, items: int) -> Iterator[str]:
    """Lines of a table. One check that fails does not stop the others."""
    trials = {}
    for (name, shape), dtype in product(made_up.SMALL.items(), TOLERANCE):
        title = f"The tree against plain scoring: {name}, {str(dtype).removeprefix('torch.')}"
        trials[title] = partial(_engines, shape, device, dtype, items), TOLERANCE[dtype]
    trials["After running out of memory"] = partial(_recovery, device, items), TOLERANCE[torch.float32]
    trials["A whole Experiment.run, against the CPU"] = partial(_whole_run, device, items), TOLERANCE[torch.float32]
    yield "| Check | Nats a token | Allowed | Result |\n| --- | --- | --- | --- |"
    for title, (trial, allowed) in trials.items():
        try:
            gap = trial()
            yield f"| {title} | {gap:.0e} | {allowed:g} | {'ok' if gap <= allowed else FAILED} |"
        except Exception as error:
            yield f"| {title} | {brief(error)} | {allowed:g} | {FAILED} |"


def _timing(model: Any, items: int, peak: float) -> str:
    cells = [made_up.cell(method, items) for method in METHODS]
    scorers = contenders.tree(model), contenders.cached_by_hand(model, made_up.OPTIONS)
    totals, gap = [0.0, 0.0], 0.0
    for requests in cells:
        ours, theirs = (min(timed(score, requests) for _ in range(2)) for score in scorers)  # the first warms up
        totals = [totals[0] + ours[0], totals[1] + theirs[0]]
        gap = max(gap, largest_gap(ours[1], theirs[1], requests))
    seconds, by_hand = totals
    rate = sum(len(grow(requests).token) for requests in cells) / seconds
    share = sum(operations(model, requests) for requests in cells) / seconds / peak
    agreement = f"{gap:.0e}" if gap <= TOLERANCE[model.dtype] else f"{gap:.0e} {FAILED}"
    return f"{rate:,.0f} | {by_hand / seconds:.1f}× | {agreement} | {share:.0%} | {MAIN_RESULT / rate / 60:,.1f}"


def timings(device: torch.device, shapes: dict[str, dict[str, Any]], dtype: torch.dtype, items: int) -> Iterator[str]:
    peak = max(matmul_rates(device, dtype).values())
    yield f"Timed in {str(dtype).removeprefix('torch.')}, where a large matmul reaches {peak / 1e12:,.2f} TFLOP/s."
    yield f"The cells are made up, with 16 demonstrations and {items} items, and only the engine is timed.\n"
    yield (
        "| Model | Tokens a second | Against a prefix cached by hand | Their losses differ by | Of the matmul rate |"
        " Minutes for the main result |\n| --- | --- | --- | --- | --- | --- |"
    )
    for name, shape in shapes.items():
        try:
            yield f"| {name} | {_timing(made_up.model(shape, device, dtype), items, peak)} |"
        except RuntimeError as error:
            yield f"| {name} | {'too large for this device' if is_out_of_memory(error) else FAILED}: {brief(error)} |"


def _lines(device: torch.device) -> Iterator[str]:
    on_cpu = device.type == "cpu"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    yield f"# Scoring on {name}\n\ntorch {torch.__version__}, transformers {transformers.__version__}.\n"
    yield from checks(device, items=2 if on_cpu else 32)
    yield ""
    if on_cpu:
        yield from timings(device, {name: made_up.SMALL[name] for name in ("GPT-2", "GPT-J")}, torch.float32, items=2)
    else:
        yield from timings(device, made_up.LARGE, torch.bfloat16, items=256)


def main(
    device: Annotated[str, typer.Option(help="cuda or mps. With cpu, everything is tiny.")] = "cuda",
    out: Annotated[Path, typer.Option(help="The report.")] = Path("_build/gpu-check.md"),
) -> None:
    """Check and time scoring with randomly initialised models."""
    try:
        chosen = choose_device(device)
    except IclError as error:
        raise SystemExit(error) from None
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("w", encoding="utf-8") as report:
        for line in _lines(chosen):
            print(line, flush=True)
            print(line, file=report, flush=True)
    if FAILED in out.read_text(encoding="utf-8"):
        raise SystemExit(f"A check failed. The report is {out}.")


if __name__ == "__main__":
    typer.run(main)
