"""What `icl assignment` writes, used as students, Colab, otter and Gradescope use it."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import nbformat
import pandas as pd
import pytest
import yaml
from conftest import ROOT, python
from coursework import answer_cell, cell_with, completed, saved_by_conda, solution
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

import icl
from icl_tools.course import assignments
from icl_tools.course.assignments import Outline
from icl_tools.course.plugin import RunAll

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")  # otter's own use of pandas is deprecated
POINTS = {"scoring": 20, "demonstrations": 18, "replication": 33}  # those graded automatically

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
    """The points, and the classes of the errors that the notebook's cells raised."""
    report = json.loads(results.read_text())
    errors = set(re.findall(r"A cell raised (\w+)", report.get("output", "")))
    return sum(test["score"] for test in report["tests"] if "max_score" in test), errors


def insert(notebook, question, above="", inside=""):
    cell = answer_cell(notebook, question)
    cell.source = f"{above}\n{cell.source}".replace("# BEGIN SOLUTION", inside).lstrip()


def with_what_only_the_student_has(name, notebook):
    """Right answers that pass after Run All on a machine with a model, other files, and other libraries."""
    if name == "scoring":
        insert(notebook, "prompt", above="%%time\nnotes = open('my notes.txt').read()", inside="print(notes)")
        insert(notebook, "loss", above="import only_on_my_laptop, math", inside="assert math.e")
        insert(notebook, "predict", above="type Pair = tuple[str, str]\nprint(f'{ {'a': 1}['a'] }')")  # Python 3.12
        insert(notebook, "f1", above="my_model.config\n%load_ext only_on_my_laptop")
    if name == "demonstrations":
        insert(notebook, "random_labels", above="mine = icl.Experiment(tasks='bundled-topic').run()\nmine.head()")
        insert(notebook, "other_words", inside="import only_on_my_laptop; display(mine)")
        answer_cell(notebook, "curve").metadata.tags = ["otter_ignore", "experiment"]  # as a copied cell keeps them
    if name == "replication":
        insert(notebook, "accuracy", above="print(large.shape)", inside="assert set(large) >= set(scores)")
        insert(notebook, "leaning", above="table.head()", inside="assert len(runs) and len(small)")
    return notebook


@pytest.mark.end_to_end
@pytest.mark.parametrize("name", POINTS)
def test_what_passes_after_run_all_earns_full_marks_whatever_its_kernel_and_file_are_called(week, name, tmp_path):
    from otter.cli import cli as otter

    notebook = with_what_only_the_student_has(name, saved_by_conda(completed(week(name))))
    nbformat.write(notebook, submission := tmp_path / f"{name} (1).ipynb")
    (foreign := tmp_path / "kernels" / "python3").mkdir(parents=True)
    (foreign / "kernel.json").write_text(json.dumps({"argv": ["another-python"], "display_name": "Another"}))
    with mock.patch.dict(os.environ, JUPYTER_PATH=str(tmp_path)):
        arguments = ["run", "--autograder", week(name) / "autograder.zip", "--output-dir", tmp_path, submission]
        otter(map(str, arguments), standalone_mode=False)
    earned, errors = points(tmp_path / "results.json")
    assert earned == POINTS[name] and bool(errors) == (name != "replication")  # its cells need only published scores


@pytest.fixture
def what_runs(tmp_path, monkeypatch):
    """The statements that the grader would run for a notebook of these cells."""
    (tmp_path / "submission").mkdir()
    monkeypatch.chdir(tmp_path / "submission")
    monkeypatch.setenv("JUPYTER_PATH", "")  # which the plugin sets
    plugin = RunAll("mine.ipynb", {}, {"assignment": "scoring"})
    return lambda *cells: [cell.source for cell in plugin.before_execution(new_notebook(cells=list(cells))).cells]


@pytest.mark.parametrize(
    ("before", "after", "is_run"),
    [
        ("", "", False),
        ("demos = [1]\nlen(demos)", "", False),
        ("", "def f(demos): return [d for d in demos]", False),
        ("", "len(demos)", True),
        ("", "demos = demos[:2]", True),
        ("def f(): return [lambda: demos]", "f()", True),
    ],
)
def test_an_experiment_is_run_only_if_other_code_needs_it(what_runs, before, after, is_run):
    experiments = [new_code_cell(code, metadata={"tags": ["otter_ignore"]}) for code in ("a = slow()", "demos = a")]
    assert ("a = slow()" in what_runs(new_code_cell(before), *experiments, new_code_cell(after))) == is_run


def test_no_mistake_in_one_cell_keeps_the_others_from_running(what_runs):
    pieces = ["if a:\n    b\n  c", "\n", "    ", "\t", "(", "'''", "%time ", "%%bash", "!", "?", "\\", "\0", "é"]
    pieces += ["return", "def f():", "nonlocal a", "from a import *", "x = ", "await a", "1" * 5000, "-" * 3000 + "1"]

    @given(st.lists(st.sampled_from(pieces), max_size=6).map("".join))
    def holds(code):
        assert "later = 1" in what_runs(new_code_cell(code), new_code_cell("later = 1"))

    holds()


def test_a_renamed_notebook_keeps_its_checks(week, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(week("demonstrations") / "student", tmp_path / "student"))
    os.rename("demonstrations.ipynb", "demonstrations (1).ipynb")
    variables, checks = {}, []
    for code in code_of(completed(week("demonstrations")))[1:]:
        checks.append(eval(code, variables)) if code.startswith("grader.check") else exec(code, variables)
    assert [check.passed_all for check in checks] == [True] * 4


@pytest.mark.end_to_end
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


@pytest.mark.end_to_end
def test_the_zip_alone_builds_a_grader(week, tmp_path):
    """As Gradescope does, but with uv in the place of conda. It downloads what the zip's environment.yml names."""
    uv = pytest.importorskip("uv").find_uv_bin()
    source, executable = tmp_path / "source", tmp_path / "env" / "bin" / "python"
    shutil.unpack_archive(week("replication") / "autograder.zip", source)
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
    assert not installed & {"torch", "transformers", "datasets", "jupyter-book", "altair", "peft"}

    for folder in ("submission", "results"):
        (tmp_path / folder).mkdir()
    (tmp_path / "submission_metadata.json").write_text("{}")
    notebook = saved_by_conda(completed(week("replication")))
    imports = cell_with(notebook, "import icl")
    imports.source = f"import torch\n{imports.source}"  # the student has it, and this grader does not
    nbformat.write(notebook, tmp_path / "submission" / "mine.ipynb")
    run(executable, "-c", (source / "run_otter.py").read_text().replace('"/autograder"', repr(str(tmp_path))))
    assert points(tmp_path / "results" / "results.json") == (POINTS["replication"], set())


@pytest.mark.end_to_end
def test_what_students_install_has_the_package_and_the_scores_but_no_answers(week, tmp_path):
    student = week("replication") / "student"
    install = ["-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", tmp_path]
    python(*install, "-r", "requirements.txt", cwd=student)
    assert [path.name for path in (tmp_path / "icl" / "_home").iterdir()] == ["results"]
    assert (tmp_path / "icl" / "_home" / "results" / "manifest.json").is_file()
    assert not list(tmp_path.rglob("*.ipynb")) and not list(tmp_path.rglob("*.safetensors"))
    everything = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"1 point:" not in everything and b"def paired_interval" not in everything
    assert (tmp_path / f"icl_companion-{icl.__version__}.dist-info").is_dir()
    assert not list(tmp_path.glob("icl_tools/book")) and not list(tmp_path.glob("icl_tools/check"))
    assert b"Requires-Dist: torch" in everything and b"Requires-Dist: jupyter-book" not in everything


@pytest.mark.parametrize("name", POINTS)
def test_students_and_the_book_see_no_solution_and_no_hidden_check(week, name):
    folder = week(name)
    student, book = (
        nbformat.read(folder / "student" / f"{name}.ipynb", 4),
        assignments.student_view(assignments.FOLDER / f"{name}.ipynb"),
    )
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
    assert status == 2 and "would be overwritten" in errors
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [work] and work.read_text() == "Mine."


def test_a_file_that_appears_while_the_assignment_is_made_is_kept(cli, tmp_path, monkeypatch):
    def rubric(_):
        (tmp_path / "rubric.md").write_text("Mine.")
        return "Made."

    monkeypatch.setattr(assignments.Assignment, "rubric", rubric)
    status, output, _ = cli("assignment", "scoring", "--out", tmp_path)
    assert status == 0 and "rubric.new.md" in output
    assert [(tmp_path / name).read_text() for name in ("rubric.md", "rubric.new.md")] == ["Mine.", "Made."]


@pytest.mark.end_to_end
def test_an_edited_source_is_used_or_asked_about_but_never_ignored(cli, week, tmp_path, monkeypatch):
    shutil.copytree(week("scoring"), tmp_path / "week1")
    shutil.copytree(ROOT / "assignments", tmp_path / "assignments")  # a clone, beside an installed package
    monkeypatch.chdir(tmp_path)
    assert assignments.find("scoring").name == "scoring"
    notebook = nbformat.read("assignments/scoring.ipynb", 4)
    question = notebook.cells.index(cell_with(notebook, "## 5. Explain"))
    notebook.cells.insert(question + 1, new_markdown_cell("Say also what `macro_f1` does with a tie."))
    nbformat.write(notebook, "assignments/scoring.ipynb")

    status, _, errors = cli("assignment", "scoring", "--out", "week1")
    assert status == 2 and str(Path("assignments/scoring.ipynb")) in errors
    assert cli("assignment", "assignments/scoring.ipynb", "--out", "week1")[0] == 0
    for file in ("student/scoring.ipynb", "rubric.md"):
        assert "with a tie" in (tmp_path / "week1" / file).read_text()
    assert "1 point:" in (tmp_path / "week1" / "rubric.md").read_text()
    assert Outline.read(tmp_path / "week1" / "autograder.zip").written["explain"].functions == ["macro_f1"]
    status, _, errors = cli("assignment", "demonstrations", "--out", "week1")
    assert status == 2 and "another assignment" in errors


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"cells"', "cells", "Cannot read"),
        ("# ASSIGNMENT CONFIG", "# Mine", "not an assignment's source"),
        ("name: scoring", "name: ../scoring", "one-word name"),
        ("name: explain", "nam: explain", "has no name"),
        ("# END QUESTION", "# The end", "otter cannot read"),
        ("name: explain", "name: results", "two columns 'results'"),
    ],
)
def test_a_mistake_in_a_source_is_named_and_nothing_is_written(cli, tmp_path, old, new, words):
    (source := tmp_path / "mine.ipynb").write_text((ROOT / "assignments/scoring.ipynb").read_text().replace(old, new))
    status, _, errors = cli("assignment", source, "--out", tmp_path / "week")
    assert status == 2 and words in errors and not list(tmp_path.glob("week/*"))


@pytest.mark.parametrize("name", POINTS)
def test_what_is_handed_out_uses_only_names_that_never_change(week, name):
    stable = {"icl_tools.course.plugin.RunAll", "icl_tools.course.rng_for"}
    public = {f"icl.{one}" for one in icl.__all__} | {f"icl.plot.{one}" for one in icl.plot.__all__}
    texts = [cell.source for cell in solution(week(name)).cells + completed(week(name)).cells]
    with zipfile.ZipFile(week(name) / "autograder.zip") as archive:
        files = [member for member in archive.namelist() if member.endswith((".py", "otter_config.json"))]
        text = "\n".join(texts + [archive.read(member).decode() for member in files])
    used = set(re.findall(r"(?<!from )\bicl(?:_tools)?(?:\.\w+)+", text))
    for module, names in re.findall(r"from (icl[\w.]*) import (.*)", text):
        used |= {f"{module}.{one}" for one in names.split(", ")}
    assert "icl_tools.course.plugin.RunAll" in used and used <= public | stable
    assert all(f"`{one}`" in (ROOT / "book" / "instructors.md").read_text() for one in stable)


def test_the_plot_of_the_sweep_draws_each_interval_from_low_to_high(week, monkeypatch):
    import matplotlib.pyplot as plt

    variants = ["none", "random_labels", "other_words", "correct_0", "correct_100"]
    summary = pd.DataFrame({"task": "average", "variant": variants, "score": [5, 5, 5, 5, 96]})
    summary = summary.assign(low=[0, 0, 0, 0, 70], high=[30, 30, 30, 30, 100])  # cut at either end
    monkeypatch.setattr(icl.Experiment, "run", lambda _: None)
    monkeypatch.setattr(icl, "summarise", lambda _: summary)
    monkeypatch.setattr(icl, "compare", lambda *_: summary.assign(difference=0))
    plt.close("all")  # which other tests may have drawn on
    variables = {}
    for cell in solution(week("demonstrations")).cells:
        if cell.cell_type == "code" and "grader" not in cell.source:
            exec(cell.source, variables)
    [whiskers] = plt.gca().collections
    plt.close()
    assert [ends.tolist() for ends in whiskers.get_segments()] == [[[0, 0], [0, 30]], [[100, 70], [100, 100]]]
