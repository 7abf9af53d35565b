"""What the authors' cut at 1,024 tokens does to each task. It needs the datasets, so the manifest keeps the counts."""

import numpy as np

from icl.experiment import Experiment, jobs_of
from icl.prompts import how_many_fit


def authors_window() -> dict[str, dict[str, float]]:
    """For each task, the share of prompts that are cut, and the mean number of demonstrations left whole."""
    kept: dict[str, list[int]] = {}
    experiment = Experiment(tasks="paper", variants="gold", methods="channel", protocol="authors")
    for job in jobs_of([experiment]):
        draw, layout = job.prompts.shared, job.prompts.layout
        latest_first = [len(layout.demonstration(d, first=i == 0)) for i, d in enumerate(draw.varied)][::-1]
        kept.setdefault(job.cell.task, []).extend(
            how_many_fit(latest_first, layout.window - len(context) - len(target))
            for item in draw.items
            for context, target in layout.pairs(item, first=False)[0]
        )
    return {
        task: {
            "cut_prompts": round(float(np.mean(np.array(counts) < experiment.ks[0])), 5),
            "whole_demonstrations": round(float(np.mean(counts)), 3),
        }
        for task, counts in kept.items()
    }
