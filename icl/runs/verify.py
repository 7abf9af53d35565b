"""Checking that today's code computes the published scores."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from icl.common.errors import IclError, unknown
from icl.prompts.cell import CELL, Cell
from icl.runs.published import Published
from icl.runs.sources import Sources
from icl.scoring.options import RunOptions

TOLERANCE = 1e-3  # nats a token
_DESCRIPTION = ["item", "option", "label", "is_gold", "target_tokens", "k_kept"]


@dataclass(frozen=True)
class Outcome:
    status: str  # "ok", "MISMATCH" or "skipped"
    detail: str


def _check(cell: Cell, rows: pd.DataFrame, items: list[int], sources: Sources) -> Outcome:
    from icl.scoring.local import LocalScorer

    name = f"{cell.model} {cell.task} {cell.variant} {cell.template} {cell.method} k={cell.k} seed={cell.seed}"
    prompts = sources.prompts(cell)
    ranked = rows.sort_values(["rank", "option"])
    order = prompts.task.item_order(cell.seed)[: rows["item"].nunique()]
    rebuilt = pd.DataFrame(prompts.build(order)[0])
    if rebuilt[_DESCRIPTION].to_numpy().tolist() != ranked[_DESCRIPTION].to_numpy().tolist():
        return Outcome("MISMATCH", f"{name}: its items, answers or token counts differ")
    stored = pd.concat(ranked[ranked["item"] == item] for item in items)
    options = RunOptions(dtype=cell.dtype, engine="plain")
    nll = LocalScorer(sources.checkpoint(cell.model, cell.method), options).score(prompts.build(items)[1])
    gap = np.max(np.abs(stored["nll"].to_numpy() - nll) / stored["target_tokens"].to_numpy())
    return Outcome(
        "ok" if gap <= TOLERANCE else "MISMATCH", f"{name}: {len(nll)} scores differ by at most {gap:.1e} a token"
    )


def _cells_of(published: Published, models: Sequence[str]) -> list[tuple[Cell, pd.DataFrame]]:
    """Each cell of these models, or of all, with its scores."""
    known = list(published.manifest["models"])
    chosen = [published.name_of(model) for model in models] or known
    for model in set(chosen) - set(known):
        raise unknown("published model", model, known)
    cells = []
    for key, rows in published.scores[published.scores["model"].isin(chosen)].groupby(CELL):
        cell = Cell(*key)
        cells.append((cell._replace(k=int(cell.k), seed=int(cell.seed)), rows))
    return cells


def verify(published: Published, cells: int, items: int, seed: int, models: Sequence[str] = ()) -> Iterator[Outcome]:
    """Rescore some items of random cells with the plain engine. A cell that lacks a source gives way to another."""
    chance, sources = random.Random(seed), Sources(published)
    candidates = _cells_of(published, models)
    chance.shuffle(candidates)
    unusable: set[str] = set()
    chosen: list[tuple[Cell, pd.DataFrame]] = []
    for cell, rows in candidates:
        if len(chosen) == cells:
            break
        if unusable & {cell.model, cell.task, cell.corpus}:
            continue
        for heading, name, find in sources.ingredients(cell):
            try:
                same = find() == published.manifest[heading][name]["fingerprint"]
                problem = "" if same else f"Your copy of {name} is not the one behind the published results."
            except IclError as error:
                problem = str(error).replace("\n", " ")
            if problem:
                unusable.add(name)
                yield Outcome("skipped", problem)
                break
        else:
            chosen.append((cell, rows))
    for cell, rows in sorted(chosen, key=lambda pair: pair[0].model):  # each model is loaded once
        scored = rows["item"].unique().tolist()
        yield _check(cell, rows, chance.sample(scored, min(items, len(scored))), sources)
