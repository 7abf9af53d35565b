"""Building the book: execute every notebook, then render with Jupyter Book. A failed build leaves the last good one."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from icl.common.errors import IclError, SectionError
from icl.common.files import HOME
from icl_tools.book import chapters, executing
from icl_tools.book.notebooks import Section
from icl_tools.book.render import mathjax
from icl_tools.course import assignments
from icl_tools.startup import QUICK_START

_MARK = ".icl-book"  # in each folder that a build has made, and that the next may therefore replace
_SLOWEST = ("gpt_series", "your_own_data")  # these start first, so that no core waits for them at the end


def build(book: list[Section], out: Path, repository: str = "", together: bool = False) -> Path:
    """Leaves the executed sources in `out`/source and the book in `out`/html."""
    for folder in (out / "source", out / "html"):
        if folder.exists() and not (folder / _MARK).exists():
            raise IclError(f"{folder} exists, and is not from an earlier build. Move it, or choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    book = sorted(book, key=lambda section: section.name not in _SLOWEST)
    with tempfile.TemporaryDirectory(dir=out, prefix=".building-") as scratch:
        source = Path(scratch, "source")
        shutil.copytree(HOME / "book", source, copy_function=shutil.copyfile)
        for file in (HOME / "_config.yml", HOME / "_toc.yml"):
            shutil.copyfile(file, source / file.name)
        (source / "_mathjax").mkdir()
        shutil.copyfile(mathjax(), source / "_mathjax" / mathjax().name)
        executed = executing.execute({section.path: section.parameters for section in book}, together=together)
        for section, notebook in zip(book, executed, strict=True):
            chapters.write(notebook, section.path, source, repository)

        (source / "assignments").mkdir()
        for name in assignments.names():
            nbformat.write(assignments.student_view(name), source / "assignments" / f"{name}.ipynb")

        print("Rendering", file=sys.stderr)
        jupyter_book = f"{QUICK_START}; from jupyter_book.cli.main import main; main()"
        command = [sys.executable, "-P", "-c", jupyter_book, "build", str(source)]
        result = subprocess.run(
            [*command, "-W", "--keep-going", "-q", "--path-output", scratch], capture_output=True, text=True
        )
        if result.returncode:
            raise SectionError(f"Jupyter Book failed.\n{result.stderr}")
        for made in (source, Path(scratch, "_build", "html")):
            (made / _MARK).touch()
            if (out / made.name).exists():
                (out / made.name).rename(Path(scratch, f"old-{made.name}"))
            made.rename(out / made.name)
    return out / "html" / "index.html"
