"""The parameter file of the published results, as experiments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from icl.experiment import Experiment
from icl.runs import published


def read_grid(path: Path) -> dict[str, list[Experiment]]:
    grid = yaml.safe_load(path.read_text(encoding="utf-8"))
    return {step: [Experiment(**grid["common"] | part) for part in parts] for step, parts in grid["steps"].items()}


def published_grid() -> list[Experiment]:
    """The steps that have been scored."""
    steps, files = read_grid(published.FOLDER / "grid.yml"), published.published().manifest["files"]
    return [
        experiment for step, experiments in steps.items() if f"{step}.parquet" in files for experiment in experiments
    ]


def grid_for(models: Sequence[str] | str, **changes: Any) -> list[Experiment]:
    """Each model's part of the published grid. Any other model gets the first one's. A change of None is no change."""
    grid = published_grid()
    changes = {name: value for name, value in changes.items() if value is not None}
    experiments = []
    for model in Experiment(models=models).models:
        name = published.published().name_of(model)
        own = [e for e in grid if name in e.models] or [e for e in grid if e.models == grid[0].models]
        experiments += [experiment.replace(models=[model], **changes) for experiment in own]
    return experiments
