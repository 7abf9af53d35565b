"""`icl book`: execute every notebook, then render with Jupyter Book. A failed build leaves the last good one."""

import glob
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
from nbformat.v4 import new_markdown_cell

from icl.common.errors import IclError, SectionError
from icl.common.files import HOME
from icl_tools.book import executing
from icl_tools.book.notebooks import Section
from icl_tools.book.pages.html import NUMBERS
from icl_tools.book.render import as_run, mathjax, with_parameters
from icl_tools.book.runner import tags
from icl_tools.course import assignments
from icl_tools.outputs import Outputs
from icl_tools.startup import QUICK_START

_SLOWEST = ("gpt_series", "your_own_data")  # these start first, so that no core waits for them at the end


def build(book: list[Section], out: Path, repository: str = "", parameter_file: Path | None = None) -> Path:
    """Leaves the executed sources in `out`/source and the book in `out`/html. Returns its first page."""
    if repository and not re.fullmatch(r"https?://[^\s<>]+", repository):
        raise IclError(f"{repository!r} is not a web address. Give one that starts with https://.")
    inputs = [parameter_file, *(path for section in book for path in section.inputs)]
    outputs = Outputs(out, "book", _files_of(book), inputs)
    for section in book:
        section.check()

    book = sorted(book, key=lambda section: section.name not in _SLOWEST)
    with outputs.writing() as scratch:
        source = scratch / "source"
        _copy_sources(source)
        executed = executing.execute([section.prepared() for section in book], together=parameter_file is None)
        for section, notebook in zip(book, executed, strict=True):
            _write_chapter(section, notebook, source, repository)
        _render(source, scratch / "html")
    return outputs.path("html/index.html")


def _files_of(book: list[Section]) -> list[str]:
    """The pages and their sources. What the theme adds is known only afterwards."""
    texts = [path.relative_to(HOME / "book").as_posix() for path in (HOME / "book").rglob("*.md")]
    sources = [*texts, *(section.path.name for section in book)]
    files = ["source/_config.yml", "source/_toc.yml"]
    for source in map(glob.escape, sources):
        files += [f"source/{source}", f"html/{os.path.splitext(source)[0]}.html"]
    return files


def _copy_sources(source: Path) -> None:
    """All but the chapters."""
    shutil.copytree(HOME / "book", source, ignore=shutil.ignore_patterns("takeaways"), copy_function=shutil.copyfile)
    for file in (HOME / "_config.yml", HOME / "_toc.yml"):
        shutil.copyfile(file, source / file.name)
    for folder in ("_mathjax", "assignments", "files"):
        (source / folder).mkdir(exist_ok=True)
    shutil.copyfile(mathjax(), source / "_mathjax" / mathjax().name)
    for name in assignments.names():
        nbformat.write(assignments.student_view(name), source / "assignments" / f"{name}.ipynb")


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


def _write_chapter(section: Section, executed: nbformat.NotebookNode, source: Path, repository: str) -> None:
    """Notebooks hold plain Markdown, for JupyterLab. What only Sphinx reads is added here."""
    file = section.path.name
    nbformat.write(with_parameters(section.notebook, section.parameters), source / "files" / file)
    chapter, cells = as_run(executed), []
    for cell in chapter.cells:
        if cell.cell_type == "markdown":
            cell.source = cell.source.replace("](../book/", "](")
        if "exercise" in tags(cell):
            cell.source = f"````{{exercise}}\n{cell.source}\n````"
        cells += [cell, *_offers(cell, section.name, source)]
    ending = f"{{download}}`This page's notebook <files/{file}>`"
    if repository:
        ending += f" · [The book's repository](<{repository}>)"
    chapter.cells = [*cells, new_markdown_cell(ending)]
    nbformat.write(chapter, source / file)


def _render(source: Path, html: Path) -> None:
    print("Rendering", file=sys.stderr)
    jupyter_book = f"{QUICK_START}; from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-P", "-c", jupyter_book, "build", str(source), "-W", "--keep-going", "-q"]
    with tempfile.TemporaryDirectory(dir=html.parent) as work:
        result = subprocess.run(
            [*command, "--path-output", work],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        )
        if result.returncode:
            raise SectionError(f"Jupyter Book failed.\n{result.stderr}")
        Path(work, "_build", "html").rename(html)
