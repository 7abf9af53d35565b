"""The parameter file of the published results, as experiments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from icl.cells import Cell
from icl.experiment import Experiment, Job, jobs_of
from icl.store import published


def read_grid(path: Path) -> dict[str, list[Experiment]]:
    grid = yaml.safe_load(path.read_text(encoding="utf-8"))
    return {step: [Experiment(**grid["common"] | part) for part in parts] for step, parts in grid["steps"].items()}


def published_grid() -> list[Experiment]:
    """The steps that have been scored."""
    steps, files = read_grid(published.FOLDER / "grid.yml"), published.published().manifest["files"]
    return [
        experiment for step, experiments in steps.items() if f"{step}.parquet" in files for experiment in experiments
    ]


def job_of(cell: Cell, book: published.Published) -> Job:
    """The job behind a published cell."""
    experiment = Experiment(
        models=cell.model,
        tasks=cell.task,
        selections=cell.selection,
        variants=cell.variant,
        methods=cell.method,
        templates=cell.template,
        ks=cell.k,
        seeds=cell.seed,
        separators="auto" if cell.separators == "turns" else cell.separators,
        corpus=cell.corpus or "auto",
        protocol=cell.protocol,
    )
    [job] = jobs_of([experiment], cell.dtype, book)
    return job


def grid_for(models: Sequence[str] | str, among: str = "paper", **changes: Any) -> list[Experiment]:
    """Each model's part of the published grid, on the tasks `among`. Any other model gets the first one's.

    Only sampled demonstrations count. A change of None is no change.
    """
    known = set(Experiment(tasks=among).tasks)
    grid = [one for one in published_grid() if set(one.tasks) <= known and one.selections == ["sampled"]]
    changes = {name: value for name, value in changes.items() if value is not None}
    experiments = []
    for model in Experiment(models=models).models:
        name = published.published().name_of(str(model))
        own = [e for e in grid if name in e.models] or [e for e in grid if e.models == grid[0].models]
        experiments += [experiment.replace(models=[model], **changes) for experiment in own]
    return experiments
