"""The README's figure, which is the front page's: `python -m scripts.headline FILE`."""

import sys
import warnings
from pathlib import Path

import icl
from icl.plot.theme import png
from icl.tasks import GROUPS
from icl_tools.book.notebooks import Section
from icl_tools.book.pages import front
from icl_tools.book.parameter_files import PUBLISHED, for_section


def draw(path: Path) -> None:
    experiments, _ = Section("index", for_section(PUBLISHED, "index")).experiments()
    with warnings.catch_warnings(action="ignore", category=icl.IclWarning):  # the book has the note on cut items
        scores = icl.run(*experiments)
    is_classic = scores["task"].isin(GROUPS["classic"])
    path.write_bytes(png(front.costs(scores[~is_classic], scores[is_classic])))


if __name__ == "__main__":
    draw(Path(sys.argv[1]))
