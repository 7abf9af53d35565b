"""The assignments' checks against wrong answers and right ones. otter runs them here, without a kernel."""

import re

import numpy as np
import pytest
from answers import demonstrations, replication, scoring
from conftest import ROOT
from coursework import answer_cell, edited, rewritten, solution

from icl_tools.course import assignments
from icl_tools.course.grading import failures

pytestmark = [pytest.mark.end_to_end, pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::icl.IclWarning")]
ANSWERS = {"scoring": scoring, "demonstrations": demonstrations, "replication": replication}
WRONG = [(name, q, edit) for name, module in ANSWERS.items() for q, edits in module.WRONG.items() for edit in edits]
RIGHT = [(name, q, body) for name, module in ANSWERS.items() for q, bodies in module.RIGHT.items() for body in bodies]
QUESTIONS = [(name, q.name) for name in assignments.names() for q in assignments.find(name).questions if not q.written]


def check(folder, question, change):
    """otter's result for the solution notebook, with one question's cell changed."""
    from otter.test_files import ExceptionTestFile

    notebook, variables = solution(folder), {}
    answer = answer_cell(notebook, question)
    answer.source = change(answer.source)
    for cell in notebook.cells:
        if cell.cell_type == "code" and "grader" not in cell.source and "otter_ignore" not in str(cell.metadata):
            exec(cell.source, variables)
    result = ExceptionTestFile.from_file(str(folder / "solution" / "tests" / f"{question}.py"))
    np.random.seed(0)
    result.run(variables)
    return result


@pytest.mark.parametrize(("name", "question"), QUESTIONS)
def test_the_solution_earns_everything_and_the_stub_nothing(week, name, question):
    assert len(ANSWERS[name].WRONG[question]) >= 5 and len(ANSWERS[name].RIGHT[question]) >= 2
    solved = check(week(name), question, str)
    assert solved.score == solved.possible > 0, solved.summary()
    [text] = [q.text for q in assignments.find(name).questions if q.name == question]
    assert f", {solved.possible} points*" in text
    assert check(week(name), question, lambda code: rewritten(code, "...")).score == 0


@pytest.mark.parametrize(("name", "question", "edit"), WRONG)
def test_a_wrong_answer_loses_points_and_is_told_why(week, name, question, edit):
    result = check(week(name), question, lambda code: edited(code, *edit))
    assert result.score < result.possible, edit
    assert edit[2] in " ".join(failures(result.summary())), edit


@pytest.mark.parametrize(("name", "question", "body"), RIGHT, ids=range(len(RIGHT)))
def test_a_right_answer_in_another_style_earns_everything(week, name, question, body):
    result = check(week(name), question, lambda code: rewritten(code, body))
    assert result.score == result.possible, result.summary()


@pytest.mark.parametrize("name", ANSWERS)
def test_the_stated_minutes_and_points_are_the_sums_of_the_questions(name):
    assignment = assignments.find(name)
    stated = [re.search(r"\*(\d+) minutes, (\d+) points\*", q.text).groups() for q in assignment.questions]
    minutes, points = np.array(stated, dtype=int).sum(axis=0)
    written = sum(q.points for q in assignment.questions if q.written)
    assert f"About {minutes} minutes, {points} points" in assignment.notebook.cells[1].source
    page = (ROOT / "book" / "instructors.md").read_text()
    assert re.search(rf"{name}.ipynb\) \| {minutes}\b[^|]*\| {points - written:g} \+ {written:g} \|", page)
