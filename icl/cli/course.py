"""The commands for instructors."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]


@commands.command()
def assignment(name: str, out: Out) -> None:
    """Write an assignment's student notebook, solution, autograder and rubric."""
    from icl.cli.assignments import generate

    for path in generate(name, out):
        print(path)
