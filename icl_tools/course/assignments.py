"""Assignments: each is one otter-grader source in assignments/, from which everything else is made."""

import re
from typing import NamedTuple

import nbformat
import yaml

from icl.common.errors import unknown
from icl.common.files import HOME

FOLDER = HOME / "assignments"
_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n.*?# END SOLUTION$", re.MULTILINE | re.DOTALL)


class Question(NamedTuple):
    name: str
    written: bool
    text: str
    solution: str


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.ipynb"))


def source(name: str) -> nbformat.NotebookNode:
    if name not in names():
        raise unknown("assignment", name, names())
    notebook: nbformat.NotebookNode = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    return notebook


def student_view(name: str) -> nbformat.NotebookNode:
    """What a student reads, for the book, which must build without otter. A test holds it to otter's own version."""
    notebook, cells, inside = source(name), [], ""
    for cell in notebook.cells:
        if cell.cell_type == "raw":
            marker = re.match(r"# BEGIN (SOLUTION|TESTS)", cell.source)
            inside = marker[1] if marker else ""
        elif not inside or (inside == "SOLUTION" and cell.cell_type == "code"):
            cell.source = _SOLUTION.sub(r"\1...", cell.source)
            cells.append(cell)
    notebook.cells = cells
    return notebook


def title(name: str) -> str:
    first = next(cell for cell in source(name).cells if cell.cell_type == "markdown")
    return str(first.source.splitlines()[0].lstrip("# "))


def questions(name: str) -> list[Question]:
    """Each opens with four cells: its settings, its text, `# BEGIN SOLUTION`, and the solution."""
    cells, found = source(name).cells, []
    for i, cell in enumerate(cells):
        if cell.cell_type == "raw" and cell.source.startswith("# BEGIN QUESTION"):
            settings = yaml.safe_load(cell.source)
            written = settings.get("manual", False)
            found.append(Question(settings["name"], written, text=cells[i + 1].source, solution=cells[i + 3].source))
    return found


def rubric(name: str) -> str:
    """Each written question, with its model answer and marks."""
    parts = [f"# Rubric: {title(name)}"]
    for question in questions(name):
        if question.written:
            parts += [question.text, f"**Model answer**, for the column `{question.name}`:", question.solution]
    return "\n\n".join(parts) + "\n"
