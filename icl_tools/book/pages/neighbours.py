"""The labels that each test item's prompt showed. Those behind published scores are published too, with no text."""

from pathlib import Path

import pandas as pd

from icl.cells import CELL
from icl.experiment import Experiment, Job, PerModel, Plan, by_model
from icl.models.options import RunOptions
from icl.store.published import published

FILE = Path("pages", "shown-labels.parquet")  # in results/


def from_prompts(job: Job) -> pd.DataFrame:
    shown = [[demo.output for demo in job.prompts.demos(item)] for item in job.items]
    return pd.DataFrame({"item": job.items, "shown": shown}).assign(**job.cell._asdict())


def shown_labels(experiment: Experiment, per_model: PerModel | None = None, dtype: str = "float32") -> pd.DataFrame:
    """A row for each item of each cell. `shown` lists the labels of its demonstrations, in the prompt's order."""
    book = published()
    known = dict(list(pd.read_parquet(book.folder / FILE).groupby(CELL))) if (book.folder / FILE).is_file() else {}
    frames = []
    for job in Plan(by_model([experiment], per_model), RunOptions(dtype=dtype), download_weights=False).jobs:
        cell = job.cell._replace(model=book.name_of(job.cell.model))
        is_published = cell in known and not job.keys  # a job with keys has scores of its own
        frames.append(known[cell].assign(model=job.cell.model) if is_published else from_prompts(job))
    return pd.concat(frames, ignore_index=True)
