"""Assignments: each is one otter-grader source in assignments/, from which everything else is made."""

import io
import re
import shutil
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import nbformat

from icl.common.errors import IclError, unknown
from icl.common.files import HOME

FOLDER = HOME / "assignments"
_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n.*?# END SOLUTION$", re.MULTILINE | re.DOTALL)


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.ipynb"))


def _source(name: str) -> nbformat.NotebookNode:
    if name not in names():
        raise unknown("assignment", name, names())
    notebook: nbformat.NotebookNode = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    return notebook


def student_view(name: str) -> nbformat.NotebookNode:
    """What a student reads, for the book, which must build without otter. A test holds it to otter's own version."""
    notebook, cells, inside = _source(name), [], ""
    for cell in notebook.cells:
        if cell.cell_type == "raw":
            marker = re.match(r"# BEGIN (SOLUTION|TESTS)", cell.source)
            inside = marker[1] if marker else ""
        elif not inside or (inside == "SOLUTION" and cell.cell_type == "code"):
            cell.source = _SOLUTION.sub(r"\1...", cell.source)
            cells.append(cell)
    notebook.cells = cells
    return notebook


def rubric(name: str) -> str:
    """Each written question, with its model answer and marks."""
    cells = _source(name).cells
    parts = [f"# Rubric: {cells[1].source.splitlines()[0].lstrip('# ')}"]
    for i, cell in enumerate(cells):
        if cell.cell_type == "raw" and "manual: true" in cell.source:
            parts += [cells[i + 1].source, cells[i + 3].source]  # the question, then the inside of its solution block
    return "\n\n".join(parts) + "\n"


def generate(name: str, out: Path) -> list[Path]:
    source = _source(name)
    try:
        from otter.assign import main as assign
    except ImportError as error:
        raise IclError(
            "otter-grader is not installed. Install this package with its extra: pip install '.[course]'."
        ) from error
    targets = [
        out / "student" / f"{name}.ipynb",
        out / "solution" / f"{name}.ipynb",
        out / "autograder.zip",
        out / "rubric.md",
    ]
    for target in filter(Path.exists, targets):
        raise IclError(f"{target} exists already, and may hold someone's work. Remove it, or choose another --out.")

    with tempfile.TemporaryDirectory() as scratch:  # otter writes beside its source, and empties its output folder
        master, made = Path(scratch, f"{name}.ipynb"), Path(scratch, "made")
        nbformat.write(source, master)
        with redirect_stdout(io.StringIO()):
            assign(str(master), str(made), no_pdfs=True, no_run_tests=True)
        for target, folder in zip(targets[:2], ("student", "autograder"), strict=True):
            shutil.copytree(
                made / folder, target.parent, ignore=shutil.ignore_patterns("*.zip", "*.json"), dirs_exist_ok=True
            )
        shutil.copyfile(next((made / "autograder").glob("*.zip")), targets[2])
    targets[3].write_text(rubric(name), encoding="utf-8")
    return targets
