"""`icl run`: one notebook, to a page that stands alone, with its figures and tables."""

import glob
from pathlib import Path

from nbformat import NotebookNode

from icl.common.errors import IclError, warn
from icl_tools.book.notebooks import Section
from icl_tools.book.pages.html import NOTE, TERMINAL
from icl_tools.book.render import save
from icl_tools.estimate import Cost, cost
from icl_tools.outputs import Outputs


def dry_run(sections: list[Section]) -> Cost:
    plans = [plan for section in sections if (plan := section.plan())]
    if not plans:
        raise IclError("There is no experiment to estimate. Tag the cell that makes the icl.Experiment 'plan'.")
    return cost(plans)


def _files_of(name: str) -> list[str]:
    endings = [".ipynb", ".html", "-summary.csv", "-predictions.csv"]
    files = [glob.escape(name) + ending for ending in endings]
    files += ["summary.csv", f"figures/{glob.escape(name)}-*"]
    if name == "claims":
        files.append("verdicts.csv")
    return files


def _repeat_in_terminal(notebook: NotebookNode) -> None:
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            metadata = output.get("metadata", {})
            if NOTE in metadata:
                warn(metadata[NOTE])
            if TERMINAL in metadata:
                print(metadata[TERMINAL])


def run(section: Section, out: Path, parameter_file: Path | None = None) -> Path:
    """Returns the page."""
    outputs = Outputs(out, f"run {section.name}", _files_of(section.name), [parameter_file, *section.inputs])
    section.check()
    with outputs.writing() as scratch:
        notebook = section.execute(scratch, saves_scores=True)
        page = save(notebook, scratch / section.name, is_chapter=section.is_chapter)
    _repeat_in_terminal(notebook)
    return outputs.path(page.name)
