"""The README's figure, which is the front page's: `python -m scripts.headline FILE`."""

import sys
import warnings
from pathlib import Path

import icl
from icl import plot
from icl.plot.theme import png
from icl_tools.book.notebooks import Section
from icl_tools.book.parameter_files import PUBLISHED, for_section


def draw(path: Path) -> None:
    experiments, _ = Section("index", for_section(PUBLISHED, "index")).experiments()
    with warnings.catch_warnings(action="ignore", category=icl.IclWarning):  # the book has the note on cut items
        summary = icl.summarise(icl.run(*experiments))
    path.write_bytes(png(plot.bars(summary, paper=plot.paper_scores(3, "GPT-2 Large"))))


if __name__ == "__main__":
    draw(Path(sys.argv[1]))
