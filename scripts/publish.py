"""Produce the published results from their parameter file: `python -m scripts.publish results/grid.yml`."""

import json
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import psutil
from tqdm import tqdm

from icl.cells import CELL
from icl.common.errors import IclWarning
from icl.common.files import replacing
from icl.engines.trie import TokenTree
from icl.experiment import Experiment, Plan, jobs_of
from icl.models.checkpoint import Checkpoint
from icl.models.options import RunOptions
from icl.store.published import Published
from icl.store.scores import FORMAT, read_table, write_table
from icl.tasks import PAPER
from icl_tools.grid import read_grid
from scripts.machine import describe_machine
from scripts.windows import authors_window


def _score(experiment: Experiment, folder: Path) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Test items were cut", IclWarning)  # the results record which
        return Plan([experiment], RunOptions(device="cpu"), Published(folder)).complete()


def _is_published(book: Published, name: str, parts: list[Experiment]) -> bool:
    """Whether the file of this name holds just these experiments' scores."""
    if name not in book.manifest["files"]:
        return False
    plan = Plan(parts, RunOptions(device="cpu"), book, download_weights=False)
    if any(job.keys for job in plan.jobs):
        return False
    with warnings.catch_warnings(action="ignore", category=IclWarning):
        return bool(read_table(book.folder / name).equals(plan.complete()))


def _write(book: Published, name: str, scores: pd.DataFrame, parts: list[Experiment]) -> None:
    """Write a step's file, and add it to the manifest with all that it was computed from."""
    manifest, tokens = book.manifest, 0
    for job in jobs_of(parts, book=book):
        cell = job.cell
        for (heading, source), find in job.ingredients(book).items():
            if manifest[heading].setdefault(source, {"fingerprint": find()})["fingerprint"] != find():
                sys.exit(f"Your {source} is not the manifest's. To publish from it, delete all the results first.")
        assert isinstance(job.model, Checkpoint)
        manifest["models"][cell.model] |= {"revision": job.model.revision, "separators": job.model.separators}
        manifest["tasks"][cell.task]["items"] = len(job.task.test)
        if cell.corpus:
            manifest["corpora"][cell.corpus]["sentences"] = len(job.load_corpus().sentences)
        tokens += len(TokenTree.of(job.prompts.build(job.items)[1]).token)
    counts = {"cells": len(scores[CELL].drop_duplicates()), "rows": len(scores), "tokens": tokens}
    manifest["files"][name] = counts | describe_machine()
    manifest["format"] = FORMAT
    if not manifest["authors_window"] and manifest["tasks"].keys() >= PAPER.keys():
        manifest["authors_window"] = authors_window()

    write_table(book.folder / name, scores)
    with replacing(book.folder / "manifest.json") as file:
        file.write(json.dumps(manifest, indent=2).encode() + b"\n")


def _missing_steps(path: Path, book: Published) -> dict[str, list[Experiment]]:
    """For each file that is still to be written, its experiments, one for each task."""
    steps = {
        f"{step}.parquet": [whole.replace(tasks=task) for whole in experiments for task in whole.tasks]
        for step, experiments in read_grid(path).items()
    }
    return {name: parts for name, parts in steps.items() if not _is_published(book, name, parts)}


def publish(path: Path, workers: int) -> None:
    """Score each step, one process to a core, and write it beside `path`. Finished work is never done again."""
    folder = path.parent
    steps = _missing_steps(path, Published(folder))
    os.environ |= {"OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}  # for the workers
    with ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn")) as pool:
        # One queue holds all the steps, so that no core waits for the last part of one.
        scored = pool.map(partial(_score, folder=folder), chain(*steps.values()))
        try:
            for name, parts in steps.items():
                scores = pd.concat(tqdm(islice(scored, len(parts)), desc=name, total=len(parts)))
                _write(Published(folder), name, scores, parts)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    publish(Path(sys.argv[1]), psutil.cpu_count(logical=False) or 1)
