"""From an executed notebook to a chapter of the book, with the files that it offers."""

import os
import re
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell

from icl_tools.book.notebooks import Section
from icl_tools.book.pages.html import NUMBERS
from icl_tools.book.render import as_run, with_parameters
from icl_tools.book.runner import ADDED, tags

FINISHED = "icl_chapter"  # in the metadata of a notebook that is ready for Sphinx
_SET_UP = """\
# This notebook needs the book's package.
import importlib.util
import subprocess
import sys

if not importlib.util.find_spec("icl_tools"):
    {remedy}"""


def _set_up(repository: str) -> nbformat.NotebookNode:
    """`icl run` leaves this cell out, as it does the others that were added."""
    if repository:
        package = f"icl-companion @ git+{repository}"
        remedy = f'subprocess.run([sys.executable, "-m", "pip", "install", {package!r}], check=True)'
    else:
        remedy = """raise ModuleNotFoundError("Run `pip install .` in a clone of the book's repository.")"""
    cell: nbformat.NotebookNode = new_code_cell(_SET_UP.format(remedy=remedy), metadata={"tags": [ADDED]})
    return cell


def offered(section: Section, repository: str) -> nbformat.NotebookNode:
    """The notebook that a page offers, which repeats that page's run."""
    notebook = with_parameters(section.notebook, section.parameters)
    notebook.cells.insert(0, _set_up(repository))
    return notebook


def chapter(
    section: Section, executed: nbformat.NotebookNode, folder: Path, files: Path, repository: str = ""
) -> nbformat.NotebookNode:
    """Notebooks hold plain Markdown, for JupyterLab. What only Sphinx reads is added here.

    The chapter will stand in `folder`, and what it offers for download is written to `files`.
    """
    files.mkdir(parents=True, exist_ok=True)

    def download(text: str, name: str, content: str) -> str:
        (files / name).write_bytes(content.encode())
        return f"{{download}}`{text} <{Path(os.path.relpath(files / name, folder)).as_posix()}>`"

    notebook, cells, tables = as_run(executed), [], 0
    for cell in notebook.cells:
        cells.append(cell)
        if "exercise" in tags(cell):
            cell.source = f"````{{exercise}}\n{cell.source}\n````"
        for output in cell.get("outputs", []):
            if "text/html" in output.get("data", {}):
                output.data["text/html"] = re.sub(
                    r'\.ipynb(?=" class="icl-chapter")', ".html", output.data["text/html"]
                )
            if numbers := output.get("metadata", {}).pop(NUMBERS, None):
                tables += 1
                cells.append(
                    new_markdown_cell(download("These numbers, as CSV", f"{section.name}-{tables}.csv", numbers))
                )
    ending = download("This page's notebook", section.path.name, nbformat.writes(offered(section, repository)))
    if repository:
        ending += f" · [The book's repository](<{repository}>)"
    for keyword in notebook.metadata.get("keywords", []):  # a search for it finds this page first
        cells.insert(0, new_markdown_cell(f"```{{index}} ! {keyword}\n```"))
    notebook.cells = [*cells, new_markdown_cell(ending)]
    notebook.metadata[FINISHED] = True
    return notebook
