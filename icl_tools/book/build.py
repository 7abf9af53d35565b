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

from icl.common.errors import IclError, SectionError
from icl.common.files import HOME
from icl_tools.book import recorded
from icl_tools.book.chapters import FINISHED, chapter
from icl_tools.book.notebooks import Section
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
        if not recorded.find(section):
            section.check()

    book = sorted(book, key=lambda section: section.name not in _SLOWEST)
    with outputs.writing() as scratch:
        source = scratch / "source"
        _copy_sources(source)
        executed = recorded.execute(book, together=parameter_file is None)
        for section, notebook in zip(book, executed, strict=True):
            finished = chapter(section, notebook, source / "notebooks", source / "files", repository)
            nbformat.write(finished, source / "notebooks" / section.path.name)
        _render(source, scratch / "html")
    return outputs.path("html/index.html")


def _files_of(book: list[Section]) -> list[str]:
    """The pages and their sources. What the theme adds is known only afterwards."""
    texts = [path.relative_to(HOME).as_posix() for path in (HOME / "book").rglob("*.md")]
    sources = [*texts, *(f"notebooks/{section.path.name}" for section in book)]
    files = ["source/_config.yml", "source/_toc.yml", "html/index.html"]
    for source in map(glob.escape, sources):
        files += [f"source/{source}", f"html/{os.path.splitext(source)[0]}.html"]
    return files


def _copy_sources(source: Path) -> None:
    """All but the chapters, laid out as in the repository."""
    without = shutil.ignore_patterns("takeaways")
    shutil.copytree(HOME / "book", source / "book", ignore=without, copy_function=shutil.copyfile)
    for file in (HOME / "_config.yml", HOME / "_toc.yml"):
        shutil.copyfile(file, source / file.name)
    for folder in ("notebooks", "assignments"):
        (source / folder).mkdir()
    for name in assignments.names():
        shown = assignments.student_view(assignments.FOLDER / f"{name}.ipynb")
        shown.metadata[FINISHED] = True
        nbformat.write(shown, source / "assignments" / f"{name}.ipynb")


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
