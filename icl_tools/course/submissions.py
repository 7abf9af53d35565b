"""A folder of submissions as a course's site gives it: each student's notebook, and what they wrote in it."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

import nbformat
from nbformat import NotebookNode

from icl.common.errors import IclError
from icl_tools.course.assignments import Outline, functions_in

LARGEST = 50 * 10**6  # bytes of one notebook
_STUDENT_ID = re.compile(r"""^STUDENT_ID\b[^=\n]*=[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(\d+))""", re.MULTILINE)
_NO_ID = "your id here"
_WHEEL = re.compile(r"[\w.-]+\.whl")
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
            for cell in notebook.cells:
                cell.source = cell.source.replace("\r\n", "\n")  # as some editors on Windows save it
            return notebook
    except Exception:  # nbformat fails in many ways on a file that is no notebook
        pass
    raise Ungraded("not a notebook", f"{name} is not a Jupyter notebook, or is damaged. Ask for the .ipynb file.")


def _assignment_of(notebook: NotebookNode) -> str:
    """The name that otter wrote into the notebook, or nothing if an editor has dropped it."""
    return str(notebook.metadata.get("otter", {}).get("assignment_name") or "")


def read(entry: Path, assignment: str) -> NotebookNode:
    """The one notebook of this assignment in a file, a zip or a folder."""
    notebooks = [(name, _parse(name, content)) for name, content in _contents(entry)]
    if not notebooks:
        raise Ungraded("not a notebook", f"There is no .ipynb file in {entry.name}. Ask for it.")
    named = [(name, notebook) for name, notebook in notebooks if _assignment_of(notebook) == assignment]
    unnamed = [(name, notebook) for name, notebook in notebooks if not _assignment_of(notebook)]
    candidates = named or unnamed
    if not candidates:
        raise Ungraded("other assignment", f"This is {_assignment_of(notebooks[0][1])!r}, and not {assignment!r}.")
    if len(candidates) > 1:
        raise Ungraded("several notebooks", f"Keep one of these: {', '.join(name for name, _ in candidates)}.")
    return candidates[0][1]


def student_id(notebook: NotebookNode) -> str:
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    typed = ["".join(groups).strip() for groups in _STUDENT_ID.findall(code)]
    return typed[-1] if typed and typed[-1] != _NO_ID else ""


@dataclass
class Work:
    """All that a student added to the handout, apart from the functions that only the checks judge."""

    answers: dict[str, str]  # for each written question that the notebook has
    code: dict[str, str]  # for each written question, the functions that it asks about
    results: str
    elsewhere: str  # text and code that stand under no written question
    missing: list[str]  # the questions whose heading is not in the notebook


def work_in(notebook: NotebookNode, outline: Outline) -> Work:
    answers, elsewhere = _sort_additions(notebook, outline)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    cell_of = {function: cell.source for cell in cells for function in functions_in(cell.source)}  # the last one wins
    code = {}
    for name, question in outline.written.items():
        sources = [cell_of.get(function, f"# No cell has 'def {function}'.") for function in question.functions]
        code[name] = "\n\n".join(dict.fromkeys(sources))
    lines = {line.rstrip() for cell in notebook.cells for line in cell.source.splitlines()}
    headings = outline.automatic | {name: question.heading for name, question in outline.written.items()}
    return Work(
        answers={name: _joined(added) for name, added in answers.items()},
        code=code,
        results=_joined([_shown(cell) for cell in cells if not _is_among(cell.source, outline.code)]),
        elsewhere=_joined(elsewhere),
        missing=[name for name, heading in headings.items() if heading not in lines],
    )


def _sort_additions(notebook: NotebookNode, outline: Outline) -> tuple[dict[str, list[str]], list[str]]:
    """The lines under each written question's heading, in whatever cell they were typed, and those under none."""
    question_under = {question.heading: name for name, question in outline.written.items()}
    prose = set(outline.prose)
    answers: dict[str, list[str]] = {}
    elsewhere: list[str] = []
    place = elsewhere
    for cell in notebook.cells:
        if cell.cell_type == "code":
            is_graded = place is elsewhere and set(functions_in(cell.source)) & set(outline.functions)
            if not is_graded and not _is_among(cell.source, outline.code + outline.experiments):
                place += [cell.source, ""]
            continue
        for line in [*map(str.rstrip, cell.source.splitlines()), ""]:
            if line in question_under:
                place = answers.setdefault(question_under[line], [])
            elif line not in prose:
                place.append(line)
            elif line == _END or line.startswith("#"):
                place = elsewhere
    return answers, elsewhere


def _is_among(code: str, handed_out: list[str]) -> bool:
    """As it is, but for the student's id and the package's version."""
    bare = [_WHEEL.sub("", _STUDENT_ID.sub("", cell)).strip() for cell in [code, *handed_out]]
    return bare[0] in bare[1:]


def _shown(cell: NotebookNode) -> str:
    """The text and tables that a cell showed on the student's machine. A figure shows as its size."""
    texts = []
    for output in cell.get("outputs", []):
        if output.get("name") == "stdout":
            texts.append(output.get("text", ""))
        elif "text/plain" in output.get("data", {}):
            texts.append(output["data"]["text/plain"] + "\n")
        elif "ename" in output:
            texts.append(f"{output['ename']}: {output.get('evalue', '')}\n")
    return "".join(texts)


def _joined(lines: list[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
