"""What chapters need besides scores, written to results/pages: `python -m scripts.pages`."""

import pandas as pd

from icl.experiment import jobs_of
from icl.selections import SELECTIONS
from icl.store.published import FOLDER
from icl_tools.book import recorded
from icl_tools.book.pages import neighbours
from icl_tools.book.parameter_files import PUBLISHED, for_book
from icl_tools.grid import published_grid
from scripts.machine import describe_machine


def publish_shown_labels() -> None:
    retrieving = [experiment for experiment in published_grid() if "nearest" in experiment.selections]
    jobs = jobs_of([experiment.replace(selections=list(SELECTIONS)) for experiment in retrieving])
    (FOLDER / neighbours.FILE).parent.mkdir(exist_ok=True)
    pd.concat(map(neighbours.from_prompts, jobs)).to_parquet(FOLDER / neighbours.FILE, index=False)


def publish_outputs() -> None:
    for section in for_book(PUBLISHED):
        if section.name in recorded.CHAPTERS and not recorded.find(section):
            recorded.publish(section, describe_machine())


if __name__ == "__main__":
    publish_shown_labels()
    publish_outputs()
