"""What an instructor needs for one assignment: otter's own output, and what makes it work on other machines."""

import io
import json
import shutil
import tempfile
import zipfile
from contextlib import redirect_stdout
from pathlib import Path

import nbformat
import otter
import otter.assign
import yaml

from icl.common.errors import IclError
from icl_tools.course import assignments, outline, wheel

_PLUGIN = "icl_tools.course.plugin.Tidy"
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


def generate(name: str, out: Path) -> list[Path]:
    """Write everything into `out`, or nothing if that would replace a file."""
    source, handout = assignments.source(name), f"{name}-handout"
    with tempfile.TemporaryDirectory() as scratch:  # otter writes beside its source, and empties its output folder
        master, made, ready = Path(scratch, f"{name}.ipynb"), Path(scratch, "made"), Path(scratch, "ready")
        nbformat.write(source, master)
        with redirect_stdout(io.StringIO()):
            otter.assign.main(str(master), str(made), no_pdfs=True, no_run_tests=True)
        shutil.copytree(made / "student", ready / "student")
        shutil.copytree(made / "autograder", ready / "solution", ignore=shutil.ignore_patterns("*.zip", "*.json"))

        package = wheel.build(ready / "student")
        _set_install_cell(ready / "solution" / master.name, None)
        _complete_student_folder(ready / "student", name, handout, package)
        shutil.make_archive(str(ready / handout), "zip", ready / "student")
        [otters_zip] = (made / "autograder").glob("*.zip")
        _write_autograder(otters_zip, ready / "autograder.zip", package, _outline(name, ready / "student"))
        (ready / "rubric.md").write_text(assignments.rubric(name), encoding="utf-8")

        _deliver(ready, out)
    notebooks = [out / folder / master.name for folder in ("student", "solution")]
    return [*notebooks, out / "autograder.zip", out / "rubric.md", out / f"{handout}.zip"]


def _deliver(ready: Path, out: Path) -> None:
    targets = {file: out / file.relative_to(ready) for file in sorted(ready.rglob("*")) if file.is_file()}
    for target in filter(Path.exists, targets.values()):
        raise IclError(f"{target} exists already, and may hold someone's work. Remove it, or choose another --out.")
    for file, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)


def _set_install_cell(path: Path, code: str | None) -> None:
    """With `runs_on: colab` otter writes a cell that installs only otter, and that runs during grading too."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if cell.source != "%pip install -q otter-grader"]
    if code:
        notebook.cells.insert(0, nbformat.v4.new_code_cell(code.strip(), metadata={"tags": ["otter_ignore"]}))
    nbformat.write(notebook, path)


def _complete_student_folder(folder: Path, name: str, handout: str, package: Path) -> None:
    requirement = f"./{package.name}[{wheel.EXTRA}]"
    check = min(folder.glob("tests/*.py"), default=package).relative_to(folder).as_posix()
    code = _INSTALL_CELL.format(handout=handout, check=check, wheel=package.name, requirement=requirement)
    _set_install_cell(folder / f"{name}.ipynb", code)
    (folder / "requirements.txt").write_text(f"{requirement}\n", encoding="utf-8")
    readme = _README.format(title=assignments.title(name), name=name, handout=handout)
    (folder / "README.md").write_text(readme, encoding="utf-8")


def _outline(name: str, student_folder: Path) -> outline.Outline:
    questions = assignments.questions(name)
    cells = nbformat.read(student_folder / f"{name}.ipynb", as_version=4).cells
    return outline.Outline(
        assignment=name,
        automatic=[question.name for question in questions if not question.written],
        written={question.name: question.text.splitlines()[0] for question in questions if question.written},
        lines=[line for cell in cells if cell.cell_type == "markdown" for line in cell.source.splitlines()],
    )


def _write_autograder(otters_zip: Path, target: Path, package: Path, described: outline.Outline) -> None:
    with zipfile.ZipFile(otters_zip) as archive:
        files: dict[str, bytes | str] = {member: archive.read(member) for member in archive.namelist()}

    config = json.loads(files["otter_config.json"])
    config.pop("assignment_name", None)  # the plugin tests it
    config["plugins"] = [{_PLUGIN: {"assignment": described.assignment}}, *config.get("plugins", [])]
    files["otter_config.json"] = json.dumps(config, indent=2)

    environment = yaml.safe_load(files["environment.yml"])
    [pip] = [entry["pip"] for entry in environment["dependencies"] if isinstance(entry, dict)]
    others = [line for line in pip if not line.startswith("otter-grader")]  # its default adds Google's API clients
    pip[:] = [f"otter-grader[grading]=={otter.__version__}", f"./{package.name}", *others]
    files["environment.yml"] = yaml.safe_dump(environment, sort_keys=False)

    # Gradescope builds beside the whole zip. The Dockerfile of `otter grade` builds beside `requirements.*` alone.
    files[package.name] = files[f"requirements.d/{package.name}"] = package.read_bytes()
    files[outline.FILE] = described.model_dump_json(indent=2)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in files.items():
            archive.writestr(member, content)
