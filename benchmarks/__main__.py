from typing import Annotated

import typer

from benchmarks import gpu_check, scaling, speed
from icl.common.errors import IclError
from scripts.machine import describe_machine

ITEMS = {"openai-community/gpt2": 100, "HuggingFaceTB/SmolLM2-360M": 32}


def main(
    model: Annotated[list[str] | None, typer.Option(help="GPT-2 or Llama models. Repeat it for several.")] = None,
    items: Annotated[int | None, typer.Option(help="100 for GPT-2 124M, and else 32.")] = None,
    rounds: int = 1,
    against: Annotated[str | None, typer.Option(help="A commit, or a folder, whose engine is timed too.")] = None,
    sample: Annotated[int, typer.Option(help="What the two slowest peers score: items, and requests.")] = 1,
    device: Annotated[str, typer.Option(help="Any but cpu runs make gpu-check.")] = "cpu",
    profile: bool = False,
    scale: Annotated[bool, typer.Option(help="Also measure whole runs, and their memory.")] = True,
) -> None:
    """Time the tree engine on a CPU, against its peers and the machine's matmul rate."""
    if device != "cpu":
        gpu_check.main(device)
        return
    print(describe_machine())
    try:
        if scale:  # first, since a child process starts with its parent's peak memory
            scaling.report()
        for name in model or ITEMS:
            speed.report(name, items or ITEMS.get(name, 32), rounds, sample, against, profile)
    except IclError as error:
        raise SystemExit(error) from None


if __name__ == "__main__":
    typer.run(main)
