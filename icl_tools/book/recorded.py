"""Chapters that train models are executed once, and their outputs are published in results/pages.

The book shows those outputs while the chapter's code, parameters and conclusion are the ones that made them. Otherwise,
and under `--fresh`, it executes the chapter like any other.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import nbformat

from icl.common.files import fingerprint, replacing
from icl.models.options import FRESH
from icl.store import published
from icl_tools.book import executing
from icl_tools.book.notebooks import Section
from icl_tools.book.pages import takeaways
from icl_tools.book.render import with_parameters
from icl_tools.book.runner import tags

CHAPTERS = ["gpt_series"]


def _file(section: Section) -> Path:
    return published.FOLDER / "pages" / f"{section.name}.json"


def _code(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code" and "injected-parameters" not in tags(cell)]


def _prepared(section: Section) -> nbformat.NotebookNode:
    return with_parameters(section.prepared().notebook, section.parameters)


def _digest(section: Section) -> str:
    conclusion = (takeaways.FOLDER / f"{section.name}.py").read_text(encoding="utf-8")
    return fingerprint([cell.source for cell in _code(_prepared(section))], conclusion)


def find(section: Section) -> nbformat.NotebookNode | None:
    """The chapter with today's prose and the published outputs, if those are of this very code."""
    if section.name not in CHAPTERS or os.environ.get(FRESH) or not _file(section).is_file():
        return None
    record = json.loads(_file(section).read_bytes())
    if record["code"] != _digest(section):
        return None
    notebook = _prepared(section)
    for cell, outputs in zip(_code(notebook), record["outputs"], strict=True):
        cell.outputs = nbformat.from_dict(outputs)
    return notebook


def publish(section: Section, machine: dict[str, object]) -> None:
    [executed] = executing.execute([section.prepared()])
    record = {"code": _digest(section), **machine, "outputs": [cell.outputs for cell in _code(executed)]}
    with replacing(_file(section)) as file:
        file.write(json.dumps(record, indent=1).encode() + b"\n")


def execute(sections: Sequence[Section], together: bool = False) -> list[nbformat.NotebookNode]:
    """Each section with its outputs. Only those that are not published are executed."""
    found = [find(section) for section in sections]
    others = [section.prepared() for section, notebook in zip(sections, found, strict=True) if not notebook]
    executed = iter(executing.execute(others, together=together) if others else [])
    return [notebook or next(executed) for notebook in found]
