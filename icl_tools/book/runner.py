"""The cells that `icl run` and `icl book` add to a notebook, so that its reader never meets them.

One at the top turns the package's warnings into notes on the page. One shows the chapter's conclusion, in the place
of the cell tagged `takeaway` or else at the end. For `icl run`, a last one saves the variable `scores` as tables.
"""

import os
from pathlib import Path
from typing import Any

import pandas as pd
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

import icl
from icl.common.errors import IclError, warn
from icl_tools.book.pages import html, tables
from icl_tools.book.pages.page import begin
from icl_tools.book.pages.takeaways import conclude

__all__ = ["ADDED", "begin", "conclude", "nothing_to_compare", "save_scores", "tags", "with_added_cells"]
ADDED = "added-by-icl"  # the tag of these cells


def tags(cell: NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", []))


def _calling(call: str) -> NotebookNode:
    """A cell that calls a function of this module, and changes none of the notebook's variables."""
    source = f"import {__name__}\n\n{__name__}.{call}"
    cell: NotebookNode = new_code_cell(source, metadata={"tags": [ADDED, "remove-input"]})
    return cell


def _first(cells: list[NotebookNode], tag: str) -> int | None:
    return next((i for i, cell in enumerate(cells) if tag in tags(cell)), None)


def with_added_cells(
    cells: list[NotebookNode], chapter: str | None, has_demonstrations: bool, saves_scores: bool
) -> list[NotebookNode]:
    """`chapter` names the conclusion. A run with no demonstrations ends after the cell tagged `scores`."""
    cells = list(cells)
    scored, takeaway = _first(cells, "scores"), _first(cells, "takeaway")
    conclusion = [_calling(f"conclude({chapter!r}, globals())")] if chapter else []
    if scored is not None and not has_demonstrations:
        cells[scored + 1 :] = [_calling("nothing_to_compare(scores)")]
    elif takeaway is not None:
        cells[takeaway : takeaway + 1] = conclusion
    else:
        cells += conclusion
    if saves_scores:
        cells.append(_calling("save_scores(globals())"))
    first_code = next((i for i, cell in enumerate(cells) if cell.cell_type == "code"), 0)
    cells.insert(first_code, _calling("begin()"))
    return cells


def nothing_to_compare(scores: pd.DataFrame) -> None:
    html.show(html.tag("p", "This run has no demonstrations, so there is nothing to compare.", class_="icl-note"))
    tables.summary(icl.summarise(scores))


def save_scores(variables: dict[str, Any]) -> None:
    """If the notebook leaves a frame of scores in `scores`, save its predictions and summary beside the page."""
    scores = variables.get("scores")
    if not isinstance(scores, pd.DataFrame) or "nll" not in scores:
        return
    try:
        predictions, summary = icl.predictions(scores), icl.summarise(scores)
    except IclError as error:  # the notebook itself has run well, and its page must not be lost
        warn(f"The variable `scores` is not saved as tables. {error}")
        return
    html.export(predictions, "{section}-predictions.csv")
    if not Path(os.environ[html.OUT]).with_name("summary.csv").exists():  # a page may have saved one of its own
        html.export_summary(summary)
