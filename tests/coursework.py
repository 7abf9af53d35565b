"""Notebooks as students hand them in."""

import re
import textwrap

import nbformat
import pytest

pytest.importorskip("otter")


def _notebook_in(folder):
    [path] = folder.glob("*.ipynb")
    return nbformat.reader.reads(path.read_text(encoding="utf-8"))  # not validated, which is slow


def solution(folder):
    return _notebook_in(folder / "solution")


def cell_with(notebook, text):
    [cell] = [cell for cell in notebook.cells if text in cell.source]
    return cell


def answer_cell(notebook, question):
    """The cell that stands before the question's check."""
    return notebook.cells[notebook.cells.index(cell_with(notebook, f'grader.check("{question}")')) - 1]


def edited(code, old, new, *_):
    before, inside = code.split("# BEGIN SOLUTION")
    assert old in inside, old
    return before + inside.replace(old, new, 1)


def rewritten(code, body):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return re.sub(r"    # BEGIN SOLUTION.*# END SOLUTION", lambda _: body, code, flags=re.DOTALL)


def completed(folder, *mistakes):
    """The student's own notebook, with the solution's code in it and these (question, edit) mistakes."""
    notebook, solved = _notebook_in(folder / "student"), solution(folder)
    for question, edit in mistakes:
        answer_cell(solved, question).source = edited(answer_cell(solved, question).source, *edit)
    for check in (folder / "student" / "tests").glob("*.py"):
        answer_cell(notebook, check.stem).source = answer_cell(solved, check.stem).source
    return notebook


def saved_by_conda(notebook):
    notebook.metadata.kernelspec = {"name": "conda-env-nlp-py", "display_name": "Python [conda env:nlp]"}
    return notebook
