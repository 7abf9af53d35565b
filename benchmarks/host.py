"""The work around the model, which a GPU would wait for: a whole `Experiment.run` with a model that costs nothing."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
import typer

import icl
from benchmarks import made_up
from benchmarks.commits import engines_of, source_of
from icl.common.errors import IclError
from icl.models.checkpoint import Checkpoint
from icl.models.names import Source
from scripts.machine import describe_machine

TODAY = Path(icl.__file__).parents[1]
ON_A_CPU = {"tasks": ["poem_sentiment", "commonsense_qa", "sick"], "variants": "gold", "seeds": 100, "n_eval": 32}


class Timing(NamedTuple):
    seconds: float
    processor: float  # seconds, of all threads
    losses: list[float]  # a token


def timed_run(source: Path, arguments: dict[str, Any], is_free: bool) -> Timing:
    """In a new process, with an empty store."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "timing.json")
        job = {"arguments": arguments, "out": str(out), "free_engines": engines_of(source) if is_free else None}
        settings = {"PYTHONPATH": os.pathsep.join([str(source), *sys.path]), "ICL_CACHE": folder, "TQDM_DISABLE": "1"}
        command = [sys.executable, "-P", "-W", "ignore", str(Path(__file__).with_name("one_run.py")), json.dumps(job)]
        if subprocess.run(command, env=os.environ | settings).returncode:
            raise IclError(f"The run of {source} has failed. Its error is above.")
        return Timing(**json.loads(out.read_text()))


def race(title: str, sources: dict[str, Path], arguments: dict[str, Any], is_free: bool, rounds: int) -> list[Timing]:
    """The versions take turns. Each one's fastest round counts, since a busy machine only slows a run."""
    every_round = [[timed_run(source, arguments, is_free) for source in sources.values()] for _ in range(rounds)]
    best = [min(timings) for timings in zip(*every_round, strict=True)]
    print(f"\n{title}")
    for name, timing in zip(sources, best, strict=True):
        print(f"{name}: {len(timing.losses):,} scores in {timing.seconds:.1f} s, {timing.processor:.1f} s of processor")
    return best


def report(against: str, tokenizer: str, tasks: list[str], rounds: int, with_cpu: bool) -> None:
    backend, cpu = Checkpoint(Source(tokenizer)).tokenizer.backend, torch.device("cpu")
    with tempfile.TemporaryDirectory() as folder, source_of(against) as earlier:
        sources = {"Today": TODAY, against: earlier}

        def saved(name: str, shape: dict[str, Any]) -> str:
            return made_up.save(made_up.model(shape, cpu, torch.float32), Path(folder, name), backend)

        if with_cpu:
            arguments = ON_A_CPU | {"models": saved("real", {"model_type": "gpt2"})}
            now, then = race(
                "On this CPU, with GPT-2 124M's shape and random weights", sources, arguments, False, rounds
            )
            gap = np.abs(np.subtract(now.losses, then.losses)).max()
            print(f"{then.seconds / now.seconds:.2f} times as fast, with losses within {gap:.0e} nats a token")

        free = saved("free", made_up.SMALL["GPT-2"] | {"vocab_size": len(backend)})
        arguments = {"models": free, "tasks": tasks, "seeds": [100, 13], "n_eval": "all"}
        now, then = race(
            "Whole splits and two seeds, with a model that costs nothing", sources, arguments, True, rounds
        )
        print(f"{then.seconds / now.seconds:.2f} times as fast as {against}")


def main(
    against: Annotated[str, typer.Option(help="A commit, or a folder that holds its icl.")],
    tokenizer: Annotated[str, typer.Option(help="A model whose tokenizer is used.")] = "openai-community/gpt2",
    task: Annotated[list[str] | None, typer.Option(help="The paper's 26, unless given.")] = None,
    rounds: int = 1,
    cpu: Annotated[bool, typer.Option(help="First compare real scoring on the CPU.")] = True,
) -> None:
    """Time the main result without its model, here and in another version. The last line is the ratio."""
    print(describe_machine())
    try:
        report(against, tokenizer, task or ["paper"], rounds, cpu)
    except IclError as error:
        raise SystemExit(error) from None


if __name__ == "__main__":
    typer.run(main)
