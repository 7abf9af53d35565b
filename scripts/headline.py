"""The README's figure, from the published results: `python -m scripts.headline FILE`."""

import io
import sys
import warnings

import numpy as np
from matplotlib import image

from icl.analysis.summaries import AVERAGE, summarise
from icl.common.errors import IclWarning
from icl.experiment import Experiment
from icl.plot import figures


def draw(path: str) -> None:
    experiment = Experiment(tasks="paper")
    with warnings.catch_warnings(action="ignore", category=IclWarning):  # the book has the note on items that were cut
        summary = summarise(experiment.run())
    panels = []
    for kind, rows in summary[summary["task"] == AVERAGE].groupby("kind"):
        title = f"{kind.capitalize()} ({rows['tasks'].max()} tasks)"
        panel = figures.bars(rows.assign(setting=rows["method"]), experiment.variants, title)
        panels.append(image.imread(io.BytesIO(figures.png(panel))))
    image.imsave(path, np.hstack(panels), metadata={"Software": ""})


if __name__ == "__main__":
    draw(sys.argv[1])
