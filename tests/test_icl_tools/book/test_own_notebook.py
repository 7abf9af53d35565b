"""A user's own notebook, by the steps of the manual."""

import json
import re
import shlex
import shutil

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, python
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from icl import IclError
from icl_tools.book.notebooks import Section
from icl_tools.book.parameter_cell import with_values
from icl_tools.book.parameter_files import for_section

MANUAL = (ROOT / "book/manual/notebooks.md").read_text(encoding="utf-8")
*CELLS, TAKEAWAY = re.findall(r"```python\n(.*?)```", MANUAL, re.S)


def write(path, parameters, *others):
    cells = [new_code_cell(parameters, metadata={"tags": ["parameters"]}), *map(new_code_cell, others)]
    nbformat.write(new_notebook(cells=cells), path)
    return str(path)


def write_the_manuals(path):
    tags = [["parameters"], ["plan"], []]
    cells = [new_code_cell(source, metadata={"tags": own}) for source, own in zip(CELLS, tags, strict=True)]
    nbformat.write(new_notebook(cells=[new_markdown_cell("# Does the order matter?"), *cells]), path)


@pytest.mark.parametrize(
    ("cell", "given", "value"),
    [
        ("x = 1", "2", 2),
        ("x = 0.5", "2", 2.0),
        ("x = 'a'", "007", "007"),
        ("x = True", "false", False),
        ("x = [1]", "2,3", [2, 3]),
        ("x = (1, 0.5)", "2.5", [2.5]),
        ("x = ['a']", "1,b", ["1", "b"]),
        ("x = []", "1,b", [1, "b"]),
        ("x = {}", "{a: no}", {"a": "no"}),
        ("x = None", "3", 3),
        ("x = None", "gpt2", "gpt2"),
        ("x: int | str = 1", "all", "all"),
        ("x: tuple[int, ...] = (1,)", "2,3", [2, 3]),
        ("%matplotlib inline\nx = 1", "2", 2),
        ("x = Path('from an earlier cell')", "a.csv", "a.csv"),
    ],
)
def test_a_parameter_takes_its_type_from_its_annotation_or_its_default(tmp_path, cell, given, value):
    typed = Section(write(tmp_path / "my.ipynb", cell), {"x": given}).parameters["x"]
    assert repr(typed) == repr(value)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("x = 1", "annotate it"), ("xs = 1", "Did you mean 'xs'"), ("", "tagged 'parameters'"), ("x = (", "not Python")],
)
def test_a_parameter_that_will_not_do(tmp_path, cell, message):
    with pytest.raises(IclError, match=message):
        Section(write(tmp_path / "my.ipynb", cell), {"x": "all"})


@pytest.mark.parametrize("cell", ["a = 1\nb = [\n2]\nc = 3", "a = 1; b = 2; c = 3", "a = 1\nb: list = 2  # why\nc = 3"])
def test_values_are_written_into_the_cell(cell):
    variables = {}
    exec(with_values(cell, {"b": "it's\n"}), None, variables)
    assert [variables[name] for name in "abc"] == [1, "it's\n", 3]


HALF_A_CELL = '{"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [{"id": "a", "metadata": {}}]}'


@pytest.mark.parametrize("text", [None, "", "print(1)", "[]", "{}", '{"nbformat": 4}', HALF_A_CELL])
def test_a_file_that_is_not_a_notebook(cli, tmp_path, text):
    if text is not None:
        (tmp_path / "my.ipynb").write_text(text)
    status, _, errors = cli("run", tmp_path / "my.ipynb", "--out", tmp_path / "out")
    assert status == 2 and "my.ipynb" in errors and len(errors.splitlines()) == 1


def test_a_notebook_is_never_its_own_output(cli, tmp_path):
    before = (tmp_path / write(tmp_path / "my.ipynb", "x = 1")).read_bytes()
    status, _, errors = cli("run", tmp_path / "my.ipynb", "--out", tmp_path)
    assert status == 2 and "is an input" in errors and (tmp_path / "my.ipynb").read_bytes() == before


def test_a_file_for_the_whole_book_reaches_it(tmp_path):
    (tmp_path / "p.yml").write_text("{all: {n_eval: 3, seeds: [1]}, my: {x: 2}, main_result: {ks: [1]}}")
    assert for_section(tmp_path / "p.yml", write(tmp_path / "my.ipynb", "x = 1\nn_eval = 8")) == {"n_eval": 3, "x": 2}


@pytest.mark.end_to_end
def test_a_plain_notebook_and_then_its_executed_copy(cli, tmp_path):
    """It has no Markdown, an older format and an awkward name."""
    file = tmp_path / "my [v1.2].ipynb"
    write(file, "x = 1\ny = 1", "import os; print('sum', x + y, os.environ.get('ICL_FRESH'))")
    older = json.loads(file.read_text()) | {"nbformat_minor": 4}
    for cell in older["cells"]:
        del cell["id"]
    file.write_text(json.dumps(older))
    status, out, errors = cli("run", file, "-p", "x", "10", "--fresh", "--out", tmp_path / "a")
    assert (status, out, errors) == (0, f"{tmp_path / 'a' / 'my [v1.2].html'}\n", "")
    page = (tmp_path / "a/my [v1.2].html").read_text(encoding="utf-8")
    assert "sum 11 1" in page and "one chapter of" not in page and "runner" not in page

    assert cli("run", tmp_path / "a" / file.name, "-p", "y", "5", "--out", tmp_path / "b")[0] == 0
    assert "sum 15 None" in (tmp_path / "b/my [v1.2].html").read_text(encoding="utf-8")


@pytest.mark.end_to_end
def test_the_manuals_notebook_runs_again_afresh_and_keeps_an_edit(cli, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_the_manuals(tmp_path / "order.ipynb")
    command = [*shlex.split(re.search(r"^icl (run order.*)", MANUAL, re.M)[1]), "-p", "models", model]
    status, _, errors = cli(*command)
    assert status == 0 and "tokens" in errors, errors
    predictions = pd.read_csv("_build/order-predictions.csv")
    assert len(predictions) == 2 * 2 * 3 * 4  # methods, variants, seeds and items
    assert predictions["correct"].equals(predictions["gold"] == predictions["predicted"])
    assert (tmp_path / "_build/figures/order-scores-1.png").is_file()

    assert "Nothing to score" in cli(*command, "--dry-run")[1]
    notebook = nbformat.read("order.ipynb", 4)
    notebook.cells[-1].source = "scores = experiment.run()"
    nbformat.write(notebook, "order.ipynb")
    status, _, errors = cli(*command, "--fresh")
    assert status == 0 and "tokens" in errors  # the progress of scoring
    assert not (tmp_path / "_build/figures").exists()

    (tmp_path / "_build/order.ipynb").write_text("edited")
    status, _, errors = cli(*command)
    assert status == 2 and "has been changed" in errors and (tmp_path / "_build/order.ipynb").read_text() == "edited"


@pytest.mark.end_to_end
def test_it_becomes_a_chapter_and_a_rebuild_keeps_the_users_files(model, tmp_path):
    """In a clone whose book has no other chapter."""
    for folder in ("icl", "icl_tools", "assignments", "results", "book/_static"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in ("_config.yml", "pyproject.toml", "book/references.bib"):
        shutil.copyfile(ROOT / file, tmp_path / file)
    (tmp_path / "book/index.md").write_text("# A book")
    for folder in ("notebooks", "book/takeaways"):
        (tmp_path / folder).mkdir()
    write_the_manuals(tmp_path / "notebooks/order.ipynb")
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: book/index\nchapters:\n- file: notebooks/order\n")
    (tmp_path / "book/published.yml").write_text(json.dumps({"order": {"n_eval": 2, "models": model}}))
    (tmp_path / "book/takeaways/order.py").write_text(TAKEAWAY)

    def build():
        python("-m", "icl_tools", "book", cwd=tmp_path, PYTHONPATH=tmp_path, PYTHONIOENCODING="cp1252")
        return (tmp_path / "_build/html/notebooks/order.html").read_text(encoding="utf-8")

    page = build()
    assert re.search('class="icl-answer">.*the usual order does better', page) and "2 items" in page

    theirs = [tmp_path / "_build" / name for name in ("source/mine.md", "html/CNAME", "html/.git/HEAD")]
    for file in theirs:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    nbformat.write(new_notebook(cells=[new_markdown_cell("# Rewritten")]), tmp_path / "notebooks/order.ipynb")
    (tmp_path / "book/takeaways/order.py").unlink()
    (tmp_path / "book/published.yml").write_text("")
    assert "Rewritten" in build()
    assert all(file.read_text() == "mine" for file in theirs)
    assert not list((tmp_path / "_build").rglob("order-1.csv"))

    (tmp_path / "_build/source/_toc.yml").write_text("edited")
    with pytest.raises(AssertionError, match=r"_toc.yml would be overwritten"):
        build()
