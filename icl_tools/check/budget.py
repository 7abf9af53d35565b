"""Sizing a run to the time at hand, and stopping it when that time is up. Neither ever looks at a score."""

import io
import sys
import time
import warnings
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from functools import cache
from itertools import count, islice
from math import ceil
from typing import NamedTuple

import pandas as pd
from tqdm import tqdm

from icl.analysis.intervals import MIN_SEEDS
from icl.common.errors import IclWarning, warn
from icl.experiment import Experiment, Plan, jobs_of
from icl.models.names import source
from icl.models.options import RunOptions
from icl.tasks import Task
from icl.templates import Template
from icl_tools.check.verdict import FEW_SEEDS, MAX_SEEDS, VARIANTS
from icl_tools.estimate import duration, seconds_per_token

K = 16
ITEMS, FEWEST_ITEMS = 32, 16  # for each seed. Seeds differ so much that more of them beat more items.
LOADING, REPORTING = 5, 10  # seconds
FAR_DEARER = 5  # channel scoring reads a text once for each class, and so may cost this many times as much as direct
FOR_RETRIEVAL = 1 / 3  # of the time, at most


class Size(NamedTuple):
    """A run, and the time that it would take."""

    experiment: Experiment
    seconds_per_seed: dict[str, float]  # for each method

    @property
    def seconds(self) -> float:
        each = sum(self.seconds_per_seed[method] for method in self.experiment.methods)
        return LOADING + len(self.experiment.seeds) * each

    def within(self, seconds: float, methods: list[str]) -> "Size":
        """With as many seeds as fit, but never too few for an interval."""
        fitting = (seconds - LOADING) / sum(self.seconds_per_seed[method] for method in methods)
        seeds = first_seeds(int(max(MIN_SEEDS, min(MAX_SEEDS, fitting))))
        return Size(self.experiment.replace(methods=methods, seeds=seeds), self.seconds_per_seed)


def first_seeds(number: int) -> list[int]:
    """The paper's come first. A longer list extends a shorter one, so that its stored scores are reused."""
    usual = Experiment().seeds
    return [*usual, *islice((seed for seed in count() if seed not in usual), number)][:number]


def smallest(task: Task, model: str, methods: list[str], template: Template | str = "minimal") -> Experiment:
    """The least that gives an interval: three seeds, each with an item of every class."""
    return Experiment(
        models=[model],
        tasks=[task],
        variants=VARIANTS if task.classes else [name for name in VARIANTS if name != "shuffled"],
        methods=methods,
        templates=[template],
        seeds=first_seeds(MIN_SEEDS),
        n_eval=max(FEWEST_ITEMS, len(task.classes)),
        ks=min(K, len(task.train)),
    )


def is_served(experiment: Experiment) -> bool:
    return bool(source(str(experiment.models[0])).server)


def _timed(experiment: Experiment, options: RunOptions) -> Size:
    seconds = dict.fromkeys(experiment.methods, 0.0)
    if is_served(experiment):  # its speed is not known, so the clock alone will stop the run
        return Size(experiment, dict.fromkeys(experiment.methods, 0.001))
    rate = cache(seconds_per_token)
    for job in jobs_of([experiment]):
        seconds[job.cell.method] += job.prompts.tokens(job.items) * rate(job.model, options) / len(experiment.seeds)
    return Size(experiment, seconds)


def sizes(least: Experiment, options: RunOptions) -> tuple[Size, Size]:
    """What a seed would take on this machine, with the usual number of items and with the fewest."""
    usual = least.replace(n_eval=max(ITEMS, int(least.n_eval)))
    return _timed(usual, options), _timed(least, options)


def largest_within(usual: Size, fewest: Size, seconds: float) -> Size:
    """As many seeds as fit. If too few do, fewer items, and then no channel scoring.

    Where nothing fits, the result is the smallest run, and takes longer than `seconds`.
    """

    def fitted(methods: list[str]) -> Size:
        size = usual.within(seconds, methods)
        return size if len(size.experiment.seeds) >= 2 * MIN_SEEDS else fewest.within(seconds, methods)

    whole = fitted(usual.experiment.methods)
    if whole.seconds <= seconds or len(whole.experiment.methods) == 1:
        return whole
    direct = fitted(["direct"])
    is_far_dearer = fewest.seconds_per_seed["channel"] > FAR_DEARER * fewest.seconds_per_seed["direct"]
    return direct if direct.seconds <= seconds or is_far_dearer else whole


def _can_retrieve(experiment: Experiment, task: Task) -> bool:
    """It needs a pool to choose from, and a known speed to budget by."""
    return len(task.train) >= 2 * K and not is_served(experiment)


def with_retrieval(size: Size, task: Task, seconds: float, options: RunOptions) -> tuple[Size, Size | None]:
    """The run, cut to make room for the nearest examples with correct labels, and that second run. Or else the run."""
    experiment = size.experiment
    if not _can_retrieve(experiment, task) or len(experiment.seeds) < FEW_SEEDS:
        return size, None
    methods = experiment.methods[:1]
    one_seed = experiment.replace(selections="nearest", variants="gold", methods=methods, seeds=first_seeds(1))
    each = _timed(one_seed, options)
    # A text has the same neighbours under every seed, so many seeds would only repeat prompts.
    nearest = each.within(
        min(FOR_RETRIEVAL * seconds, LOADING + FEW_SEEDS * each.seconds_per_seed[methods[0]]), methods
    )
    rest = size.within(seconds - nearest.seconds, experiment.methods)
    fits = nearest.seconds <= FOR_RETRIEVAL * seconds and len(rest.experiment.seeds) >= FEW_SEEDS
    return (rest, nearest) if fits else (size, None)


@dataclass
class Clock:
    minutes: float
    start: float = field(default_factory=time.monotonic)
    overhead: float = 0  # seconds for all but scoring
    seconds_per_seed: float = 0  # with every method, and the usual number of items
    for_retrieval: float = 0  # the share of a longer run's time that it may take

    @property
    def deadline(self) -> float:
        """For scoring, on `time.monotonic`."""
        return self.start + 60 * self.minutes - REPORTING

    def minutes_for(self, seeds: int, seeds_done: int) -> int:
        """By the estimate, or by how long this run has taken if that is more."""
        estimated = self.overhead + LOADING + seeds * self.seconds_per_seed
        measured = (time.monotonic() - self.start) * seeds / seeds_done
        seconds = max(1.25 * estimated, measured) / (1 - self.for_retrieval)
        return ceil(max(seconds / 60, self.minutes + 1))


def fit_to_time(least: Experiment, task: Task, clock: Clock, options: RunOptions) -> tuple[Experiment, Size | None]:
    """The largest run that the time allows, with word of what it leaves out, and any with the nearest examples."""
    usual, fewest = sizes(least, options)
    left = clock.deadline - time.monotonic()
    clock.overhead, clock.seconds_per_seed = 60 * clock.minutes - left, sum(usual.seconds_per_seed.values())
    clock.for_retrieval = FOR_RETRIEVAL if _can_retrieve(least, task) else 0
    size, nearest = with_retrieval(largest_within(usual, fewest, left), task, left, options)
    experiment = size.experiment
    if experiment.methods != least.methods:
        enough = ceil(1.25 * (clock.overhead + fewest.seconds) / 60)
        warn(f"Channel scoring is left out for want of time. To have it, give --minutes {enough}")
    items = min(int(experiment.n_eval), len(task.test))
    runs = f"{len(experiment.seeds)} seeds (draws of demonstrations) of {items} test items each"
    seconds = clock.overhead + size.seconds
    if nearest:
        seconds += nearest.seconds
        runs += f", and {len(nearest.experiment.seeds)} more with the examples that are nearest to each text"
    about = f"about {duration(seconds)}, or less if scores are stored"
    if is_served(experiment):
        print(f"A server's speed is not known, so seeds of {items} items run until the time is up.", file=sys.stderr)
    elif size.seconds > left:
        warn(
            f"--minutes {clock.minutes:g} cannot be kept. The smallest run, {runs}, takes {about}. Ctrl-C stops it. "
            "A smaller --model, shorter texts or fewer classes would take less."
        )
    else:
        print(f"{runs}: {about}.", file=sys.stderr)
    if len(task.classes) > experiment.ks[0]:
        warn(f"{experiment.ks[0]} demonstrations cannot show all {len(task.classes)} classes, so labels may help less.")
    return experiment, nearest


def _score_quietly(experiment: Experiment, options: RunOptions) -> None:
    """One bar stands for all the seeds' own, and notes are given once, for all of them."""
    with redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore", category=IclWarning):
        Plan([experiment], options).run()


def run_until(deadline: float, experiment: Experiment, options: RunOptions) -> tuple[Experiment, pd.DataFrame]:
    """Score seed after seed, while another can end by `deadline` on `time.monotonic`. Returns what was run, too."""
    times: list[float] = []
    bar_format = "Scoring {percentage:3.0f}%|{bar}| {n}/{total} seeds, {remaining} left"
    with tqdm(total=len(experiment.seeds), bar_format=bar_format, file=sys.stderr, smoothing=0.1) as bar:
        for seed in experiment.seeds:
            start = time.monotonic()
            # The first seed also loads the model, and says little of the others.
            if len(times) >= MIN_SEEDS and start + 1.2 * max(times[1:]) > deadline:
                break
            if len(times) == 1 and start - times[0] < deadline < start + 2 * times[0]:
                bar.write(f"Note: The first seed took {duration(times[0])}, so the run may overrun.", file=sys.stderr)
            _score_quietly(experiment.replace(seeds=[seed]), options)
            times.append(time.monotonic() - start)
            bar.update()
    if len(times) < len(experiment.seeds):
        warn(f"The run stopped after {len(times)} seeds, to end on time.")
    done = experiment.replace(seeds=experiment.seeds[: len(times)])
    return done, Plan([done], options).run()


def run_both(
    deadline: float, experiment: Experiment, nearest: Size | None, options: RunOptions
) -> tuple[Experiment, pd.DataFrame, pd.DataFrame | None]:
    """As `run_until`, and then the scores with the nearest examples, unless a slow machine has used up their time."""
    if nearest is None:
        return *run_until(deadline, experiment, options), None
    done, scores = run_until(deadline - nearest.seconds, experiment, options)
    if time.monotonic() + nearest.seconds / 2 > deadline:
        warn("The nearest examples are left out, to end on time.")
        return done, scores, None
    _, retrieved = run_until(deadline, nearest.experiment, options)
    return done, scores, retrieved
