"""The Sphinx extension that `_config.yml` names, so that `jupyter-book build .` works in a clone.

`icl book` hands Sphinx finished chapters. In a clone Sphinx meets the notebooks themselves, so each is executed with
its defaults first, and an assignment is shown without its solutions.
"""

import json
from pathlib import Path

import nbformat
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from icl_tools.book import recorded
from icl_tools.book.chapters import FINISHED, chapter
from icl_tools.book.notebooks import Section
from icl_tools.book.render import mathjax
from icl_tools.course.assignments import student_view


def _add_mathjax(app: Sphinx, config: Config) -> None:
    """The book carries its own copy, so that it needs no network."""
    config.html_static_path = [*config.html_static_path, str(mathjax())]
    config.mathjax_path = mathjax().name


def _finish(paths: list[Path], files: Path) -> dict[Path, nbformat.NotebookNode]:
    """Those of these notebooks that are not ready for Sphinx, made ready."""
    raw = [path for path in paths if not json.loads(path.read_bytes())["metadata"].get(FINISHED)]
    finished = {path: student_view(path) for path in raw if path.parent.name == "assignments"}
    sections = [Section(str(path), is_chapter=True) for path in raw if path not in finished]
    for section, executed in zip(sections, recorded.execute(sections), strict=True):
        finished[section.path] = chapter(section, executed, section.path.parent, files)
    return finished


def setup(app: Sphinx) -> None:
    finished: dict[Path, nbformat.NotebookNode] = {}

    def before_reading(app: Sphinx, environment: BuildEnvironment, names: list[str]) -> None:
        paths = [Path(environment.doc2path(name)) for name in names]
        finished.update(_finish([path for path in paths if path.suffix == ".ipynb"], Path(app.doctreedir, "files")))

    def on_reading(app: Sphinx, name: str, source: list[str]) -> None:
        if notebook := finished.get(Path(app.env.doc2path(name))):
            source[0] = nbformat.writes(notebook)

    app.connect("config-inited", _add_mathjax)
    app.connect("env-before-read-docs", before_reading)
    app.connect("source-read", on_reading)
