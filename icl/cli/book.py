"""Building the book: execute every notebook, then render with Jupyter Book. A failed build leaves the last good one."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import yaml

from icl.cli import assignments, executing
from icl.cli.notebooks import Section, sections
from icl.cli.render import mathjax
from icl.common.errors import IclError, SectionError, brief, unknown
from icl.common.files import HOME

_MARK = ".icl-book"  # in each folder that a build has made, and that the next may therefore replace
_SLOWEST = ("gpt_series", "your_own_data")  # these start first, so that no core waits for them at the end


def read_parameters(path: Path | None) -> list[Section]:
    """Every section, with the values under `all` that it has a parameter for, and then those under its name."""
    given: Any = {}
    if path:
        try:
            given = yaml.safe_load(path.read_bytes()) or {}
        except (OSError, yaml.YAMLError) as error:
            raise IclError(f"Cannot read {path} ({brief(error)}). Give a YAML file of parameters.") from error
        if not isinstance(given, dict) or not all(isinstance(part, dict) for part in given.values()):
            raise IclError(
                f"{path} should hold parameters under 'all' or a section's name, as in 'all: {{n_eval: 64}}'."
            )
    for name in given.keys() - {"all", *sections()}:
        raise unknown("section", name, ["all", *sections()])
    common, types = given.get("all", {}), {name: Section(name).types for name in sections()}
    for name in common.keys() - (known := {name for own in types.values() for name in own}):
        raise unknown("parameter", name, sorted(known))
    for name in (name for name in common if f"{name}s" in known):  # it would leave the paper's sections as they are
        few = ", ".join(section for section, own in types.items() if name in own)
        raise IclError(f"Under 'all', {name!r} would reach only {few}. Write '{name}s', or put it under a section.")
    return [
        Section(name, {key: value for key, value in common.items() if key in own} | given.get(name, {}))
        for name, own in types.items()
    ]


def _for_sphinx(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """The notebooks hold plain Markdown, so that JupyterLab can show them. The book's exercise boxes are added here."""
    for cell in notebook.cells:
        if "exercise" in cell.metadata.get("tags", []):
            cell.source = f"````{{exercise}}\n{cell.source}\n````"
    return notebook


def build(book: list[Section], out: Path, ray: str = "") -> Path:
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
        executed = executing.execute({section.path: section.parameters for section in book}, ray)
        for section, notebook in zip(book, executed, strict=True):
            nbformat.write(_for_sphinx(notebook), source / f"{section.name}.ipynb")

        (source / "assignments").mkdir()
        for name in assignments.names():
            nbformat.write(assignments.student_view(name), source / "assignments" / f"{name}.ipynb")

        print("Rendering", file=sys.stderr)
        command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", str(source)]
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
