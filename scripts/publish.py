"""Produce the published results from their parameter file: `python -m scripts.publish results/grid.yml`."""

import json
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from tqdm import tqdm

from icl.common.errors import IclWarning
from icl.common.files import replacing
from icl.experiment import Experiment, plan
from icl.grid import read_grid
from icl.prompts.cell import CELL, Cell
from icl.runs.published import Published
from icl.runs.sources import Sources
from icl.runs.store import FORMAT, STORED, read_table, write_table
from icl.scoring.options import RunOptions
from icl.scoring.trie import grow
from icl.tasks.catalogue import PAPER
from scripts.machine import describe_machine
from scripts.windows import authors_window


def _score(experiment: Experiment, folder: Path) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Test items were cut", IclWarning)  # the results record which
        return plan([experiment], RunOptions(device="cpu"), Sources(Published(folder))).complete()


def _record(manifest: dict[str, Any], name: str, scores: pd.DataFrame, sources: Sources) -> None:
    """Add a file to the manifest, with all that it was computed from."""
    tokens = 0
    for key, rows in scores.groupby(CELL, sort=False):
        cell = Cell(*(value.item() if hasattr(value, "item") else value for value in key))
        for (heading, source), found in sources.fingerprints(cell).items():
            if manifest[heading].setdefault(source, {"fingerprint": found})["fingerprint"] != found:
                sys.exit(f"Your {source} is not the manifest's. To publish from it, delete all the results first.")
        checkpoint = sources.checkpoint(cell.model, cell.method)
        manifest["models"][cell.model] |= {"revision": checkpoint.revision, "separators": checkpoint.separators}
        manifest["tasks"][cell.task]["items"] = len(sources.task(cell.task).test)
        if corpus := sources.corpus(cell.corpus):
            manifest["corpora"][cell.corpus]["sentences"] = len(corpus.sentences)
        tokens += len(grow(sources.prompts(cell).build(rows["item"].unique().tolist())[1]).token)
    counts = {"cells": len(scores[CELL].drop_duplicates()), "rows": len(scores), "tokens": tokens}
    manifest["files"][name] = counts | describe_machine()
    manifest["format"] = FORMAT
    if not manifest["authors_window"] and manifest["tasks"].keys() >= PAPER.keys():
        manifest["authors_window"] = authors_window(sources)


def publish(path: Path, workers: int) -> None:
    """Score each step, one process to a core, and write it beside `path`. Finished work is never done again."""
    folder = path.parent
    os.environ |= {"OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}  # for the workers
    with ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn")) as pool:
        for step, experiments in read_grid(path).items():
            parts = [whole.replace(tasks=task) for whole in experiments for task in whole.tasks]
            scores = pd.concat(tqdm(pool.map(_score, parts, [folder] * len(parts)), desc=step, total=len(parts)))
            published, name = Published(folder), f"{step}.parquet"
            if name in published.manifest["files"] and read_table(folder / name).equals(
                scores[STORED].reset_index(drop=True)
            ):
                continue
            _record(published.manifest, name, scores, Sources(published))
            write_table(folder / name, scores)
            with replacing(folder / "manifest.json") as file:
                file.write(json.dumps(published.manifest, indent=2).encode() + b"\n")


if __name__ == "__main__":
    publish(Path(sys.argv[1]), psutil.cpu_count(logical=False) or 1)
