from typing import Annotated

import typer

from benchmarks import scaling, speed
from icl.common.errors import IclError
from scripts.machine import describe_machine


def main(
    device: Annotated[str, typer.Option(help="On a GPU the model is a randomly initialised GPT-2 Large.")] = "cpu",
    items: int = 100,
    sample: Annotated[int, typer.Option(help="What the slow peers score on a CPU.")] = 2,
    rounds: int = 3,
    profile: bool = False,
    scale: Annotated[bool, typer.Option(help="Also compare 100 items with 1,000, on a CPU.")] = True,
) -> None:
    """Time the tree engine against lm-evaluation-harness, the authors' way and the machine's matmul rate."""
    print(describe_machine())
    try:
        if scale and device == "cpu":  # first, since a child process starts with its parent's peak memory
            scaling.report(device)
        speed.report(device, items, sample, rounds, profile)
    except IclError as error:
        raise SystemExit(error) from None


if __name__ == "__main__":
    typer.run(main)
