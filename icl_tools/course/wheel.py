"""The package as students and the grader's image install it: no solutions, no book, and fewer dependencies."""

import shutil
import tempfile
import tomllib
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

import icl
from icl.common.files import HOME

EXTRA = "student"
# Dependencies that no assignment uses, and those that only the cells which the grader skips use.
_UNUSED = {
    *("altair", "datasets", "jupyter", "jupyter-book", "papermill"),
    *("sphinx-exercise", "sphinx-mathjax-offline", "typer", "vl-convert-python"),
}
_NOT_FOR_GRADING = {"accelerate", "matplotlib", "torch", "transformers"}


def build(folder: Path) -> Path:
    """Write the wheel into a folder. By itself it serves a grader, and with its extra a student.

    It has the full package's name and version, so pip leaves an instructor's own installation as it is.
    """
    project = tomllib.loads((HOME / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    every = [*project["dependencies"], *project["optional-dependencies"]["course"]]
    used = {Requirement(line).name: line for line in every if Requirement(line).name not in {*_UNUSED, "hatchling"}}
    for_grading = [line for name, line in used.items() if name not in _NOT_FOR_GRADING]
    for_students = [line for name, line in used.items() if name in _NOT_FOR_GRADING]
    metadata = {key: project[key] for key in ("name", "version", "license", "requires-python")}
    metadata["dependencies"] = for_grading
    metadata["optional-dependencies"] = {EXTRA: [*for_students, "notebook"]}  # any version, so that Colab's own stays
    config = {"project": metadata, "tool": {"hatch": {"build": {"packages": ["icl"]}}}}

    with tempfile.TemporaryDirectory() as root:
        package = Path(root, "icl")
        shutil.copytree(Path(icl.__file__).parent, package, ignore=shutil.ignore_patterns("_home", "__pycache__"))
        shutil.copytree(HOME / "results", package / "_home" / "results")
        [wheel] = WheelBuilder(root, config=config).build(directory=str(folder), versions=["standard"])
    return Path(wheel)
