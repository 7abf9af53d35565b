"""Running cells: find what is published or stored, score the rest in batches, and keep each batch as it ends."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from tqdm import tqdm

from icl.common.errors import IclError
from icl.prompts.cell import Cell
from icl.prompts.draws import draw
from icl.prompts.layout import Request
from icl.runs import notes
from icl.runs.cells import Sample
from icl.runs.jobs import Job, gather
from icl.runs.sources import Sources
from icl.runs.store import SCORES, Store
from icl.scoring.checkpoint import Checkpoint
from icl.scoring.dispatch import score_all, try_server
from icl.scoring.options import RunOptions

Entry = tuple[Cell, Sample]
_BAR = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} tokens, {remaining} left"


class Plan:
    """The work that some cells need. Making a plan checks them all, and scores nothing."""

    def __init__(self, wanted: list[Entry], sources: Sources, options: RunOptions) -> None:
        self.sources, self.options, self.store = sources, options, Store()
        jobs = self._jobs(wanted)
        # Loading for one cell may show that the model or data is not the published one, which reopens other cells.
        while reopened := [entry for entry, job in jobs.items() if self._is_wrongly_published(job)]:
            jobs |= self._jobs(reopened)
        self.jobs = list(jobs.values())
        for checkpoint in self._by_model():
            try_server(checkpoint)

    def _is_wrongly_published(self, job: Job) -> bool:
        return job.is_published and not self.sources.may_use_published(job.cell)

    def _published(self, cell: Cell) -> np.ndarray | None:
        usable = not self.options.fresh and self.sources.may_use_published(cell)
        return self.sources.published.find(cell) if usable else None

    def _jobs(self, entries: list[Entry]) -> dict[Entry, Job]:
        published = {entry: self._published_job(*entry) for entry in entries}
        for (cell, _), job in published.items():  # whatever can be refused is, before any model's weights are fetched
            if not job:
                draw(self.sources.task(cell.task), cell.k, cell.seed)
                self.sources.vocabulary(cell)
        return {entry: job or self._own_job(*entry) for entry, job in published.items()}

    def _published_job(self, cell: Cell, sample: Sample) -> Job | None:
        """The cell, if all its wanted items are published. It then needs no dataset and no model."""
        if (scores := self._published(cell)) is None:
            return None
        split_size = self.sources.published.manifest["tasks"][cell.task]["items"]
        if not (items := sample.among(scores, split_size)):
            return None
        job = Job(cell, items, is_published=True)
        job.add(scores)
        return job

    def _own_job(self, cell: Cell, sample: Sample) -> Job:
        items = sample.of(self.sources.task(cell.task), cell.seed)
        job = Job(cell, items, self.sources.identity(cell))
        if not self.options.fresh:
            for batch in self.store.find(job.identity, cell):
                job.add(batch)
        if (scores := self._published(cell)) is not None:
            job.add(scores)
            job.is_published = True
        return job

    def _by_model(self) -> dict[Checkpoint, list[Job]]:
        """The jobs that have work left. Those that differ only in k are neighbours, since they begin alike."""
        by_model: dict[Checkpoint, list[Job]] = {}
        for job in sorted(self.jobs, key=lambda job: (job.cell._replace(k=0), job.cell.k)):
            if job.missing:
                checkpoint = self.sources.checkpoint(job.cell.model, job.cell.method)
                by_model.setdefault(checkpoint, []).append(job)
        return by_model

    def tokens_left(self, job: Job) -> int:
        if not job.missing:
            return 0
        is_served = self.sources.checkpoint(job.cell.model, job.cell.method).source.server is not None
        shared = not is_served and self.options.engine != "plain"
        return self.sources.prompts(job.cell).tokens(job.missing, shared)

    def run(self) -> pd.DataFrame:
        scores = self.complete()[SCORES]
        scores.attrs["revisions"] = self._revisions()
        return scores

    def _revisions(self) -> dict[str, str]:
        """The commit behind the scores of each model of the Hub."""
        revisions = {}
        for job in {job.cell.model: job for job in self.jobs}.values():
            model, published = job.cell.model, self.sources.published
            if job.is_published:
                revisions[model] = published.manifest["models"][published.name_of(model)].get("revision")
            else:
                revisions[model] = self.sources.checkpoint(model, job.cell.method).revision
        return {model: commit for model, commit in revisions.items() if commit}

    def complete(self) -> pd.DataFrame:
        """All the scores, in the columns that are stored."""
        if by_model := self._by_model():
            self._score_missing(by_model)
        scores = gather(self.jobs)
        notes.note_cuts(scores)
        notes.note_lost_demonstrations(scores)
        notes.note_ties([job for job in self.jobs if job.identity], self.sources, self.options.dtype)
        return scores

    def _score_missing(self, by_model: dict[Checkpoint, list[Job]]) -> None:
        self.store.check_writable()
        jobs = [job for own in by_model.values() for job in own]
        tokens = [self.tokens_left(job) for job in jobs]
        per_item = {job.cell: left / len(job.missing) for job, left in zip(jobs, tokens, strict=True)}
        total = sum(tokens)
        with tqdm(total=total, desc="Scoring", unit_scale=True, bar_format=_BAR, smoothing=0.05, delay=0.001) as bar:
            for checkpoint, own in by_model.items():
                for job, batch in self._score(checkpoint, own):
                    self.store.keep(job.identity, batch)
                    job.add(batch)
                    done = per_item[job.cell] * batch["item"].nunique()
                    bar.update(min(done, total - bar.n))

    def _score(self, checkpoint: Checkpoint, jobs: list[Job]) -> Iterator[tuple[Job, pd.DataFrame]]:
        for (job, batch), nll in score_all(checkpoint, self.options, partial(self._batches, jobs)):
            cell = job.cell
            if not np.isfinite(nll).all():
                remedy = "Check its weights." if cell.dtype == "float32" else "Try dtype='float32' or 'bfloat16'."
                raise IclError(f"{cell.model} gave a loss that is not a number, with dtype {cell.dtype}. {remedy}")
            yield job, batch.assign(nll=nll, **cell._asdict())

    def _batches(self, jobs: list[Job], size: int) -> Iterator[tuple[tuple[Job, pd.DataFrame], list[Request]]]:
        for job in jobs:
            prompts, missing = self.sources.prompts(job.cell), job.missing
            rank = {item: i for i, item in enumerate(prompts.task.item_order(job.cell.seed))}
            for start in range(0, len(missing), size):
                rows, requests = prompts.build(missing[start : start + size])
                batch = pd.DataFrame([row | {"rank": rank[row["item"]]} for row in rows])
                yield (job, batch), requests
