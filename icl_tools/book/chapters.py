"""An executed notebook as a chapter. Notebooks hold plain Markdown, for JupyterLab; what only Sphinx reads is added."""

import shutil
from pathlib import Path

import nbformat
from nbformat.v4 import new_markdown_cell

from icl_tools.book.pages.html import NUMBERS
from icl_tools.book.render import as_run


def _offers(cell: nbformat.NotebookNode, name: str, source: Path) -> list[nbformat.NotebookNode]:
    """A link to the numbers of each figure in the cell, which are written into the book."""
    links = []
    for output in cell.get("outputs", []):
        if numbers := output.get("metadata", {}).pop(NUMBERS, None):
            number = len(list(source.glob(f"files/{name}-*.csv"))) + 1
            file = f"files/{name}-{number}.csv"
            (source / file).write_bytes(numbers.encode())
            links.append(new_markdown_cell(f"{{download}}`The figure's numbers, as CSV <{file}>`"))
    return links


def write(executed: nbformat.NotebookNode, original: Path, source: Path, repository: str) -> None:
    """Into the book's `source` folder, with the files that the chapter offers."""
    (source / "files").mkdir(exist_ok=True)
    shutil.copyfile(original, source / "files" / original.name)
    chapter, cells = as_run(executed), []
    for cell in chapter.cells:
        if cell.cell_type == "markdown":
            cell.source = cell.source.replace("](../book/", "](")
        if "exercise" in cell.metadata.get("tags", []):
            cell.source = f"````{{exercise}}\n{cell.source}\n````"
        cells += [cell, *_offers(cell, original.stem, source)]
    ending = f"{{download}}`This page's notebook <files/{original.name}>`"
    if repository:
        ending += f" · [The book's repository](<{repository}>)"
    chapter.cells = [*cells, new_markdown_cell(ending)]
    nbformat.write(chapter, source / original.name)
