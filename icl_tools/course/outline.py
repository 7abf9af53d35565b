"""What autograder.zip says of its assignment, for the sheet of marks."""

import zipfile
from pathlib import Path

from pydantic import BaseModel

from icl.common.errors import IclError

FILE = "outline.json"


class Outline(BaseModel):
    assignment: str
    automatic: list[str]  # the names of the questions that have checks
    written: dict[str, str]  # for each of the others, its name and its heading
    lines: list[str]  # the prose that students were handed, which is thus no part of an answer


def read_outline(autograder: Path) -> Outline:
    try:
        with zipfile.ZipFile(autograder) as archive:
            return Outline.model_validate_json(archive.read(FILE))
    except (FileNotFoundError, IsADirectoryError, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise IclError(
            f"{autograder} is not an autograder.zip of this version. Make one with: icl assignment NAME --out DIR"
        ) from error
