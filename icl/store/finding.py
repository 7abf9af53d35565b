"""Giving each job of a run the scores that exist already: the published ones, and those in the user's store."""

from typing import TYPE_CHECKING

import numpy as np

from icl.models.checkpoint import Checkpoint
from icl.models.server import ServedCheckpoint
from icl.store.keys import keys_of
from icl.store.published import Ingredient, Published
from icl.store.rows import Rows
from icl.store.scores import Store
from icl.store.trials import Trial

if TYPE_CHECKING:
    from icl.experiment import Job

UNSTORED = ""  # the key of scores that are not kept


class Finder:
    """Published scores come first, unless the model or the data at hand turns out to be another than theirs."""

    def __init__(self, book: Published, store: Store, fresh: bool, download_weights: bool) -> None:
        self._book, self._store, self._fresh, self._download_weights = book, store, fresh, download_weights
        self._unlike_published: set[Ingredient] = set()
        self._trials: dict[object, Trial] = {}

    def find(self, jobs: list["Job"]) -> None:
        """Sets each job's `rows`, and its `keys` unless all its scores are published."""
        for job in jobs:
            if isinstance(job.model, ServedCheckpoint) and job.model not in self._trials:
                self._trials[job.model] = Trial(job.model, self._store)
            if job.data.is_loaded and job.data.is_built_in:
                self._compare({("tasks", job.cell.task): job.task.fingerprint})

        # Loading for one job may show that a model or dataset is not the published one, which reopens other jobs.
        waiting = [job for job in jobs if not self._take_published(job)]
        while waiting:
            for job in waiting:  # whatever can be refused is, before any model's weights are fetched
                job.prompts.draw_for(job.items[0])
            for job in waiting:
                self._find_stored(job)
            waiting = [job for job in jobs if not job.keys and self._published(job) is None]
        for job in jobs:
            if job.keys and (scores := self._published(job)) is not None:
                job.rows.add(scores, job.items)
        for model, trial in self._trials.items():
            trial.check_answered(is_needed=any(job.model is model and job.rows.missing for job in jobs))

    def revision(self, job: "Job") -> str | None:
        """The commit behind the scores, if the model is of the Hub."""
        if not isinstance(job.model, Checkpoint):
            return None
        if job.keys:
            return job.model.revision
        revision: str | None = self._book.manifest["models"][self._book.name_of(job.cell.model)].get("revision")
        return revision

    def _compare(self, fingerprints: dict[Ingredient, str]) -> None:
        for ingredient in self._book.differences(fingerprints) - self._unlike_published:
            self._unlike_published.add(ingredient)
            self._book.note_difference(*ingredient)

    def _published(self, job: "Job") -> np.ndarray | None:
        if self._fresh or not (job.data.is_built_in and isinstance(job.model, Checkpoint)):
            return None
        return None if self._unlike_published & job.ingredients(self._book).keys() else self._book.find(job.cell)

    def _take_published(self, job: "Job") -> bool:
        """Whether all the job's items are published. It then needs no dataset and no model."""
        if (scores := self._published(job)) is None:
            return False
        items = job.sample.among(scores, split_size=self._book.manifest["tasks"][job.cell.task]["items"])
        if items:
            job.rows = Rows(items)
            job.rows.add(scores, items)
        return bool(items)

    def _find_stored(self, job: "Job") -> None:
        job.rows = Rows(job.items)
        # A model in memory has no fingerprint. Weights that are not here have no scores, so an estimate needs none.
        if not isinstance(job.model, Checkpoint) or not (self._download_weights or job.model.has_weights):
            job.keys = {UNSTORED: job.items}
            return
        fingerprints = {ingredient: find() for ingredient, find in job.ingredients(self._book).items()}
        self._compare(fingerprints)
        find_keys = self._trials[job.model].keys_of if job.is_served else keys_of
        job.keys = find_keys(job.prompts, job.items, fingerprints.values())
        if not self._fresh:
            for key, items in job.keys.items():
                for scores in self._store.find(key, job.cell, job.data.is_built_in):
                    job.rows.add(scores, items)
