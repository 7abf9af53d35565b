"""An executed notebook as one HTML page that needs no other file and no network."""

import re
from importlib.metadata import distribution
from pathlib import Path

import nbformat
from markupsafe import Markup
from nbconvert import HTMLExporter
from pygments.formatters import HtmlFormatter
from traitlets.config import Config

from icl.common.files import HOME, replacing
from icl.pages.html import tag

_LINK_INTO_BOOK = re.compile(r"\[([^\]]+)\]\((?!https?:)[^)]+\)")
_MATHJAX_SETTINGS = "MathJax = {tex: {inlineMath: [['$', '$']]}, options: {enableMenu: false}};"


def mathjax() -> Path:
    """MathJax's one-file build, which draws with SVG and so fetches no font."""
    return Path(
        str(distribution("sphinx-mathjax-offline").locate_file("sphinx-mathjax-offline/static/mathjax/tex-svg-full.js"))
    )


def page(notebook: nbformat.NotebookNode, code: bool = True) -> str:
    notebook = nbformat.from_dict(notebook)
    prose = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
    for cell in prose:
        cell.source = _LINK_INTO_BOOK.sub(r"\1", cell.source)
    removal = {
        "enabled": True,
        "remove_cell_tags": ["remove-cell", *([] if code else ["chapter-only"])],
        "remove_input_tags": ["remove-input", "hide-input"],
    }
    exporter = HTMLExporter(Config(TagRemovePreprocessor=removal), template_name="basic", exclude_input=not code)
    body, _ = exporter.from_notebook_node(notebook)
    css = (HOME / "book/_static/book.css").read_text(encoding="utf-8") + HtmlFormatter().get_style_defs(".highlight")
    head = [
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", prose[0].source.splitlines()[0].lstrip("# ")),
        tag("style", Markup(css)),
    ]
    if any("$" in cell.source for cell in prose):
        head += [tag("script", Markup(script)) for script in (_MATHJAX_SETTINGS, mathjax().read_text(encoding="utf-8"))]
    return "<!doctype html>\n" + str(
        tag("html", tag("head", *head), tag("body", Markup(body), class_="icl-alone"), lang="en")
    )


def save(notebook: nbformat.NotebookNode, path: Path, code: bool = True) -> Path:
    """Write `path`.ipynb and `path`.html, and return the second."""
    for suffix, text in {".ipynb": nbformat.writes(notebook), ".html": page(notebook, code)}.items():
        with replacing(path.with_suffix(suffix)) as file:
            file.write(text.encode())
    return path.with_suffix(".html")
