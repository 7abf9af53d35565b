"""`icl grade`: a folder of submissions, as a class hands them in."""

import csv
import json
import re
import shutil
import string
import time
import zipfile
from types import SimpleNamespace

import nbformat
import psutil
import pytest
from answers import demonstrations as wrong
from coursework import cell_with, completed, saved_by_conda
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

import icl
from icl_tools.course import grading, submissions
from icl_tools.course.assignments import Outline

FULL = {"random_labels": "4", "percent_correct": "7", "other_words": "4", "curve": "3", "automatic": "18"}
PLACEHOLDER = "_Type your answer here, replacing this text._"


@pytest.fixture
def folder(week):
    return week("demonstrations")


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def grade(cli, folder, inbox, tmp_path):
    """Grades the inbox, and returns the sheet's rows by submission."""

    def run(*options, folder=folder):
        out = tmp_path / "marks.csv"
        status, _, errors = cli("grade", inbox, "--autograder", folder / "autograder.zip", "--out", out, *options)
        assert status == 0, errors
        with out.open(encoding="utf-8-sig", newline="") as file:
            return {row["submission"]: row for row in csv.DictReader(file)}

    return run


@pytest.fixture
def no_kernel(monkeypatch):
    monkeypatch.setattr(grading.Grader, "marks", lambda *_: grading.Marks({"curve": 3}, 3, [], ""))


def starting_with(code, notebook):
    notebook.cells.insert(0, new_code_cell(code))
    return notebook


def signed(notebook, student_id):
    cell = cell_with(notebook, "your id here")
    cell.source = cell.source.replace('"your id here"', json.dumps(student_id))
    return notebook


def answers(notebook):
    return [cell for cell in notebook.cells if cell.source == PLACEHOLDER]


@pytest.mark.end_to_end
def test_each_mistake_with_chance_loses_its_points_and_is_named(grade, folder, inbox):
    mistakes = {
        "replacement": [("other_words", wrong.WITH_REPLACEMENT)],
        "global": [
            ("random_labels", wrong.GLOBAL_LABELS),
            ("percent_correct", wrong.GLOBAL_POSITIONS),
            ("other_words", wrong.GLOBAL_WORDS),
        ],
    }
    for name, made in mistakes.items():
        nbformat.write(completed(folder, *made), inbox / f"{name}.ipynb")
    rows = grade("--timeout", 600, "--jobs", 2)
    for name, made in mistakes.items():
        row = rows[f"{name}.ipynb"]
        for question, (_, _, message) in made:
            assert any(line.startswith(question) and message in line for line in row["feedback"].splitlines())
    marks = {name: [int(rows[f"{name}.ipynb"][column]) for column in FULL] for name in mistakes}
    assert marks == {"replacement": [4, 7, 0, 3, 14], "global": [0, 1, 0, 3, 4]}


@pytest.mark.end_to_end
def test_broken_submissions_get_a_row_that_says_so_and_the_others_their_marks(
    grade, folder, inbox, tmp_path, monkeypatch
):
    looping = tmp_path / "pid"  # once the loop has started, the grader's clock jumps past the limit
    monkeypatch.setattr(grading, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 999 * looping.exists()))
    loop = f"import os\nopen('pid', 'w').write(str(os.getpid()))\nos.rename('pid', {str(looping)!r})\nwhile True: pass"
    notebook = starting_with(loop, completed(folder))
    answers(notebook)[0].source = "Written before the loop."
    nbformat.write(notebook, inbox / "1 loops.ipynb")
    nbformat.write(starting_with("import os; os._exit(1)", completed(folder)), inbox / "2 crashes.ipynb")
    (inbox / "3 report.ipynb").write_bytes(b"%PDF-1.7 \xff")
    untidy = f"!pip install --no-index --log {tmp_path / 'installed'} nothing\n%cd ..\n1 / 0"
    notebook = starting_with(untidy, saved_by_conda(completed(folder)))
    del notebook.metadata["otter"]
    nbformat.write(notebook, inbox / "4 demonstrations (1).ipynb")
    (tmp_path / "random.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)

    loops, crashes, report, right = rows = grade("--timeout", 600, "--jobs", 1).values()
    assert [row["status"] for row in rows] == ["timed out", "crashed", "not a notebook", "graded, with errors"]
    assert [row["automatic"] for row in (loops, crashes, report)] == ["", "", ""]
    assert loops["prediction_answer"] == "Written before the loop." and "ended the Python process" in crashes["notes"]
    assert {name: right[name] for name in FULL} == FULL and "ZeroDivisionError" in right["notes"]
    assert not (tmp_path / "installed").exists()
    kernel = int(looping.read_text())
    assert not psutil.pid_exists(kernel) or psutil.Process(kernel).status() == psutil.STATUS_ZOMBIE


@pytest.mark.end_to_end
def test_a_submission_past_the_limit_of_memory_is_stopped(grade, folder, inbox, monkeypatch):
    monkeypatch.setattr(grading, "MEMORY", 10**7)
    nbformat.write(completed(folder), inbox / "a.ipynb")
    assert grade()["a.ipynb"]["status"] == "out of memory"


def test_submissions_are_found_as_course_sites_and_students_pack_them(grade, week, folder, inbox, no_kernel):
    text = nbformat.writes(completed(folder))
    other = (week("scoring") / "student" / "scoring.ipynb").read_text()
    files = {
        "browser.ipynb.txt": (text, "graded"),
        "Windows.IPYNB": ("\ufeff" + text.replace("\n", "\r\n"), "graded"),
        "moodle/work/mine.ipynb": (text, "graded"),
        "moodle/work/.ipynb_checkpoints/mine-checkpoint.ipynb": (text, "graded"),
        "moodle/last week.ipynb": (other, "graded"),
        "two/a.ipynb": (text, "several notebooks"),
        "two/b.ipynb": (text, "several notebooks"),
        "scoring.ipynb": (other, "other assignment"),
        "half.ipynb": (text[:2000], "not a notebook"),
        "empty.ipynb": ("", "not a notebook"),
        "list.ipynb": ("[]", "not a notebook"),
        "script.py": ("print(1)", "not a notebook"),
        "pdf/report.pdf": ("%PDF", "not a notebook"),
        "huge.ipynb": (text + " " * submissions.LARGEST, "too large"),
    }
    for name, (content, _) in {**files, ".DS_Store": ("", "")}.items():
        (inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (inbox / name).write_text(content, encoding="utf-8", newline="")
    with zipfile.ZipFile(inbox / "mac.zip", "w") as archive:
        archive.writestr("week/mine.ipynb", text)
        archive.writestr("__MACOSX/week/._mine.ipynb", "litter")
    (inbox / "zipped").mkdir()
    shutil.copy(inbox / "mac.zip", inbox / "zipped")
    (inbox / "damaged.zip").write_bytes((inbox / "mac.zip").read_bytes().replace(b"cells", b"bells"))

    expected = {name.partition("/")[0]: status for name, (_, status) in files.items()}
    expected |= {"mac.zip": "graded", "zipped": "graded", "damaged.zip": "unreadable"}
    assert {name: row["status"] for name, row in grade().items()} == expected


def test_answers_and_results_are_gathered_and_stay_text(grade, folder, inbox, no_kernel):
    notebook = signed(completed(folder), "007")
    first, second = answers(notebook)
    first.source = '=HYPERLINK("x", "y")'
    second.source = 'Naïve, "quoted";\n\n# 说明\nsecond line'
    notebook.cells.insert(notebook.cells.index(second) + 1, new_markdown_cell("In a cell of my own."))
    cell_with(notebook, "icl.Experiment(").outputs = [new_output("stream", text="-1.5 (-4.0 to 1.0)\n")]
    (inbox / "@a.ipynb").write_text(nbformat.writes(notebook), encoding="utf-8")
    nbformat.write(signed(completed(folder), "007"), inbox / "again.ipynb")
    nbformat.write(completed(folder), inbox / "blank.ipynb")

    rows = grade()
    row = rows["'@a.ipynb"]
    assert row["student_id"] == "'007" and "same STUDENT_ID" in row["notes"]
    assert row["prediction_answer"] == '\'=HYPERLINK("x", "y")'
    assert row["explain_answer"] == f"{second.source}\n\nIn a cell of my own."
    assert (row["prediction"], row["explain"], row["results"]) == ("", "", "'-1.5 (-4.0 to 1.0)")
    assert rows["blank.ipynb"]["explain_answer"] == "" and "not filled in" in rows["blank.ipynb"]["notes"]


def test_an_answer_is_found_wherever_it_was_typed_under_its_question(folder):
    outline = Outline.read(folder / "autograder.zip")
    heading = outline.written["explain"].heading
    notebook = completed(folder)
    for cell in notebook.cells:
        cell.metadata, cell.source = {}, cell.source.replace("<!-- END QUESTION -->", "")
    cell_with(notebook, heading).source += "\n\nIn the question."
    answers(notebook)[1].source += "\nUnder the placeholder."
    work = submissions.work_in(notebook, outline)
    assert (work.answers["explain"], work.elsewhere) == ("In the question.\n\nUnder the placeholder.", "")
    notebook.cells.remove(cell_with(notebook, heading))
    work = submissions.work_in(notebook, outline)
    assert (work.missing, work.elsewhere) == (["explain"], "Under the placeholder.")


@pytest.mark.parametrize("name", ["scoring", "demonstrations", "replication"])
def test_a_new_cell_reaches_the_sheet_wherever_it_stands(week, name):
    outline, notebook = Outline.read(week(name) / "autograder.zip"), signed(completed(week(name)), "a1")
    assert submissions.work_in(notebook, outline).elsewhere == ""
    places = range(len(notebook.cells) + 1)
    for i in reversed(places):
        outputs = [
            new_output("stream", text=f"printed {i}.\n"),
            new_output("execute_result", {"text/plain": f"table {i}."}),
        ]
        notebook.cells[i:i] = [new_markdown_cell(f"text {i}."), new_code_cell(f"# code {i}.", outputs=outputs)]
    work = submissions.work_in(notebook, outline)
    written = "\n".join([*work.answers.values(), work.elsewhere])
    for i in places:
        assert written.count(f"text {i}.") == written.count(f"# code {i}.") == 1
        assert f"printed {i}.\ntable {i}." in work.results


def test_work_outside_the_questions_is_noted_and_so_is_an_experiment_that_was_not_run(grade, folder, inbox, no_kernel):
    notebook = signed(completed(folder), "a1")
    for cell in notebook.cells:
        cell.source = cell.source.replace("\n", "\r\n")
    nbformat.write(notebook, inbox / "not run.ipynb")
    experiment = cell_with(signed(notebook := completed(folder), "b2"), "icl.Experiment(")
    experiment.source, experiment.metadata = experiment.source.replace("n_eval=24", "n_eval=96"), {}
    experiment.outputs = [new_output("stream", text="On 96 items.")]
    notebook.cells.append(new_markdown_cell("My answer to 6."))
    nbformat.write(notebook, inbox / "own.ipynb")
    not_run, own = grade().values()
    assert not_run["notes"] == "No experiment's output is saved in the notebook."
    assert own["elsewhere"] == f"{experiment.source}\n\nMy answer to 6." and own["results"] == "On 96 items."
    assert "'elsewhere'" in own["notes"] and "No experiment" not in own["notes"]


def test_the_sheet_has_a_total_each_maximum_and_the_code_that_the_rubric_asks_about(grade, week, inbox, no_kernel):
    folder = week("replication")
    nbformat.write(completed(folder), inbox / "a.ipynb")
    (inbox / "b.pdf").write_text("%PDF")
    notebook = completed(folder)
    notebook.cells.append(new_code_cell("def my_variant(demos, rng):\n    return demos[::-1]"))
    nbformat.write(notebook, inbox / "c.ipynb")
    first, unreadable, last = grade(folder=folder).values()

    written = {name.removesuffix("_answer") for name in first if name.endswith("_answer")}
    rubric = (folder / "rubric.md").read_text()
    maxima = [first[f"{name}_out_of"] for name in re.findall(r"for the column `(\w+)`", rubric)]
    assert maxima == re.findall(r"minutes, (\d+) points", rubric) and len(maxima) == len(written)
    assert int(first["total_out_of"]) == int(first["out_of"]) + sum(map(int, maxima))

    letters = [before + letter for before in ["", "A"] for letter in string.ascii_uppercase]
    column = dict(zip(letters, first, strict=False))
    for number, row in [(2, first), (4, last)]:
        assert re.fullmatch(rf"=[A-Z]+{number}(\+[A-Z]+{number})*", row["total"])
        assert {column[name] for name in re.findall("[A-Z]+", row["total"])} == {"automatic", *written}
    assert unreadable["total"] == ""

    assert "rng.permutation(d.input.split())" in first["report_code"] and "sorted(demos" in first["report_code"]
    assert "demos[::-1]" in last["report_code"] and "sorted(demos" not in last["report_code"]


def test_a_notebook_from_a_handout_with_fewer_questions_says_so(grade, folder, inbox, no_kernel):
    notebook = completed(folder)
    del notebook.cells[notebook.cells.index(cell_with(notebook, "## 5. Sweep")) :]
    notebook.cells[0].source = notebook.cells[0].source.replace(icl.__version__, "0.1.0")
    nbformat.write(notebook, inbox / "a.ipynb")
    row = grade()["a.ipynb"]
    assert row["status"] == "graded, questions missing" and "handout: curve, explain." in row["notes"]
    assert row["elsewhere"] == ""


def test_a_file_that_appears_during_grading_is_kept_and_so_are_the_marks(cli, folder, inbox, tmp_path, monkeypatch):
    def marks(*_):
        (tmp_path / "marks.csv").write_text("Typed meanwhile.")
        return grading.Marks({"curve": 3}, 3, [], "")

    monkeypatch.setattr(grading.Grader, "marks", marks)
    nbformat.write(completed(folder), inbox / "a.ipynb")
    status, output, _ = cli("grade", inbox, "--autograder", folder / "autograder.zip", "--out", tmp_path / "marks.csv")
    assert status == 0 and (tmp_path / "marks.csv").read_text() == "Typed meanwhile."
    assert output.endswith("marks.new.csv\n") and '"a.ipynb","","graded"' in (tmp_path / "marks.new.csv").read_text()


def test_a_zip_of_this_release_is_read_for_good_and_an_earlier_one_is_refused_with_the_step(cli, inbox, tmp_path):
    written = {"why": {"heading": "## 2", "points": 2, "functions": ["f"]}}
    cells = {"prose": [], "code": [], "experiments": []}
    outlines = {
        "this.zip": {"assignment": "a", "automatic": {"q": "## 1"}, "written": written, "functions": ["f"], **cells},
        "7edd11b.zip": {"assignment": "a", "automatic": ["q"], "written": {"why": "## 2"}, "lines": []},
    }
    for name, outline in outlines.items():
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("outline.json", json.dumps(outline))
    assert Outline.read(tmp_path / "this.zip").written["why"].points == 2
    (inbox / "a.ipynb").touch()
    status, _, errors = cli("grade", inbox, "--autograder", tmp_path / "7edd11b.zip", "--out", tmp_path / "marks.csv")
    assert status == 2 and "another version" in errors and "icl assignment NAME" in errors


@given(st.text("=+-@ \t\r\n01e./a'"))
def test_no_text_becomes_a_formula_or_another_number(text):
    shown = grading.as_text(text)
    assert shown in (text, f"'{text}") and not shown.lstrip().startswith(("=", "+", "-", "@"))
    if shown.isdecimal():
        assert str(int(shown)) == text


def test_the_command_warns_and_never_replaces_a_sheet(cli, folder, inbox, tmp_path, no_kernel):
    def run(submissions=inbox, autograder=folder / "autograder.zip"):
        return cli("grade", submissions, "--autograder", autograder, "--out", tmp_path / "marks.csv")

    assert run()[0] == 2 and "nothing in" in run()[2]
    nbformat.write(completed(folder), inbox / "a.ipynb")
    for mistake, words in [
        ({"submissions": inbox / "a.ipynb"}, "not a folder"),
        ({"autograder": folder / "demonstrations-handout.zip"}, "icl assignment NAME"),
        ({"autograder": folder / "rubric.md"}, "icl assignment NAME"),
        ({"autograder": folder / "absent.zip"}, "icl assignment NAME"),
    ]:
        status, _, errors = run(**mistake)
        assert status == 2 and words in errors
    status, _, errors = run()
    assert status == 0 and "runs the students' code" in errors
    assert run()[0] == 2
    (tmp_path / "marks.csv").write_text("Typed marks.")
    assert run()[0] == 2 and (tmp_path / "marks.csv").read_text() == "Typed marks."
