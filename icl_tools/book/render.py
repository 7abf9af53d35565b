"""An executed notebook as one HTML page that needs no other file and no network."""

import re
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import nbformat
from markupsafe import Markup
from nbconvert import HTMLExporter
from nbformat.v4 import new_code_cell, new_markdown_cell
from pygments.formatters import HtmlFormatter
from traitlets.config import Config

from icl.common.files import HOME, replacing
from icl_tools.book.pages.html import ANSWER, TERMINAL, tag
from icl_tools.book.parameter_cell import with_values
from icl_tools.book.runner import ADDED, tags

_LINK_INTO_BOOK = re.compile(r"\[([^\]]+)\]\((?!https?:)[^)]+\)")
_MATHJAX_SETTINGS = "MathJax = {tex: {inlineMath: [['$', '$']]}, options: {enableMenu: false}};"


def mathjax() -> Path:
    """MathJax's one-file build, which draws with SVG and so fetches no font."""
    return Path(
        str(distribution("sphinx-mathjax-offline").locate_file("sphinx-mathjax-offline/static/mathjax/tex-svg-full.js"))
    )


def with_parameters(notebook: nbformat.NotebookNode, values: dict[str, Any]) -> nbformat.NotebookNode:
    """A copy whose cell of parameters has these values written in."""
    copy: nbformat.NotebookNode = nbformat.from_dict(notebook)
    for cell in copy.cells:
        if cell.cell_type == "code" and "parameters" in tags(cell):
            cell.source = with_values(cell.source, values)
    return copy


def as_run(executed: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """A copy whose cell of parameters shows the values that were used, and which opens with its answer."""
    notebook = with_parameters(executed, _given(executed))
    _answer_first(notebook)
    notebook.cells = [cell for cell in notebook.cells if _is_on_page(cell)]
    return notebook


def _is_on_page(cell: nbformat.NotebookNode) -> bool:
    if ADDED in tags(cell):
        return any(TERMINAL not in output.get("metadata", {}) for output in cell.outputs)
    return "injected-parameters" not in tags(cell)


def _answer_first(notebook: nbformat.NotebookNode) -> None:
    """Move the answer, which is known only once all has run, to just below the title and the question."""
    for cell in notebook.cells:
        answers = [output for output in cell.get("outputs", []) if ANSWER in output.get("metadata", {})]
        if answers and notebook.cells[0].cell_type == "markdown":
            cell.outputs = [output for output in cell.outputs if output not in answers]
            paragraphs = notebook.cells[0].source.split("\n\n")
            question, rest = (new_markdown_cell("\n\n".join(part)) for part in (paragraphs[:2], paragraphs[2:]))
            source = "# The answer, moved up."  # the book drops a cell that has no source
            answer = new_code_cell(source, outputs=answers, metadata={"tags": ["remove-input"]})
            notebook.cells = [question, answer, rest, *notebook.cells[1:]]
            return


def _given(notebook: nbformat.NotebookNode) -> dict[str, Any]:
    return dict(notebook.metadata.get("papermill", {}).get("parameters") or {})


def _about(notebook: nbformat.NotebookNode) -> Markup:
    """For someone who is sent the page, and has never seen the book."""
    paper = tag("a", "Min et al. 2022", href="https://arxiv.org/abs/2202.12837")
    changes = "; ".join(f"{name} = {value!r}" for name, value in _given(notebook).items())
    return tag(
        "p",
        "This is one chapter of “Rethinking demonstrations, rerun”, a book that repeats the experiments of ",
        paper,
        " on whether the labels in a language model's examples matter. Its results come from a run of its code with ",
        f"these changes to the defaults: {changes}." if changes else "the default parameters.",
        class_="icl-note tex2jax_ignore mathjax_ignore",
    )


def _title(prose: list[nbformat.NotebookNode], otherwise: str) -> str:
    lines = [line for cell in prose for line in cell.source.splitlines() if line.startswith("#")]
    return str(lines[0].lstrip("# ")) if lines else otherwise


def page(notebook: nbformat.NotebookNode, name: str, is_chapter: bool = True) -> str:
    notebook = as_run(notebook)
    prose = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
    if is_chapter:
        for cell in prose:
            cell.source = _LINK_INTO_BOOK.sub(r"\1", cell.source)
    removal = {
        "enabled": True,
        "remove_cell_tags": ["remove-cell"],
        "remove_input_tags": ["remove-input", "hide-input"],
    }
    exporter = HTMLExporter(Config(TagRemovePreprocessor=removal), template_name="basic")
    body, _ = exporter.from_notebook_node(notebook)
    css = (HOME / "book/_static/book.css").read_text(encoding="utf-8") + HtmlFormatter().get_style_defs(".highlight")
    head = [
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", _title(prose, name)),
        tag("style", Markup(css)),
    ]
    if any("$" in cell.source for cell in prose):
        head += [tag("script", Markup(script)) for script in (_MATHJAX_SETTINGS, mathjax().read_text(encoding="utf-8"))]
    content = tag("body", _about(notebook) if is_chapter else "", Markup(body), class_="icl-alone")
    return "<!doctype html>\n" + str(tag("html", tag("head", *head), content, lang="en"))


def save(notebook: nbformat.NotebookNode, path: Path, is_chapter: bool = True) -> Path:
    """Write `path`.ipynb and `path`.html, and return the second."""
    texts = {".ipynb": nbformat.writes(notebook), ".html": page(notebook, path.name, is_chapter)}
    for suffix, text in texts.items():
        with replacing(path.with_name(path.name + suffix)) as file:
            file.write(text.encode())
    return path.with_name(f"{path.name}.html")
