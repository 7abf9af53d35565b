"""Each assignment, through otter's real grader."""

import json
import os
import zipfile
from unittest import mock

import nbformat
import pytest

from icl.cli import assignments

pytest.importorskip("otter")
pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")  # its own use of pandas is deprecated

POINTS = {"scoring": 20, "demonstrations": 18, "replication": 16}  # those graded automatically
# For each: the question, an edit of the solution, the points that it loses, and words of the message.
MISTAKES = {
    "scoring": [
        ("loss", ("logits[-n_target - 1 : -1]", "logits[-n_target:]"), 6, "Off by one in the shift"),
        ("predict", ("return total / tokens", "return total"), 2, "summed losses"),
        ("f1", ("in set(gold)", "in set(gold + predicted)"), 3, "Only the classes in the gold labels"),
    ],
    "demonstrations": [
        ("percent_correct", (" if option != d.output]", "]"), 5, "may equal gold"),
        ("random_labels", ("d.options[rng.randint", "d.options[np.random.randint"), 2, "Use rng"),
        ("other_words", ("words[rng.randint(len(words))]", "words[d.options.index(d.output)]"), 2, "mapping survives"),
    ],
    "replication": [
        ("interval", ("stats.t.ppf(0.975, len(d) - 1)", "1.96"), 5, "Student's t"),
        ("verdict", ("-margin <= low and high <= margin", "low <= 0 <= high"), 3, "not evidence of a small gap"),
        ("repair", ("d.input.split())))", 'd.input.split())), output="")'), 3, "pair format is still lost"),
    ],
}


@pytest.fixture(scope="module", params=POINTS)
def made(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    assignments.generate(request.param, folder)
    return request.param, folder


def grade(folder, notebook, scratch):
    """For each automatic question, its score and the grader's message. No model can be fetched."""
    from otter.cli import cli as otter

    with mock.patch.dict(os.environ, HF_HUB_OFFLINE="1", HF_HOME=str(scratch)):
        arguments = ["run", "--no-logo", "--autograder", folder / "autograder.zip", "--output-dir", scratch, notebook]
        otter(map(str, arguments), standalone_mode=False)
    tests = json.loads((scratch / "results.json").read_text())["tests"]
    return {test["name"]: (test["score"], test["output"]) for test in tests if "max_score" in test}


def test_the_solution_earns_full_marks_and_typical_mistakes_lose_theirs(made, tmp_path):
    name, folder = made
    solution = folder / "solution" / f"{name}.ipynb"
    full = grade(folder, solution, tmp_path)
    assert sum(score for score, _ in full.values()) == POINTS[name]

    notebook = nbformat.read(solution, 4)
    for _, (right, wrong), _, _ in MISTAKES[name]:
        [cell] = [cell for cell in notebook.cells if right in cell.source]
        cell.source = cell.source.replace(right, wrong)
    nbformat.write(notebook, tmp_path / solution.name)
    marks = grade(folder, tmp_path / solution.name, tmp_path)
    lost = {question: full[question][0] - score for question, (score, _) in marks.items() if score < full[question][0]}
    assert lost == {question: points for question, _, points, _ in MISTAKES[name]}
    for question, _, _, message in MISTAKES[name]:
        assert message in marks[question][1]


def test_the_untouched_stubs_earn_nothing(made, tmp_path):
    name, folder = made
    assert {score for score, _ in grade(folder, folder / "student" / f"{name}.ipynb", tmp_path).values()} == {0}


def test_students_and_the_book_see_no_solution_and_no_hidden_test(made):
    name, folder = made
    [file] = (folder / "student").iterdir()
    student, book = nbformat.read(file, 4), assignments.student_view(name)
    assert [c.source for c in book.cells if c.cell_type == "code"] == [
        c.source for c in student.cells if c.cell_type == "code" and "grader" not in c.source
    ]
    rubric = (folder / "rubric.md").read_text()
    secrets = ["SOLUTION", "1 point:", *(right for _, (right, _), _, _ in MISTAKES[name])]
    assert "1 point:" in rubric and not [
        s for s in secrets for text in (file.read_text(), nbformat.writes(book)) if s in text
    ]

    from otter.test_files.metadata_test import NotebookMetadataExceptionTestFile as Checks

    cases = [case for source in student.metadata.otter.tests.values() for case in Checks.from_string(source).test_cases]
    assert cases and not any(case.hidden for case in cases)
    with zipfile.ZipFile(folder / "autograder.zip") as archive:
        assert any(b"hidden=True" in archive.read(member) for member in archive.namelist())


def test_a_folder_with_work_in_it_is_never_overwritten(made, cli):
    name, folder = made
    status, _, errors = cli("assignment", name, "--out", folder)
    assert status == 2 and "exists already" in errors
