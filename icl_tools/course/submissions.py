"""A folder of submissions as a course's site gives it: each student's notebook, and what they wrote in it."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath

import nbformat
from nbformat import NotebookNode

from icl.common.errors import IclError
from icl_tools.course.outline import Outline

LARGEST = 50 * 10**6  # bytes of one notebook
_STUDENT_ID = re.compile(r"""^STUDENT_ID\b[^=\n]*=[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(\d+))""", re.MULTILINE)
_NO_ID = "your id here"
_END = "<!-- END QUESTION -->"


class Ungraded(Exception):
    """Why one submission has no marks: a status of a word or two, and the details."""

    def __init__(self, status: str, details: str) -> None:
        super().__init__(details)
        self.status = status


def _is_litter(path: PurePath) -> bool:
    return any(part.startswith(".") or part in ("__MACOSX", "Thumbs.db", "desktop.ini") for part in path.parts)


def find(folder: Path) -> list[Path]:
    """Each file or folder in it is one student's."""
    if not folder.is_dir():
        raise IclError(f"{folder} is not a folder. Put the submissions in one, and unpack them if they came as a zip.")
    entries = sorted(entry for entry in folder.iterdir() if not _is_litter(PurePath(entry.name)))
    if not entries:
        raise IclError(f"There is nothing in {folder}. Put a notebook, zip or folder in it for each student.")
    return entries


def _is_named_as_notebook(path: PurePath) -> bool:
    return ".ipynb" in path.name.lower() and not _is_litter(path)  # browsers save one as .ipynb.txt or .ipynb.json too


def _contents(entry: Path) -> Iterator[tuple[str, bytes]]:
    """The name and the bytes of each file in an entry that may be a notebook. Reading stops just past the limit."""
    if entry.is_dir():
        notebooks = [path for path in entry.rglob("*") if _is_named_as_notebook(path.relative_to(entry))]
        for path in sorted(notebooks or entry.glob("*.zip")):
            yield from _contents(path)
    elif zipfile.is_zipfile(entry):
        with zipfile.ZipFile(entry) as archive:
            for member in archive.namelist():
                if _is_named_as_notebook(PurePath(member)):
                    with archive.open(member) as file:
                        yield member, file.read(LARGEST + 1)
    else:
        with entry.open("rb") as file:
            yield entry.name, file.read(LARGEST + 1)


def _parse(name: str, content: bytes) -> NotebookNode:
    if len(content) > LARGEST:
        raise Ungraded("too large", f"{name} is over {LARGEST // 10**6} MB. Clear its outputs.")
    try:
        notebook: NotebookNode = nbformat.convert(nbformat.reader.reads(content.decode("utf-8-sig")), 4)
        if all(isinstance(cell.cell_type, str) and isinstance(cell.source, str) for cell in notebook.cells):
            return notebook
    except Exception:  # nbformat fails in many ways on a file that is no notebook
        pass
    raise Ungraded("not a notebook", f"{name} is not a Jupyter notebook, or is damaged. Ask for the .ipynb file.")


def assignment_of(notebook: NotebookNode) -> str:
    """The name that otter wrote into the notebook, or nothing if an editor has dropped it."""
    return str(notebook.metadata.get("otter", {}).get("assignment_name") or "")


def read(entry: Path, assignment: str) -> NotebookNode:
    """The one notebook of this assignment in a file, a zip or a folder."""
    notebooks = [(name, _parse(name, content)) for name, content in _contents(entry)]
    if not notebooks:
        raise Ungraded("not a notebook", f"There is no .ipynb file in {entry.name}. Ask for it.")
    named = [(name, notebook) for name, notebook in notebooks if assignment_of(notebook) == assignment]
    unnamed = [(name, notebook) for name, notebook in notebooks if not assignment_of(notebook)]
    candidates = named or unnamed
    if not candidates:
        raise Ungraded("other assignment", f"This is {assignment_of(notebooks[0][1])!r}, and not {assignment!r}.")
    if len(candidates) > 1:
        raise Ungraded("several notebooks", f"Keep one of these: {', '.join(name for name, _ in candidates)}.")
    return candidates[0][1]


def student_id(notebook: NotebookNode) -> str:
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    typed = ["".join(groups).strip() for groups in _STUDENT_ID.findall(code)]
    return typed[-1] if typed and typed[-1] != _NO_ID else ""


def answer(notebook: NotebookNode, heading: str, outline: Outline) -> str:
    """All that the student added under a question's heading, in whatever cell they typed it."""
    lines = [line.rstrip() for cell in notebook.cells for line in [*cell.source.splitlines(), ""]]
    if heading not in lines:
        return "(The question's heading is not in this notebook. Open it to find the answer.)"
    handed_out = {line.rstrip() for line in outline.lines if line.strip()}
    added = []
    for line in lines[lines.index(heading) + 1 :]:
        if line == _END or (line in handed_out and line.startswith("#")):
            break
        if line not in handed_out:
            added.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(added)).strip()


def results(notebook: NotebookNode) -> str:
    """What the experiments printed on the student's machine, which their answers are about. The grader skips them."""
    experiments = [cell for cell in notebook.cells if "experiment" in cell.get("metadata", {}).get("tags", [])]
    outputs = [output for cell in experiments for output in cell.get("outputs", [])]
    return "".join(output.get("text", "") for output in outputs if output.get("name") == "stdout").strip()
