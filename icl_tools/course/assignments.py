"""Assignments: each is one notebook in otter-grader's format, from which everything else is made."""

import re
import zipfile
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode
from pydantic import BaseModel, ValidationError

from icl.common.errors import IclError, brief, unknown
from icl.common.files import HOME

FOLDER = HOME / "assignments"
OUTLINE = "outline.json"  # in autograder.zip
_CONFIG = "# ASSIGNMENT CONFIG"
_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n.*?# END SOLUTION$", re.MULTILINE | re.DOTALL)


def functions_in(code: str) -> list[str]:
    return re.findall(r"^def (\w+)", code, re.MULTILINE)


@dataclass(frozen=True)
class Question:
    name: str
    written: bool
    points: float  # of a written question. Those of any other are in its checks
    text: str
    solution: str

    @property
    def heading(self) -> str:
        return self.text.strip().partition("\n")[0].rstrip()


@dataclass(frozen=True)
class Assignment:
    name: str
    path: Path
    notebook: NotebookNode
    questions: list[Question]

    @property
    def title(self) -> str:
        headings = (cell.source.partition("\n")[0] for cell in self.notebook.cells if cell.cell_type == "markdown")
        return next(headings, self.name).lstrip("# ")

    def rubric(self) -> str:
        """Each written question, with its model answer and marks."""
        parts = [f"# Rubric: {self.title}"]
        for question in self.questions:
            if question.written:
                parts += [question.text, f"**Model answer**, for the column `{question.name}`:", question.solution]
        return "\n\n".join(parts) + "\n"


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.ipynb"))


def find(given: str) -> Assignment:
    """An assignment that comes with the package, by its name, or any source, by its path."""
    if given.lower().endswith(".ipynb"):
        return read(Path(given))
    if given not in names():
        raise unknown("assignment", given, names())
    installed = FOLDER / f"{given}.ipynb"
    for nearby in (Path("assignments", installed.name), Path(installed.name)):
        if nearby.is_file() and _CONFIG.encode() in (text := nearby.read_bytes()) and text != installed.read_bytes():
            raise IclError(
                f"{nearby} differs from the {given} that is installed. Give the path of the one that you mean: "
                f"{nearby} or {installed}"
            )
    return read(installed)


def read(path: Path) -> Assignment:
    if not path.is_file():
        raise IclError(f"There is no file {path}. Give a source's path, or one of the names {', '.join(names())}.")
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        cells = notebook.cells
        configs = [_settings(cell) for cell in cells if _is_marker(cell, _CONFIG)]
        questions = [_question(cells[i:]) for i, cell in enumerate(cells) if _is_marker(cell, "# BEGIN QUESTION")]
    except Exception as error:  # nbformat and YAML fail in many ways
        raise IclError(f"Cannot read {path} as an assignment ({brief(error)}). Compare it with {FOLDER}.") from error
    name = str(configs[0].get("name", "")) if configs else ""
    if not re.fullmatch(r"\w[\w-]*", name):
        raise IclError(
            f"{path} is not an assignment's source, which opens with a raw cell '{_CONFIG}' that has a one-word name. "
            f"Start from a copy of one in {FOLDER}."
        )
    return Assignment(name, path, notebook, questions)


def _is_marker(cell: NotebookNode, marker: str = "#") -> bool:
    return bool(cell.cell_type == "raw" and cell.source.lstrip().upper().startswith(marker))


def _settings(cell: NotebookNode) -> dict[str, Any]:
    return dict(yaml.safe_load(cell.source) or {})


def _question(cells: list[NotebookNode]) -> Question:
    """From its settings on. Its text follows, then `# BEGIN SOLUTION`, then the solution."""
    settings = _settings(cells[0])
    if "name" not in settings:
        raise ValueError("a question has no name")
    text = list(takewhile(lambda cell: not _is_marker(cell), cells[1:]))
    solution = takewhile(lambda cell: not _is_marker(cell), cells[len(text) + 2 :])
    return Question(
        name=str(settings["name"]),
        written=bool(settings.get("manual")),
        points=float(settings.get("points", 1)),
        text="\n\n".join(cell.source for cell in text),
        solution="\n\n".join(cell.source for cell in solution),
    )


def student_view(path: Path) -> NotebookNode:
    """What a student reads, for the book, which must build without otter. A test holds it to otter's own version."""
    notebook, cells, inside = read(path).notebook, [], ""
    for cell in notebook.cells:
        if cell.cell_type == "raw":
            marker = re.match(r"# BEGIN (SOLUTION|TESTS)", cell.source)
            inside = marker[1] if marker else ""
        elif not inside or (inside == "SOLUTION" and cell.cell_type == "code"):
            cell.source = _SOLUTION.sub(r"\1...", cell.source)
            cells.append(cell)
    notebook.cells = cells
    return notebook


# What autograder.zip says of its assignment. Zips outlive releases, so a new field needs a default.


class Written(BaseModel):
    heading: str
    points: float
    functions: list[str]  # the student's functions that the question or its rubric names


class Outline(BaseModel):
    assignment: str
    automatic: dict[str, str]  # the name and the heading of each question that has checks
    written: dict[str, Written]
    functions: list[str]  # those that students write
    # What students were handed, which is thus not their work:
    prose: list[str]  # its lines
    code: list[str]  # its cells, less the experiments
    experiments: list[str]  # the cells whose output the written answers are about

    @classmethod
    def of(cls, assignment: Assignment, handed_out: NotebookNode) -> "Outline":
        automatic = [question for question in assignment.questions if not question.written]
        functions = [name for question in automatic for name in functions_in(question.solution)]
        written = {}
        for question in assignment.questions:
            if question.written:
                named = [name for name in functions if f"`{name}`" in question.text + question.solution]
                written[question.name] = Written(heading=question.heading, points=question.points, functions=named)
        prose = "\n".join(cell.source for cell in handed_out.cells if cell.cell_type != "code")
        code = [cell for cell in handed_out.cells if cell.cell_type == "code"]
        return cls(
            assignment=assignment.name,
            automatic={question.name: question.heading for question in automatic},
            written=written,
            functions=functions,
            prose=[line.rstrip() for line in prose.splitlines() if line.strip()],
            code=[cell.source for cell in code if "experiment" not in cell.metadata.get("tags", [])],
            experiments=[cell.source for cell in code if "experiment" in cell.metadata.get("tags", [])],
        )

    @classmethod
    def read(cls, autograder: Path) -> "Outline":
        remedy = "Make one with: icl assignment NAME --out DIR"
        try:
            with zipfile.ZipFile(autograder) as archive:
                return cls.model_validate_json(archive.read(OUTLINE))
        except (FileNotFoundError, IsADirectoryError, zipfile.BadZipFile, KeyError) as error:
            raise IclError(f"{autograder} is not an autograder.zip. {remedy}") from error
        except ValidationError as error:
            raise IclError(
                f"{autograder} was made by another version of icl. A new one also grades the notebooks that were "
                f"handed out with it. {remedy}"
            ) from error
