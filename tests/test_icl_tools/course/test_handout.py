"""What `icl assignment` writes, used as students, Colab, otter and Gradescope use it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from unittest import mock

import nbformat
import pytest
import yaml
from conftest import python
from coursework import cell_with, completed, saved_by_conda, solution

from icl_tools.course import assignments

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")  # otter's own use of pandas is deprecated
POINTS = {"scoring": 20, "demonstrations": 18, "replication": 29}  # those graded automatically

# otter knows Colab by the name of IPython's shell. This runs a notebook's cells in a shell of that name.
COLAB = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell

shell = type("Shell", (InteractiveShell,), {"__module__": "google.colab._shell"}).instance()
first, *others = json.loads(sys.argv[1])
assert "upload" in str(shell.run_cell(first).error_in_exec)
__import__("shutil").copy(sys.argv[2], "demonstrations-handout (1).zip")
for code in [first, *others]:
    shell.run_cell(code).raise_error()
print(shell.user_ns["grader"].interpreter)
"""


def code_of(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell.source for cell in cells if "experiment" not in cell.metadata.get("tags", [])]


def points(results):
    report = json.loads(results.read_text())
    assert "output" not in report  # no cell has failed
    return sum(test["score"] for test in report["tests"] if "max_score" in test)


@pytest.mark.parametrize("name", POINTS)
def test_otter_run_gives_full_marks_whatever_the_kernel_and_the_file_are_called(week, name, tmp_path):
    from otter.cli import cli as otter

    nbformat.write(saved_by_conda(completed(week(name))), submission := tmp_path / f"{name} (1).ipynb")
    (foreign := tmp_path / "kernels" / "python3").mkdir(parents=True)
    (foreign / "kernel.json").write_text(json.dumps({"argv": ["another-python"], "display_name": "Another"}))
    with mock.patch.dict(os.environ, JUPYTER_PATH=str(tmp_path)):
        arguments = ["run", "--autograder", week(name) / "autograder.zip", "--output-dir", tmp_path, submission]
        otter(map(str, arguments), standalone_mode=False)
    assert points(tmp_path / "results.json") == POINTS[name]


def test_a_renamed_notebook_keeps_its_checks(week, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(week("demonstrations") / "student", tmp_path / "student"))
    os.rename("demonstrations.ipynb", "demonstrations (1).ipynb")
    variables, checks = {}, []
    for code in code_of(completed(week("demonstrations")))[1:]:
        checks.append(eval(code, variables)) if code.startswith("grader.check") else exec(code, variables)
    assert [check.passed_all for check in checks] == [True] * 4


def test_on_otters_path_for_colab_one_cell_installs_and_the_checks_run(week, tmp_path):
    """Colab has the notebook in no file, and only what the student uploads. pip installs into a folder apart."""
    folder = week("demonstrations")
    code = code_of(completed(folder))
    assert ["%pip" in cell for cell in code] == [True] + [False] * (len(code) - 1)
    arguments = json.dumps(code), folder / "demonstrations-handout.zip"
    pip = {"PIP_TARGET": tmp_path / "site", "PIP_NO_DEPS": 1, "PIP_NO_INDEX": 1}
    output = python("-c", COLAB, *arguments, cwd=tmp_path, IPYTHONDIR=tmp_path, **pip)
    assert "IPythonInterpreter.COLAB" in output and (tmp_path / "site" / "icl").is_dir()
    assert output.count("All test cases passed") == 4


def test_the_zip_alone_builds_a_grader(week, tmp_path):
    """As Gradescope does, but with uv in the place of conda. It downloads what the zip's environment.yml names."""
    uv = pytest.importorskip("uv").find_uv_bin()
    source, executable = tmp_path / "source", tmp_path / "env" / "bin" / "python"
    shutil.unpack_archive(week("demonstrations") / "autograder.zip", source)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "ICL_"))}

    def run(*command):
        done = subprocess.run(command, cwd=source, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout

    run(uv, "venv", "--python", sys.executable, tmp_path / "env")
    requirements = yaml.safe_load((source / "environment.yml").read_text())["dependencies"][-1]["pip"]
    run(uv, "pip", "install", "--python", executable, *requirements)
    installed = {line.partition("==")[0] for line in run(uv, "pip", "freeze", "--python", executable).splitlines()}
    assert {"numpy", "scikit-learn"} <= installed
    assert not installed & {"torch", "transformers", "datasets", "jupyter-book", "altair"}

    for folder in ("submission", "results"):
        (tmp_path / folder).mkdir()
    (tmp_path / "submission_metadata.json").write_text("{}")
    notebook = saved_by_conda(completed(week("demonstrations")))
    imports = cell_with(notebook, "import icl")
    imports.source = f"import torch\n{imports.source}"  # the student has it, and this grader does not
    nbformat.write(notebook, tmp_path / "submission" / "mine.ipynb")
    run(executable, "-c", (source / "run_otter.py").read_text().replace('"/autograder"', repr(str(tmp_path))))
    assert points(tmp_path / "results" / "results.json") == POINTS["demonstrations"]


def test_what_students_install_has_the_package_and_the_scores_but_no_answers(week, tmp_path):
    student = week("replication") / "student"
    install = ["-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", tmp_path]
    python(*install, "-r", "requirements.txt", cwd=student)
    assert [path.name for path in (tmp_path / "icl" / "_home").iterdir()] == ["results"]
    assert (tmp_path / "icl" / "_home" / "results" / "manifest.json").is_file()
    assert not list(tmp_path.rglob("*.ipynb"))
    everything = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"1 point:" not in everything and b"def paired_interval" not in everything
    assert b"Requires-Dist: torch" in everything and b"Requires-Dist: jupyter-book" not in everything


@pytest.mark.parametrize("name", POINTS)
def test_students_and_the_book_see_no_solution_and_no_hidden_check(week, name):
    folder = week(name)
    student, book = nbformat.read(folder / "student" / f"{name}.ipynb", 4), assignments.student_view(name)
    assert [c.source for c in book.cells if c.cell_type == "code"] == [
        c.source for c in student.cells[2:] if c.cell_type == "code" and "grader.check" not in c.source
    ]
    with zipfile.ZipFile(folder / f"{name}-handout.zip") as archive:
        handed = {member: archive.read(member) for member in archive.namelist() if not member.endswith("/")}
    files = [path for path in (folder / "student").rglob("*") if path.is_file()]
    assert handed == {path.relative_to(folder / "student").as_posix(): path.read_bytes() for path in files}

    rubric = (folder / "rubric.md").read_text()
    with zipfile.ZipFile(folder / "autograder.zip") as archive:
        checks = b"".join(archive.read(member) for member in archive.namelist() if member.startswith("tests/"))
    private = nbformat.writes(solution(folder)) + rubric + checks.decode()
    public = nbformat.writes(book) + b"".join(handed.values()).decode(errors="ignore")
    for secret in ("SOLUTION", "1 point:", "hidden=True"):
        assert secret in private and secret not in public


def test_a_folder_with_work_in_it_is_never_overwritten(cli, tmp_path):
    (work := tmp_path / "student" / "README.md").parent.mkdir()
    work.write_text("Mine.")
    status, _, errors = cli("assignment", "scoring", "--out", tmp_path)
    assert status == 2 and "exists already" in errors
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [work] and work.read_text() == "Mine."
