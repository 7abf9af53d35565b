"""Checking that today's code computes the published scores."""

import random
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from icl.cells import CELL, Cell
from icl.common.errors import IclError, IclWarning, unknown
from icl.engines.dispatch import open_engine
from icl.experiment import Job
from icl.models.options import RunOptions
from icl.store.published import Published, published
from icl_tools.grid import job_of

TOLERANCE = 1e-3  # nats a token
_DESCRIPTION = ["item", "option", "label", "is_gold", "target_tokens", "k_kept"]


@dataclass(frozen=True)
class Outcome:
    status: str  # "ok", "MISMATCH" or "skipped"
    detail: str


def _check(job: Job, rows: pd.DataFrame, items: list[int]) -> Outcome:
    cell, prompts = job.cell, job.prompts
    name = f"{cell.model} {cell.task} {cell.variant} {cell.template} {cell.method} k={cell.k} seed={cell.seed}"
    if cell.selection != "sampled":
        name += f" {cell.selection}"
    ranked = rows.sort_values(["rank", "option"])
    order = prompts.task.item_order(cell.seed)[: rows["item"].nunique()]
    rebuilt = pd.DataFrame(prompts.build(order)[0])
    if rebuilt[_DESCRIPTION].to_numpy().tolist() != ranked[_DESCRIPTION].to_numpy().tolist():
        return Outcome("MISMATCH", f"{name}: its items, answers or token counts differ")
    stored = pd.concat(ranked[ranked["item"] == item] for item in items)
    options = RunOptions(dtype=cell.dtype, engine="plain")
    with open_engine(job.model, options) as engine:
        [(_, nll)] = engine.score_batches(iter([(cell, prompts.build(items)[1])]))
    gap = np.max(np.abs(stored["nll"].to_numpy() - nll) / stored["target_tokens"].to_numpy())
    return Outcome(
        "ok" if gap <= TOLERANCE else "MISMATCH", f"{name}: {len(nll)} scores differ by at most {gap:.1e} a token"
    )


def _cells_of(book: Published, models: Sequence[str]) -> list[tuple[Cell, pd.DataFrame]]:
    """Each cell of these models, or of all, with its scores."""
    known = list(book.manifest["models"])
    chosen = [book.name_of(model) for model in models] or known
    for model in set(chosen) - set(known):
        raise unknown("published model", model, known)
    cells = []
    for key, rows in book.scores[book.scores["model"].isin(chosen)].groupby(CELL):
        cell = Cell(*key)
        cells.append((cell._replace(k=int(cell.k), seed=int(cell.seed)), rows))
    return cells


def verify(book: Published, cells: int, items: int, seed: int, models: Sequence[str] = ()) -> Iterator[Outcome]:
    """Rescore some items of random cells with the plain engine. A cell that lacks a source gives way to another."""
    chance = random.Random(seed)
    candidates = _cells_of(book, models)
    chance.shuffle(candidates)
    unusable: set[str] = set()
    chosen: list[tuple[Job, pd.DataFrame]] = []
    for cell, rows in candidates:
        if len(chosen) == cells:
            break
        if unusable & {cell.model, cell.task, cell.corpus}:
            continue
        job = job_of(cell, book)
        for (heading, name), find in job.ingredients(book).items():
            try:
                same = find() == book.manifest[heading][name]["fingerprint"]
                problem = "" if same else f"Your copy of {name} is not the one behind the published results."
            except IclError as error:
                problem = str(error).replace("\n", " ")
            if problem:
                unusable.add(name)
                yield Outcome("skipped", problem)
                break
        else:
            chosen.append((job, rows))
    for job, rows in sorted(chosen, key=lambda pair: pair[0].cell.model):  # each model is loaded once
        scored = rows["item"].unique().tolist()
        yield _check(job, rows, chance.sample(scored, min(items, len(scored))))


def report(cells: int, items: int, seed: int | None, models: Sequence[str]) -> bool:
    """Print each outcome as it comes, and then the tally. Returns whether every cell matches."""
    seed = random.randrange(10**6) if seed is None else seed
    tally: Counter[str] = Counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", IclWarning)  # a different copy is reported as a skip
        for outcome in verify(published(), cells, items, seed, models):
            tally[outcome.status] += 1
            print(f"{outcome.status:9}{outcome.detail}", flush=True)
    if not tally["ok"] + tally["MISMATCH"]:
        raise IclError("Nothing could be verified. Set ICL_DATA to a folder with the datasets, or check the network.")
    print(f"Cells that match: {tally['ok']} of {tally['ok'] + tally['MISMATCH']} (--seed {seed}).")
    return not tally["MISMATCH"]
