"""Running cells: find what is published or stored, score the rest in batches, and keep each batch as it ends."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from tqdm import tqdm

from icl.common.errors import IclError, warn
from icl.prompts.cell import CELL, Cell
from icl.prompts.draws import draw
from icl.prompts.layout import Request
from icl.runs.cells import Sample
from icl.runs.sources import Sources
from icl.runs.store import SCORES, STORED, Store
from icl.scoring.checkpoint import Checkpoint
from icl.scoring.dispatch import score_all
from icl.scoring.options import RunOptions


@dataclass
class Job:
    """One cell: the items that are wanted, and the scores at hand."""

    cell: Cell
    items: list[int]
    found: list[pd.DataFrame]
    identity: str = ""
    is_published: bool = False  # wholly or in part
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
    scores = scores.sort_values(["place", "option"], ignore_index=True)[STORED]
    if len({job.cell for job in jobs}) < len(jobs):  # two experiments have asked for one cell
        scores = scores.drop_duplicates([*CELL, "item", "option"], ignore_index=True)
    return scores


class Plan:
    """The work that some cells need. Making a plan checks them all, and scores nothing."""

    def __init__(self, wanted: list[tuple[Cell, Sample]], sources: Sources, options: RunOptions) -> None:
        self.sources, self.options, self.store = sources, options, Store()
        jobs = {entry: self._job(*entry) for entry in dict.fromkeys(wanted)}
        # Loading for one cell may show that the model or data is not the published one, which reopens other cells.
        while reopened := [entry for entry, job in jobs.items() if self._is_wrongly_published(job)]:
            jobs |= {entry: self._job(*entry) for entry in reopened}
        self.jobs = list(jobs.values())

    def _is_wrongly_published(self, job: Job) -> bool:
        return job.is_published and not self.sources.may_use_published(job.cell)

    def _published(self, cell: Cell) -> pd.DataFrame | None:
        usable = not self.options.fresh and self.sources.may_use_published(cell)
        return self.sources.published.find(cell) if usable else None

    def _job(self, cell: Cell, sample: Sample) -> Job:
        if (scores := self._published(cell)) is not None:
            split_size = self.sources.published.manifest["tasks"][cell.task]["items"]
            if items := sample.among(scores, split_size):
                return Job(cell, items, [scores], is_published=True)
        task = self.sources.task(cell.task)
        draw(task, cell.k, cell.seed)  # refuses too large a k before a model is fetched
        items, identity = sample.of(task, cell.seed), self.sources.identity(cell)
        found = [] if self.options.fresh else self.store.find(identity)
        if (scores := self._published(cell)) is not None:
            found.append(scores)
        return Job(cell, items, found, identity, is_published=scores is not None)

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
