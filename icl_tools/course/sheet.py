"""The sheet of marks: a row for each submission, whatever became of it."""

import csv
import io
import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tqdm import tqdm

from icl.common.errors import IclError, brief
from icl.common.files import replacing
from icl_tools.course import submissions
from icl_tools.course.grader import Grader
from icl_tools.course.outline import Outline

Row = dict[str, str | float]
GRADED = "graded"
_LONGEST = 32_000  # characters; a cell of Excel holds 32,767
# What a spreadsheet would run as a formula, or turn into another number or a date. It keeps a plain number as it is.
_NOT_KEPT = re.compile(r"\s*[=+\-@]|(?![1-9]\d{0,10}\Z)\d[\d\s.,:/%eE+-]*\Z")


def check_target(out: Path) -> None:
    """Before any grading, so that none is wasted."""
    if out.exists():
        raise IclError(f"{out} exists already, and may hold marks that you typed. Remove it, or choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise IclError(f"Cannot write to {out.parent}. Choose another --out.")


def _row(grader: Grader, outline: Outline, entry: Path) -> Row:
    row: Row = {"submission": entry.name}
    try:
        notebook = submissions.read(entry, outline.assignment)
        row["student_id"] = submissions.student_id(notebook)
        row["results"] = submissions.results(notebook)
        for name, heading in outline.written.items():
            row[f"{name}_answer"] = submissions.answer(notebook, heading, outline)
        marks = grader.marks(notebook)
    except submissions.Ungraded as problem:
        return row | {"status": problem.status, "notes": str(problem)}
    except Exception as error:  # such as a damaged zip: one student's file never costs the others their marks
        return row | {"status": "unreadable", "notes": f"{brief(error)}. Ask for the .ipynb file again."}
    row |= {"status": "graded, with errors" if marks.errors else GRADED, "notes": marks.errors}
    row |= {"automatic": sum(marks.points.values()), "out_of": marks.out_of, "feedback": "\n".join(marks.feedback)}
    return row | {name: marks.points.get(name, 0) for name in outline.automatic}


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
            row["notes"] = f"STUDENT_ID is not filled in.\n{row['notes']}".strip()
        elif "student_id" in row and uses[row["student_id"]] > 1:
            row["notes"] = f"Another submission has the same STUDENT_ID.\n{row['notes']}".strip()
    return rows


def as_text(text: str) -> str:
    """Text that a spreadsheet shows as it was typed, if need be after an apostrophe."""
    text = text.replace("\0", "")
    if len(text) > _LONGEST:
        text = f"{text[:_LONGEST]} (Cut here. The notebook has the rest.)"
    return f"'{text}" if _NOT_KEPT.match(text) else text


def write(rows: list[Row], outline: Outline, out: Path) -> None:
    """A written question has an empty column for its mark, beside the answer."""
    columns = ["submission", "student_id", "status", *outline.automatic, "automatic", "out_of"]
    columns += [column for name in outline.written for column in (name, f"{name}_answer")]
    text = io.StringIO()
    writer = csv.DictWriter(text, [*columns, "results", "feedback", "notes"], quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for row in rows:
        writer.writerow({name: as_text(value) if isinstance(value, str) else value for name, value in row.items()})
    with replacing(out) as file:
        file.write(text.getvalue().encode("utf-8-sig", errors="replace"))  # by that mark Excel knows UTF-8
