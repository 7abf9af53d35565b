"""From submissions to the sheet of marks, which has a row for each, whatever became of it."""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil
from nbformat import NotebookNode
from tqdm import tqdm

from icl.common.errors import IclError, brief
from icl_tools.course import submissions
from icl_tools.course.assignments import Outline
from icl_tools.course.submissions import Ungraded
from icl_tools.startup import QUICK_START

Row = dict[str, str | float]
MEMORY = 2 * 10**9  # bytes for one submission
_FAILURE = re.compile(r"Error at line \d+ in test .*\n.*\n *(?:AssertionError: )?(.*)")  # otter's three lines
_LONGEST = 32_000  # characters; a cell of Excel holds 32,767
# What a spreadsheet would run as a formula, or turn into another number or a date. It keeps a plain number as it is.
_NOT_KEPT = re.compile(r"\s*[=+\-@]|(?![1-9]\d{0,10}\Z)\d[\d\s.,:/%eE+-]*\Z")


@dataclass
class Marks:
    points: dict[str, float]
    out_of: float
    feedback: list[str]  # a line for each check that failed
    errors: str  # what the notebook's own cells raised


@dataclass
class Grader:
    """Puts a notebook through `otter run`, in processes that are stopped if they take too long or too much memory."""

    autograder: Path
    seconds: float
    stop: threading.Event = field(default_factory=threading.Event)  # once it is set, every run ends

    def marks(self, notebook: NotebookNode) -> Marks:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            Path(scratch, "submission.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
            status = self._run(Path(scratch))
            if status:
                raise Ungraded("crashed", _cause(Path(scratch, "log").read_text(encoding="utf-8", errors="replace")))
            report = json.loads(Path(scratch, "results.json").read_text(encoding="utf-8"))
        questions = [test for test in report["tests"] if "max_score" in test]
        if not questions:
            raise Ungraded("crashed", f"Its code stopped the checks. {report.get('output', '')}")
        return Marks(
            points={test["name"]: test["score"] for test in questions},
            out_of=sum(test["max_score"] for test in questions),
            feedback=[f"{test['name']}: {text}" for test in questions for text in failures(test["output"])],
            errors=report.get("output", ""),
        )

    def _run(self, scratch: Path) -> int:
        otter = [sys.executable, "-P", "-c", f"{QUICK_START}; import otter.cli; otter.cli.cli()"]
        environment = os.environ | {"TMPDIR": str(scratch), "OMP_NUM_THREADS": "1", "PYTHONUTF8": "1"}
        with (scratch / "log").open("wb") as log:
            process = psutil.Popen(
                [*otter, "run", "--autograder", self.autograder.resolve(), "submission.ipynb"],
                cwd=scratch,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        deadline, family = time.monotonic() + self.seconds, {process}
        try:
            while (status := process.poll()) is None:
                with suppress(psutil.NoSuchProcess):
                    family.update(process.children(recursive=True))  # the kernel is in no process group of ours
                if self.stop.wait(0.25) or time.monotonic() > deadline:
                    raise Ungraded(
                        "timed out", f"Stopped after {self.seconds:g} s. Look for an endless loop, or raise --timeout."
                    )
                if sum(map(_memory, family)) > MEMORY:
                    raise Ungraded("out of memory", f"Stopped at {MEMORY / 10**9:g} GB. Look for an endless loop.")
            return int(status)
        finally:
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


def _memory(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


def failures(summary: str) -> list[str]:
    """The messages in otter's summary of one question, without the lines of the checks that it quotes."""
    return list(dict.fromkeys(_FAILURE.findall(summary)))


def _cause(log: str) -> str:
    if "DeadKernelError" in log:
        return "Its code ended the Python process, as exit() does."
    last_line = log.strip().rpartition("\n")[2]
    return f"The grader failed: {last_line[:200]}"


# The sheet.


def grade(entries: list[Path], grader: Grader, outline: Outline, jobs: int) -> list[Row]:
    with ThreadPoolExecutor(jobs) as pool:
        try:
            graded = pool.map(partial(_row, grader, outline), entries)
            rows = list(tqdm(graded, total=len(entries), desc="Grading", unit="submission", disable=None))
        finally:
            grader.stop.set()
            pool.shutdown(cancel_futures=True)

    uses = Counter(row.get("student_id") for row in rows)
    for row in rows:
        if row.get("student_id") == "":
            _note(row, "STUDENT_ID is not filled in.")
        elif "student_id" in row and uses[row["student_id"]] > 1:
            _note(row, "Another submission has the same STUDENT_ID.")
    return rows


def _row(grader: Grader, outline: Outline, entry: Path) -> Row:
    row: Row = {"submission": entry.name}
    try:
        notebook = submissions.read(entry, outline.assignment)
        work = submissions.work_in(notebook, outline)
        row |= {"student_id": submissions.student_id(notebook), **_work_to_mark(work, outline)}
        marks = grader.marks(notebook)
    except Ungraded as problem:
        row["status"] = problem.status
        _note(row, str(problem))
    except Exception as error:  # such as a damaged zip: one student's file never costs the others their marks
        row["status"] = "unreadable"
        _note(row, f"{brief(error)}. Ask for the .ipynb file again.")
    else:
        row["status"] = "graded, with errors" if marks.errors else "graded"
        if work.missing:
            row["status"] = "graded, questions missing"
        row |= {name: marks.points.get(name, 0) for name in outline.automatic}
        row |= {"automatic": sum(marks.points.values()), "out_of": marks.out_of, "feedback": "\n".join(marks.feedback)}
        row["total_out_of"] = marks.out_of + sum(question.points for question in outline.written.values())
        _note(row, marks.errors)
    return row


def _work_to_mark(work: submissions.Work, outline: Outline) -> Row:
    row: Row = {"results": work.results, "elsewhere": work.elsewhere}
    for name, question in outline.written.items():
        row[f"{name}_out_of"] = question.points
        row[f"{name}_answer"] = work.answers.get(name, "(Its heading is not in this notebook. Look in 'elsewhere'.)")
        if question.functions:
            row[f"{name}_code"] = work.code[name]
    if work.missing:
        _note(row, f"These questions were deleted, or were not in this student's handout: {', '.join(work.missing)}.")
    if work.elsewhere:
        _note(row, "The column 'elsewhere' has text or code that stands under no written question.")
    if outline.experiments and not work.results:
        _note(row, "No experiment's output is saved in the notebook.")
    return row


def _note(row: Row, note: str) -> None:
    row["notes"] = f"{row.get('notes', '')}\n{note}".strip()


def columns(outline: Outline) -> list[str]:
    """A written question has an empty column for its mark, beside its maximum and the answer."""
    names = ["submission", "student_id", "status", *outline.automatic, "automatic", "out_of"]
    for name, question in outline.written.items():
        names += [name, f"{name}_out_of", f"{name}_answer"]
        if question.functions:
            names.append(f"{name}_code")
    names += ["total", "total_out_of", "results", "elsewhere", "feedback", "notes"]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise IclError(f"The sheet of marks would have two columns {repeated[0]!r}. Give that question another name.")
    return names


def as_text(text: str) -> str:
    """Text that a spreadsheet shows as it was typed, if need be after an apostrophe."""
    text = text.replace("\0", "")
    if len(text) > _LONGEST:
        text = f"{text[:_LONGEST]} (Cut here. The notebook has the rest.)"
    return f"'{text}" if _NOT_KEPT.match(text) else text


def _letters(index: int) -> str:
    """A spreadsheet's name for a column: A for 0, Z for 25, AA for 26."""
    before, last = divmod(index, 26)
    return (_letters(before - 1) if before else "") + chr(ord("A") + last)


def write(rows: list[Row], outline: Outline, path: Path) -> None:
    """The total is a formula, so that it follows the marks that are typed in. It is the sheet's only one."""
    names = columns(outline)
    summed = [_letters(names.index(name)) for name in ["automatic", *outline.written]]
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:  # by that mark Excel knows UTF-8
        writer = csv.DictWriter(file, names, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for number, row in enumerate(rows, start=2):
            cells = {name: as_text(value) if isinstance(value, str) else _plain(value) for name, value in row.items()}
            if "automatic" in row:
                cells["total"] = "=" + "+".join(f"{letters}{number}" for letters in summed)
            writer.writerow(cells)


def _plain(points: float) -> float:
    return int(points) if points == int(points) else points
