"""Sizing a run to the time at hand."""

from itertools import count, islice

from icl.analysis.intervals import MIN_SEEDS
from icl.experiment import Experiment, wanted
from icl.runs.estimate import seconds_per_token
from icl.runs.published import published
from icl.runs.sources import Sources
from icl.scoring.options import RunOptions
from icl.tasks.task import Task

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
    first_seed = [sources.prompts(cell) for cell, _ in wanted([sized(task, model, 1)], sources)]
    affordable = (60 * minutes - OVERHEAD) / seconds_per_token(sources.checkpoint(model, "direct"), options)
    order, best = task.item_order(0), sized(task, model, MIN_SEEDS)
    for seeds in range(MIN_SEEDS + 1, MAX_SEEDS + 1):
        larger = sized(task, model, seeds)
        if seeds * sum(prompts.tokens(order[: int(larger.n_eval)]) for prompts in first_seed) > affordable:
            break
        best = larger
    return best
