"""Running cells: find what is published or stored, score the rest in batches, and keep each batch as it ends."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from tqdm import tqdm

from icl import demonstrations
from icl.cells import CELL, Cell
from icl.errors import IclError, warn
from icl.models.checkpoint import Checkpoint
from icl.prompts import Request
from icl.scoring.dispatch import score_all
from icl.scoring.options import RunOptions
from icl.sources import Sources
from icl.store import SCORES, STORED, Store
from icl.tasks.task import Task


@dataclass(frozen=True)
class Sample:
    """Which evaluation rows to score: exact `items`, or else the first `size` of a seed's list (None: all of it)."""

    size: int | None
    items: list[int] | None

    def of(self, task: Task, seed: int) -> list[int]:
        if self.items and max(self.items) >= len(task.test):
            raise IclError(f"{task.name} has no item {max(self.items)}. Choose items from 0 to {len(task.test) - 1}.")
        return self.items or task.item_order(seed)[: self.size]

    def among(self, scores: pd.DataFrame, split_size: int) -> list[int] | None:
        """The same rows, read from the ranks of published scores. None if those do not hold them all."""
        ranked: list[int] = pd.unique(scores["item"].to_numpy()[scores["rank"].to_numpy().argsort()]).tolist()
        if self.items:
            return self.items if set(self.items) <= set(ranked) else None
        return ranked[: self.size] if len(ranked) >= min(self.size or split_size, split_size) else None


@dataclass
class Job:
    """One cell: the items that are wanted, and the scores at hand."""

    cell: Cell
    items: list[int]
    found: list[pd.DataFrame]
    identity: str = ""
    missing: list[int] = field(init=False)

    def __post_init__(self) -> None:
        have = {item for batch in self.found for item in batch["item"].tolist()}
        self.missing = [item for item in self.items if item not in have]


def _gather(jobs: list[Job]) -> pd.DataFrame:
    """The wanted items of every job, in order, each with its newest scores and under the job's own names."""
    numbers = np.arange(len(jobs))
    found = pd.concat([batch for job in jobs for batch in job.found], ignore_index=True).drop(columns=CELL)
    found["job"] = np.repeat(numbers, [sum(map(len, job.found)) for job in jobs])
    wanted = pd.DataFrame([job.cell for job in jobs]).assign(job=numbers)
    wanted = wanted.take(np.repeat(numbers, [len(job.items) for job in jobs]))
    wanted = wanted.assign(item=np.concatenate([job.items for job in jobs]), place=np.arange(len(wanted)))
    scores = wanted.merge(found.drop_duplicates(["job", "item", "option"], keep="last"), on=["job", "item"])
    return scores.sort_values(["place", "option"], ignore_index=True)[STORED]


class Plan:
    def __init__(self, cells: list[Cell], sample: Sample, sources: Sources, options: RunOptions) -> None:
        self.sample, self.sources, self.options, self.store = sample, sources, options, Store()
        jobs: dict[Cell, Job] = {}
        # Loading for one cell may show that the model or data is not the published one, which reopens other cells.
        while pending := [
            cell for cell in cells if cell not in jobs or not (jobs[cell].identity or sources.may_use_published(cell))
        ]:
            jobs |= {cell: self._job(cell) for cell in pending}
        self.jobs = list(jobs.values())

    def _published(self, cell: Cell) -> pd.DataFrame | None:
        usable = not self.options.fresh and self.sources.may_use_published(cell)
        return self.sources.published.find(cell) if usable else None

    def _job(self, cell: Cell) -> Job:
        if (scores := self._published(cell)) is not None:
            split_size = self.sources.published.manifest["tasks"][cell.task]["items"]
            if items := self.sample.among(scores, split_size):
                return Job(cell, items, [scores])
        task = self.sources.task(cell.task)
        demonstrations.draw(task, cell.k, cell.seed)  # refuses too large a k before a model is fetched
        items, identity = self.sample.of(task, cell.seed), self.sources.identity(cell)
        found = [] if self.options.fresh else self.store.find(identity)
        if (scores := self._published(cell)) is not None:
            found.append(scores)
        return Job(cell, items, found, identity)

    def tokens_left(self, job: Job) -> int:
        return self.sources.prompts(job.cell).tokens(job.missing) if job.missing else 0

    def run(self) -> pd.DataFrame:
        return self.complete()[SCORES]

    def complete(self) -> pd.DataFrame:
        """All the scores, in the columns that are stored."""
        if tokens := {job.cell: self.tokens_left(job) for job in self.jobs if job.missing}:
            self.store.check_writable()
            bar_format = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} tokens, {remaining} left"
            total = sum(tokens.values())
            with tqdm(
                total=total, desc="Scoring", unit_scale=True, bar_format=bar_format, smoothing=0.05, delay=0.001
            ) as bar:
                for job, batch in self._score():
                    self.store.keep(job.identity, batch)
                    job.found.append(batch)
                    bar.update(min(total - bar.n, tokens[job.cell] * batch["item"].nunique() / len(job.missing)))
        scores = _gather(self.jobs)
        if cut := scores[scores["cut"]].groupby("task", sort=False)["item"].nunique().to_dict():
            counts = ", ".join(f"{count} of {task}" for task, count in cut.items())
            warn(f"Test items were cut to 254 tokens, or to the model's window: {counts}.")
        return scores

    def _score(self) -> Iterator[tuple[Job, pd.DataFrame]]:
        by_model: dict[Checkpoint, list[Job]] = {}
        for job in (job for job in self.jobs if job.missing):
            by_model.setdefault(self.sources.checkpoint(job.cell.model, job.cell.method), []).append(job)
        for checkpoint, jobs in by_model.items():
            for (job, batch), nll in score_all(checkpoint, self.options, partial(self._batches, jobs)):
                cell = job.cell
                if not np.isfinite(nll).all():
                    remedy = "Check its weights." if cell.dtype == "float32" else "Try dtype='float32' or 'bfloat16'."
                    raise IclError(f"{cell.model} gave a loss that is not a number, with dtype {cell.dtype}. {remedy}")
                yield job, batch.assign(nll=nll, **cell._asdict())

    def _batches(self, jobs: list[Job], size: int) -> Iterator[tuple[tuple[Job, pd.DataFrame], list[Request]]]:
        for job in jobs:
            prompts = self.sources.prompts(job.cell)
            rank = {item: i for i, item in enumerate(prompts.task.item_order(job.cell.seed))}
            for start in range(0, len(job.missing), size):
                rows, requests = prompts.build(job.missing[start : start + size])
                yield (job, pd.DataFrame(rows).assign(rank=[rank[row["item"]] for row in rows])), requests
