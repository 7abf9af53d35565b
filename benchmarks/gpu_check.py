"""`make gpu-check`: is scoring right on this GPU, and how fast is it? By default nothing is downloaded."""

import gc
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

import pandas as pd
import torch
import transformers
import typer

import icl
from benchmarks import made_up
from benchmarks.measuring import largest_gap, matmul_rates
from icl.common.errors import IclError, brief, unknown
from icl.engines import head, precision
from icl.engines.tree import TreeScorer
from icl.experiment import Plan
from icl.models.architecture import TOLERANCE
from icl.models.checkpoint import Checkpoint
from icl.models.loading import choose_device
from icl.models.memory import is_out_of_memory
from icl.models.names import Source
from icl.models.options import RunOptions
from icl.scoring import PlainScorer

METHODS = ["direct", "channel"]
ITEMS = 256  # of the made-up task
FAILED = "FAILED"


@contextmanager
def _empty_store() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, ICL_CACHE=str(Path(folder, "store"))):
        yield Path(folder)


def _gap(found: pd.DataFrame, expected: pd.DataFrame) -> float:
    return float(((found["nll"] - expected["nll"]).abs() / expected["target_tokens"]).max())


def _engines(shape: dict[str, Any], device: torch.device, dtype: torch.dtype, items: int) -> float:
    model = made_up.sharp_model(shape, device, dtype)
    head.give_float32(model)
    requests = [request for method in METHODS for request in made_up.cell(method, items, k=4)]
    with precision.pinned(device):
        return largest_gap(TreeScorer(model).score(requests), PlainScorer(model).score(requests), requests)


def _recovery(device: torch.device, items: int) -> float:
    """The device's own allocator refuses any chunk of more than 64 tokens, halfway through the model."""
    model = made_up.sharp_model(made_up.SMALL["GPT-2"], device, torch.float32)
    requests = made_up.cell("channel", items, k=4)
    expected = PlainScorer(model).score(requests)

    def ask_too_much(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if inputs[0].shape[:2].numel() > 64:
            torch.empty(2**48, device=device)

    model.transformer.h[1].mlp.register_forward_pre_hook(ask_too_much)
    return largest_gap(TreeScorer(model).score(requests), expected, requests)


def _whole_run(device: torch.device, items: int) -> float:
    """From a folder on disk, against plain scoring on the CPU. The process has TF32 switched on, as many do."""
    model = made_up.sharp_model(made_up.SMALL["Llama"], torch.device("cpu"), torch.float32)
    with _empty_store() as folder:
        saved = made_up.save(model, folder / "model")
        experiment = icl.Experiment(models=saved, tasks="bundled-topic", ks=2, seeds=1, n_eval=items)
        expected = experiment.run(fresh=True, device="cpu", engine="plain")
        before = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high")
        try:
            return _gap(experiment.run(fresh=True, device=str(device), engine="tree"), expected)
        finally:
            torch.set_float32_matmul_precision(before)


def checks(device: torch.device, items: int) -> Iterator[str]:
    """Lines of a table. One check that fails does not stop the others."""
    trials = {}
    for (name, shape), dtype in product(made_up.SMALL.items(), TOLERANCE):
        title = f"The tree against plain scoring: {name}, {str(dtype).removeprefix('torch.')}"
        trials[title] = partial(_engines, shape, device, dtype, items), TOLERANCE[dtype]
    trials["After running out of memory"] = partial(_recovery, device, items), TOLERANCE[torch.float32]
    trials["A whole run with TF32 on, against the CPU"] = partial(_whole_run, device, items), TOLERANCE[torch.float32]
    yield "| Check | Nats a token | Allowed | Result |\n| --- | --- | --- | --- |"
    for title, (trial, allowed) in trials.items():
        try:
            gap = trial()
            yield f"| {title} | {gap:.0e} | {allowed:g} | {'ok' if gap <= allowed else FAILED} |"
        except Exception as error:
            yield f"| {title} | {brief(error)} | {allowed:g} | {FAILED} |"


def _timing(experiment: icl.Experiment, device: torch.device, dtype: str) -> str:
    """A whole run into an empty store, of requests that the model has not seen. Loading it is not timed."""
    options: dict[str, Any] = {"fresh": True, "device": str(device), "dtype": dtype}
    sample = experiment.replace(tasks=made_up.task(0, 4), variants="gold", ks=2, seeds=0)
    ours = sample.run(engine="tree", **options)
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    experiment.run(engine="tree", **options)
    seconds = time.perf_counter() - start
    memory = f"{torch.cuda.max_memory_allocated(device) / 1e9:.1f}" if device.type == "cuda" else ""

    plan = Plan([experiment], RunOptions(**options))
    # With no demonstrations an item is scored once, whatever the number of seeds.
    asked = {job.cell._replace(seed=job.cell.seed if job.cell.k else 0): job for job in plan.jobs}
    tokens = sum(map(plan.tokens_left, asked.values()))
    gap = _gap(ours, sample.run(engine="plain", **options))
    agreement = f"{gap:.0e}" if gap <= TOLERANCE[getattr(torch, dtype)] else f"{gap:.0e} {FAILED}"
    return f"{tokens:,} | {seconds:,.1f} | {tokens / seconds:,.0f} | {memory} | {agreement}"


def timings(
    device: torch.device, shapes: dict[str, dict[str, Any]], dtypes: list[str], grid: dict[str, Any], tokenizer: Any
) -> Iterator[str]:
    for dtype in dtypes:
        peak = max(matmul_rates(device, getattr(torch, dtype)).values())
        yield f"In {dtype} a large matmul reaches {peak / 1e12:,.2f} TFLOP/s."
    yield (
        "\n| Model | dtype | Tokens | Seconds | Tokens a second | Peak memory (GB) | Against plain scoring |"
        "\n| --- | --- | --- | --- | --- | --- | --- |"
    )
    for name, shape in shapes.items():
        with _empty_store() as folder:
            try:
                saved = made_up.save(made_up.model(shape, device, torch.bfloat16), folder / "model", tokenizer)
                for dtype in dtypes:
                    yield f"| {name} | {dtype} | {_timing(icl.Experiment(models=saved, **grid), device, dtype)} |"
            except (RuntimeError, IclError) as error:
                too_large = is_out_of_memory(error) or is_out_of_memory(error.__cause__ or error)
                yield f"| {name} | {'too large for this device' if too_large else FAILED}: {brief(error)} |"


def _lines(
    device: torch.device, models: list[str], dtypes: list[str], main_result: bool, tokenizer: str, seeds: int
) -> Iterator[str]:
    on_cpu = device.type == "cpu"
    shapes = made_up.SMALL if on_cpu else made_up.LARGE
    if misspelt := set(models) - set(shapes):
        raise unknown("model", min(misspelt), shapes)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    yield f"# Scoring on {name}\n\ntorch {torch.__version__}, transformers {transformers.__version__}.\n"
    yield from checks(device, items=2 if on_cpu else 32)

    grid: dict[str, Any] = {"seeds": icl.Experiment().seeds[:seeds], "n_eval": "all"}
    if main_result:
        yield f"\nThe main result on whole splits, with {len(grid['seeds'])} seed(s) and random weights."
        grid["tasks"], backend = "paper", Checkpoint(Source(tokenizer)).tokenizer.backend
    else:
        items = 2 if on_cpu else ITEMS
        yield f"\nThe main result's grid on a made-up task of {items} items, with {len(grid['seeds'])} seed(s)."
        grid["tasks"], backend = made_up.task(1, items), None
    yield from timings(device, {name: shapes[name] for name in models or shapes}, dtypes, grid, backend)


def main(
    device: Annotated[str, typer.Option(help="cuda or mps. With cpu, everything is tiny.")] = "cuda",
    out: Annotated[Path, typer.Option(help="The report.")] = Path("_build/gpu-check.md"),
    model: Annotated[list[str] | None, typer.Option(help="'GPT-2 Large' or 'GPT-J 6B'. Both, unless given.")] = None,
    dtype: Annotated[list[str] | None, typer.Option(help="bfloat16 and float32, unless given.")] = None,
    main_result: Annotated[bool, typer.Option(help="Time the paper's tasks, which needs their data.")] = False,
    tokenizer: Annotated[str, typer.Option(help="For the paper's tasks.")] = "openai-community/gpt2",
    seeds: Annotated[int, typer.Option(min=1, max=5, help="How many of the paper's five.")] = 5,
) -> None:
    """Check and time scoring with randomly initialised models."""
    try:
        chosen = choose_device(device)
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("w", encoding="utf-8") as report:
            for line in _lines(chosen, model or [], dtype or ["bfloat16", "float32"], main_result, tokenizer, seeds):
                print(line, flush=True)
                print(line, file=report, flush=True)
    except IclError as error:
        raise SystemExit(error) from None
    if FAILED in out.read_text(encoding="utf-8"):
        raise SystemExit(f"A check failed. The report is {out}.")


if __name__ == "__main__":
    typer.run(main)
