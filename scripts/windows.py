"""What the authors' cut at 1,024 tokens does to each task. It needs the datasets, so the manifest keeps the counts."""

import numpy as np

from icl.experiment import Experiment, wanted
from icl.prompts.layout import how_many_fit
from icl.runs.sources import Sources


def authors_window(sources: Sources) -> dict[str, dict[str, float]]:
    """For each task, the share of prompts that are cut, and the mean number of demonstrations left whole."""
    kept: dict[str, list[int]] = {}
    experiment = Experiment(tasks="paper", variants="gold", methods="channel", protocol="authors")
    for cell, _ in wanted([experiment], sources):
        prompts = sources.prompts(cell)
        layout = prompts.layout
        latest_first = [len(layout.demonstration(d, first=i == 0)) for i, d in enumerate(prompts.demos)][::-1]
        kept.setdefault(cell.task, []).extend(
            how_many_fit(latest_first, layout.window - len(context) - len(target))
            for item in prompts.items
            for context, target in layout.pairs(item, item.options, first=False)[0]
        )
    return {
        task: {
            "cut_prompts": round(float(np.mean(np.array(counts) < experiment.ks[0])), 5),
            "whole_demonstrations": round(float(np.mean(counts)), 3),
        }
        for task, counts in kept.items()
    }
