"""The README's figure, from the published results: `python -m scripts.headline FILE`."""

import sys
import warnings
from pathlib import Path

import icl
from icl import plot
from icl.plot.theme import png


def draw(path: Path) -> None:
    with warnings.catch_warnings(action="ignore", category=icl.IclWarning):  # the book has the note on cut items
        summary = icl.summarise(icl.Experiment(tasks="paper").run())
    path.write_bytes(png(plot.bars(summary)))


if __name__ == "__main__":
    draw(Path(sys.argv[1]))
