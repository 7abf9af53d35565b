"""The commands for instructors."""

import glob
import os
import signal
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from icl.common.errors import IclError, warn
from icl_tools.outputs import Outputs

commands = typer.Typer()
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]


def _require(*modules: str) -> None:
    for module in modules:
        if not find_spec(module):
            raise IclError(f"{module} is not installed. Install this package with its extra: pip install '.[course]'.")


@commands.command()
def assignment(
    name: Annotated[str, typer.Argument(help="An assignment's name, or the path of a source of your own.")], out: Out
) -> None:
    """Write an assignment's handout for students, solution, autograder and rubric."""
    from icl_tools.course import assignments

    source = assignments.find(name)  # a misspelt name is the first thing to hear of
    _require("otter", "hatchling")
    from icl_tools.course.handout import generate

    for path in generate(source, out):
        print(path)


@commands.command()
def grade(
    folder: Annotated[Path, typer.Argument(help="Holds a notebook, a zip or a folder for each student.")],
    autograder: Annotated[Path, typer.Option(metavar="ZIP", help="The autograder.zip that `icl assignment` wrote.")],
    out: Annotated[Path, typer.Option(metavar="CSV", help="The sheet of marks to write.")] = Path("marks.csv"),
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, help="The limit for each submission.")] = 60,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="How many to grade at once.")] = min(
        4, os.cpu_count() or 1
    ),
) -> None:
    """Grade a folder of submissions into one CSV.

    This runs the students' code with your rights. Do it in a virtual machine or a container that holds nothing else of
    value.
    """
    from icl_tools.course import grading, submissions
    from icl_tools.course.assignments import Outline

    _require("otter")
    entries, outline = submissions.find(folder), Outline.read(autograder)
    if out.exists():  # even a sheet that nobody has changed, since it may be another class's
        raise IclError(f"{out} exists already, and may hold marks. Remove it, or choose another --out.")
    outputs = Outputs(out.parent, f"grade {out.name}", [glob.escape(out.name)])
    warn("Grading runs the students' code with your rights, so it belongs in a virtual machine or a container.")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # or a student's endless loop would outlive us
    try:
        with outputs.writing() as scratch:
            rows = grading.grade(entries, grading.Grader(autograder, timeout), outline, jobs)
            grading.write(rows, outline, scratch / out.name)
    except KeyboardInterrupt:
        print("\nStopped. No marks were written.", file=sys.stderr)
        raise typer.Exit(1) from None
    finally:
        signal.signal(signal.SIGTERM, before)
    for status, number in Counter(row["status"] for row in rows).most_common():
        print(f"{number:4} {status}")
    print(outputs.path(out.name))
