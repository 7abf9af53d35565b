"""`icl check`: size a run to the time at hand, run it, and say whether the labels matter."""

import sys
from itertools import count, islice
from pathlib import Path
from typing import Any

from icl.analysis.intervals import MIN_SEEDS, Estimate
from icl.analysis.metrics import METRIC
from icl.analysis.own_data import Answer, answers
from icl.experiment import Experiment
from icl.pages.words import number
from icl.published import published
from icl.reading.task import Reading
from icl.scoring.options import RunOptions
from icl.sources import Sources
from icl.tasks.task import Task
from icl.tools.estimate import cost, duration, seconds_per_token
from icl.tools.notebooks import Section
from icl.tools.render import save

OVERHEAD = 25  # seconds to load the model and write the report
ITEMS_PER_SEED, MAX_SEEDS = 6, 60


def sized(task: Task, model: str, seeds: int) -> Experiment:
    """Seeds and items grow together, and each size holds the smaller ones, so that their scores are reused."""
    usual = Experiment().seeds
    chosen = [*usual, *islice((seed for seed in count() if seed not in usual), seeds)][:seeds]
    n_eval = max(ITEMS_PER_SEED * seeds, len(task.classes))
    return Experiment(models=[model], tasks=[task], seeds=chosen, n_eval=n_eval, ks=min(16, len(task.train)))


def largest_within(task: Task, model: str, minutes: float, options: RunOptions) -> Experiment:
    """The size depends on the time alone, and never on the scores or on what is stored."""
    sources = Sources(published())
    first_seed = [sources.prompts(cell) for cell in sized(task, model, 1)._cells(sources, options.dtype)]
    affordable = (60 * minutes - OVERHEAD) / seconds_per_token(sources.checkpoint(model, "direct"), options)
    order, best = task.item_order(0), sized(task, model, MIN_SEEDS)
    for seeds in range(MIN_SEEDS + 1, MAX_SEEDS + 1):
        larger = sized(task, model, seeds)
        if seeds * sum(prompts.tokens(order[: int(larger.n_eval)]) for prompts in first_seed) > affordable:
            break
        best = larger
    return best


def as_json(answer: Answer) -> dict[str, Any]:
    estimates = answer.scores | {"gold_minus_none": answer.gain, "gold_minus_random": answer.gap}
    described = {"method": answer.method, "verdict": answer.verdict, "reason": answer.reason}
    return described | answer.baselines | {name: found._asdict() for name, found in estimates.items()}


def as_text(results: list[Answer], task: Task) -> str:
    def difference(found: Estimate) -> str:
        return f"{number(found.value, signed=True)} ({number(found.low)} to {number(found.high)})"

    rows = [[METRIC[task.kind], "chance", "majority", "none", "gold", "random", "gold − none", "gold − random"]]
    for a in results:
        values = [*a.baselines.values(), *(found.value for found in a.scores.values())]
        rows.append([a.method, *map(number, values), difference(a.gain), difference(a.gap)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, "", *(f"{a.method}: {a.verdict}. {a.reason}" for a in results)]).replace("−", "-")


def check(
    reading: Reading, columns: dict[str, Any], model: str, minutes: float, margin: float, options: RunOptions, out: Path
) -> tuple[list[Answer], Path]:
    """`columns` are the notebook's parameters that say how to read the file."""
    task = reading.task
    out.mkdir(parents=True, exist_ok=True)
    experiment = largest_within(task, model, minutes, options)
    left = cost([(experiment, options)])
    items = min(int(experiment.n_eval), len(task.test))
    print(
        f"{len(experiment.seeds)} seeds of {items} items, with {left.tokens:,} tokens left to score: "
        f"about {duration(left.seconds + OVERHEAD)}.",
        file=sys.stderr,
    )
    results = answers(experiment._plan(options).run(), len(task.train), len(task.test), margin)
    size = {"models": [model], "seeds": experiment.seeds, "n_eval": experiment.n_eval, "k": experiment.ks[0]}
    section = Section(
        "your_own_data", columns | size | {"margin": margin, "device": options.device, "dtype": options.dtype}
    )
    return results, save(section.execute(out), out / "report", code=False)
