"""What an instructor needs for one assignment: otter's own output, and what makes it work on other machines."""

import io
import json
import shutil
import tempfile
import tomllib
import zipfile
from contextlib import redirect_stdout
from pathlib import Path

import nbformat
import otter
import otter.assign
import yaml
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

import icl
import icl_tools
from icl.common.errors import IclError, brief
from icl.common.files import HOME
from icl_tools.course import grading
from icl_tools.course.assignments import OUTLINE, Assignment, Outline
from icl_tools.outputs import Outputs

_PLUGIN = "icl_tools.course.plugin.RunAll"
_TOOLS = ["__init__.py", "startup.py", "course/__init__.py", "course/plugin.py"]  # all that the checks and otter import
_EXTRA = "student"
# Dependencies that no assignment uses, and those that only running a model takes.
_UNUSED = {
    *("altair", "datasets", "hatchling", "jupyter", "jupyter-book", "papermill"),
    *("sphinx-exercise", "sphinx-mathjax-offline", "typer", "vl-convert-python"),
}
_FOR_MODELS = {"accelerate", "peft", "protobuf", "sentencepiece", "torch", "transformers"}
_INSTALL_CELL = """\
# This installs what the assignment needs. On Colab, first upload {handout}.zip in the Files pane, on the left.
import zipfile
from pathlib import Path

if not (Path("{check}").exists() and Path("{wheel}").exists()):
    found = sorted(Path().glob("{handout}*.zip"))
    assert found, "Put {handout}.zip beside this notebook (on Colab, upload it), and run this cell again."
    with zipfile.ZipFile(found[-1]) as handout:
        handout.extractall(members=[name for name in handout.namelist() if name.endswith((".py", ".whl"))])

%pip install --quiet "{requirement}"
"""
_README = """\
# {title}

Keep these files together: `tests/` holds the checks that you can run, and the `.whl` file is the course's package.

**On your own computer**, with Python 3.11 or newer, in this folder:

    python -m venv .venv
    source .venv/bin/activate        # on Windows: .venv\\Scripts\\activate
    pip install -r requirements.txt
    jupyter notebook {name}.ipynb

Or open the notebook in VS Code or with conda, and run its first cell, which installs the same. On Linux, PyTorch comes
with several GB of GPU libraries, unless you first run `pip install torch --index-url https://download.pytorch.org/whl/cpu`.

**On Colab**, choose File, then Upload notebook, and give it `{name}.ipynb`. Upload `{handout}.zip` in the
Files pane, and run the first cell. Colab forgets that file when it disconnects, so you may have to upload it again.

Hand in the notebook alone, under any name.
"""


def generate(assignment: Assignment, out: Path) -> list[Path]:
    """Write everything into `out`, and return the files that an instructor needs."""
    name, handout = assignment.name, f"{assignment.name}-handout"
    for other in sorted(out.glob("*-handout.zip")):
        if other.stem != handout:
            raise IclError(f"{out} holds another assignment, as {other.name} shows. Choose another --out.")
    main = [f"student/{name}.ipynb", f"solution/{name}.ipynb", "autograder.zip", "rubric.md", f"{handout}.zip"]
    expected = [*main, "student/README.md", "student/requirements.txt"]
    outputs = Outputs(out, "assignment", expected, inputs=[assignment.path])

    with tempfile.TemporaryDirectory() as scratch:
        made = _run_otter(assignment, Path(scratch))
        with outputs.writing() as ready:
            shutil.copytree(made / "student", ready / "student")
            shutil.copytree(made / "autograder", ready / "solution", ignore=shutil.ignore_patterns("*.zip", "*.json"))
            _set_install_cell(ready / "solution" / f"{name}.ipynb", None)
            wheel = _build_wheel(ready / "student")
            _complete_student_folder(ready / "student", assignment, handout, wheel)
            shutil.make_archive(str(ready / handout), "zip", ready / "student")

            outline = Outline.of(assignment, nbformat.read(ready / "student" / f"{name}.ipynb", as_version=4))
            grading.columns(outline)  # refuses names that the sheet of marks could not tell apart
            [otters_zip] = (made / "autograder").glob("*.zip")
            _write_autograder(otters_zip, ready / "autograder.zip", wheel, outline)
            (ready / "rubric.md").write_text(assignment.rubric(), encoding="utf-8")
    return [outputs.path(file) for file in main]


def _run_otter(assignment: Assignment, scratch: Path) -> Path:
    """otter writes beside its source, and empties its output folder, so both are scratch."""
    source, made = scratch / f"{assignment.name}.ipynb", scratch / "made"
    nbformat.write(assignment.notebook, source)
    try:
        with redirect_stdout(io.StringIO()):
            otter.assign.main(str(source), str(made), no_pdfs=True, no_run_tests=True)
    except Exception as error:  # it has no class of its own for a mistake in the source
        raise IclError(f"otter cannot read {assignment.path} ({brief(error)}). Mend that, and try again.") from error
    if not any(made.glob("autograder/*.zip")):
        raise IclError(f"{assignment.path} asks for no autograder. Add 'generate: true' to its first cell.")
    return made


def _set_install_cell(path: Path, code: str | None) -> None:
    """With `runs_on: colab` otter writes a cell that installs only otter, and that runs during grading too."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if cell.source != "%pip install -q otter-grader"]
    if code:
        install = nbformat.v4.new_code_cell(code.strip(), id="install", metadata={"tags": ["otter_ignore"]})
        notebook.cells.insert(0, install)
    nbformat.write(notebook, path)


def _complete_student_folder(folder: Path, assignment: Assignment, handout: str, wheel: Path) -> None:
    requirement = f"./{wheel.name}[{_EXTRA}]"
    check = min(folder.glob("tests/*.py"), default=wheel).relative_to(folder).as_posix()
    code = _INSTALL_CELL.format(handout=handout, check=check, wheel=wheel.name, requirement=requirement)
    _set_install_cell(folder / f"{assignment.name}.ipynb", code)
    (folder / "requirements.txt").write_text(f"{requirement}\n", encoding="utf-8")
    readme = _README.format(title=assignment.title, name=assignment.name, handout=handout)
    (folder / "README.md").write_text(readme, encoding="utf-8")


def _build_wheel(folder: Path) -> Path:
    """The library and the published scores, with no solution and no book. Its extra adds what runs a model.

    It has the full package's name and version, so pip leaves an instructor's own installation as it is.
    """
    project = tomllib.loads((HOME / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    every = [*project["dependencies"], *project["optional-dependencies"]["course"]]
    used = {Requirement(line).name: line for line in every if Requirement(line).name not in _UNUSED}
    for_models = [line for name, line in used.items() if name in _FOR_MODELS]
    metadata = {key: project[key] for key in ("name", "license", "requires-python")}
    metadata["version"] = icl.__version__
    metadata["dependencies"] = [line for line in used.values() if line not in for_models]
    metadata["optional-dependencies"] = {_EXTRA: [*for_models, "notebook"]}  # any version, so that Colab's own stays
    config = {"project": metadata, "tool": {"hatch": {"build": {"packages": ["icl", "icl_tools"]}}}}

    with tempfile.TemporaryDirectory() as root:
        library, tools = Path(root, "icl"), Path(root, "icl_tools")
        shutil.copytree(Path(icl.__file__).parent, library, ignore=shutil.ignore_patterns("_home", "__pycache__"))
        left_out = shutil.ignore_patterns("pages", "adapters")  # the adapters are under their datasets' terms
        shutil.copytree(HOME / "results", library / "_home" / "results", ignore=left_out)
        (tools / "course").mkdir(parents=True)
        for file in _TOOLS:
            shutil.copyfile(Path(icl_tools.__file__).parent / file, tools / file)
        [wheel] = WheelBuilder(root, config=config).build(directory=str(folder), versions=["standard"])
    return Path(wheel)


def _write_autograder(otters_zip: Path, target: Path, wheel: Path, outline: Outline) -> None:
    with zipfile.ZipFile(otters_zip) as archive:
        files: dict[str, bytes | str] = {member: archive.read(member) for member in archive.namelist()}

    config = json.loads(files["otter_config.json"])
    config.pop("assignment_name", None)  # the plugin tests it
    config["plugins"] = [{_PLUGIN: {"assignment": outline.assignment}}, *config.get("plugins", [])]
    files["otter_config.json"] = json.dumps(config, indent=2)

    environment = yaml.safe_load(files["environment.yml"])
    [pip] = [entry["pip"] for entry in environment["dependencies"] if isinstance(entry, dict)]
    others = [line for line in pip if not line.startswith("otter-grader")]  # its default adds Google's API clients
    pip[:] = [f"otter-grader[grading]=={otter.__version__}", f"./{wheel.name}", *others]
    files["environment.yml"] = yaml.safe_dump(environment, sort_keys=False)

    # Gradescope builds beside the whole zip. The Dockerfile of `otter grade` builds beside `requirements.*` alone.
    files[wheel.name] = files[f"requirements.d/{wheel.name}"] = wheel.read_bytes()
    files[OUTLINE] = outline.model_dump_json(indent=2)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in files.items():
            archive.writestr(member, content)
