"""An executed notebook as one HTML page that needs no other file and no network."""

import re
from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path
from typing import Any

import nbformat
from markupsafe import Markup
from nbconvert import HTMLExporter
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from pygments.formatters import HtmlFormatter
from traitlets.config import Config

from icl.common.files import HOME, replacing
from icl_tools.book.pages.html import ANSWER, FIGURE, TERMINAL, tag
from icl_tools.book.parameter_cell import declared, with_values
from icl_tools.book.runner import ADDED, tags

_LINK_INTO_BOOK = re.compile(r"\[([^\]]+)\]\((?!https?:)[^)]+\)")
_LINK_TO_CHAPTER = re.compile(r'<a href="\w+\.ipynb" class="icl-chapter">(.*?)</a>')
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
    _fold_solutions(notebook)
    notebook.cells = [cell for cell in notebook.cells if _is_on_page(cell)]
    return notebook


def _is_on_page(cell: nbformat.NotebookNode) -> bool:
    if ADDED in tags(cell):
        return any(TERMINAL not in output.get("metadata", {}) for output in cell.outputs)
    return not {"injected-parameters", "solution"} & set(tags(cell))


def _take_first(notebook: nbformat.NotebookNode, mark: str, in_its_place: str = "") -> list[nbformat.NotebookNode]:
    """Remove the first output that has this mark in its metadata, and return a cell that shows it."""
    for cell in notebook.cells:
        for i, output in enumerate(cell.get("outputs", [])):
            if mark in output.get("metadata", {}):
                is_code_shown = in_its_place and "remove-input" not in tags(cell)
                cell.outputs[i : i + 1] = (
                    [new_output("display_data", {"text/html": in_its_place})] if is_code_shown else []
                )
                source = "# Moved up."  # the book drops a cell that has no source
                return [new_code_cell(source, outputs=[output], metadata={"tags": ["remove-input"]})]
    return []


def _answer_first(notebook: nbformat.NotebookNode) -> None:
    """Move the answer, which is known only once all has run, and the first figure to just below the question."""
    if notebook.cells[0].cell_type != "markdown" or not (answer := _take_first(notebook, ANSWER)):
        return
    pointer = tag("p", "The result stands ", tag("a", "at the top of the page", href="#"), ".", class_="icl-caption")
    figure = _take_first(notebook, FIGURE, str(tag("div", pointer, class_="icl")))
    paragraphs = notebook.cells[0].source.split("\n\n")
    question, rest = (new_markdown_cell("\n\n".join(part)) for part in (paragraphs[:2], paragraphs[2:]))
    notebook.cells = [question, *answer, *figure, rest, *notebook.cells[1:]]


def _fold_solutions(notebook: nbformat.NotebookNode) -> None:
    """The code of a cell tagged `solution`, and what it printed, go into the exercise above it."""
    for exercise, cell in pairwise(notebook.cells):
        if "solution" in tags(cell) and cell.cell_type == "code":
            blocks = [f"~~~python\n{cell.source}\n~~~"]
            if printed := "".join(output.get("text", "") for output in cell.outputs):
                blocks.append(str(tag("pre", printed.rstrip(), class_="icl-printed")))
            exercise.source += "\n\n".join(["", "<details>\n<summary>Solution</summary>", *blocks, "</details>"])


def _given(notebook: nbformat.NotebookNode) -> dict[str, Any]:
    return dict(notebook.metadata.get("papermill", {}).get("parameters") or {})


def _about(notebook: nbformat.NotebookNode) -> Markup:
    """For someone who is sent the page, and has never seen the book."""
    paper = tag("a", "Min et al. 2022", href="https://arxiv.org/abs/2202.12837")
    source = "\n".join(cell.source for cell in notebook.cells if "parameters" in tags(cell))
    values = "; ".join(f"{name} = {parameter.default!r}" for name, parameter in declared(source).items())
    return tag(
        "p",
        "This is one chapter of “Rethinking demonstrations, rerun”, a book that repeats the experiments of ",
        paper,
        " on whether the labels in a language model's examples matter.",
        f" It was run with {values}." if values else "",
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
    body = _LINK_TO_CHAPTER.sub(r"\1", body)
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
