"""The chapters' written answers and their exercises."""

import re
import runpy
import shlex
import shutil

import nbformat
import pytest
from conftest import ROOT, python

import icl
from icl.store.scores import read_table, write_table
from icl_tools.book import notebooks
from icl_tools.book.notebooks import Section, sections
from icl_tools.book.pages import html, takeaways
from icl_tools.book.parameter_files import PUBLISHED, for_section, from_flags

pytestmark = pytest.mark.filterwarnings("ignore::icl.IclWarning")


def cells(section, tag=None):
    found = nbformat.read(notebooks.FOLDER / f"{section}.ipynb", 4).cells
    return [cell for cell in found if tag is None or tag in cell.metadata.get("tags", [])]


def run_here(section, leaving_out="^$"):
    """As `icl run` would, without the seconds that a kernel takes to start."""
    variables = {}
    for cell in section.prepared().notebook.cells:
        if cell.cell_type == "code" and not re.search(leaving_out, cell.source):
            exec(cell.source, variables)
        if "parameters" in cell.metadata.get("tags", []):
            variables.update(section.parameters)
    return variables


@pytest.fixture
def shown(monkeypatch):
    """The HTML that is displayed. Figures are left out, since drawing them is most of the time."""
    outputs = []
    monkeypatch.setattr(html, "display", lambda output, metadata: outputs.append(output.data))
    monkeypatch.setattr(html, "figure", lambda name, drawn, caption: caption)
    return outputs


WRITTEN = {path.stem: runpy.run_path(path).get("PUBLISHED") for path in sorted(takeaways.FOLDER.glob("*.py"))}


def test_each_takeaway_has_its_notebook_and_each_place_for_one_is_filled():
    assert {name for name in sections() if cells(name, "takeaway")} <= WRITTEN.keys() <= set(sections())


@pytest.mark.parametrize("name", sections())
def test_a_reader_meets_neither_assertions_nor_the_runners_business(name):
    code = "\n".join(cell.source for cell in cells(name) if cell.cell_type == "code")
    assert not re.search(r"\bassert |takeaways|\.begin\(|runner|export", code)


@pytest.mark.end_to_end
@pytest.mark.parametrize("name", [name for name, published in WRITTEN.items() if published])
def test_each_takeaway_is_written_for_the_published_run_and_holds(name, shown):
    left = run_here(Section(name, for_section(PUBLISHED, name)), leaving_out=r"pages\.prompts|icl\.judge")
    assert takeaways.design(left["scores"]) == WRITTEN[name]
    assert not any("In this run" in output for output in shown)

    shown.clear()
    takeaways.conclude(name, left | {"scores": left["scores"].query("seed != 13")})
    [sentence] = shown
    assert "In this run" in sentence


def test_a_design_keeps_its_name_when_cells_gain_a_field():
    scores = icl.Experiment(tasks="ablation", methods="channel", seeds=[100, 13, 21]).run()
    name = takeaways.design(scores)
    assert takeaways.design(scores.drop(columns="selection")) == name
    assert takeaways.design(scores.assign(selection="nearest")) != name


def test_a_variable_that_a_takeaway_lacks_is_named():
    with pytest.raises(icl.IclError, match=r"main_result.py needs the variable 'gap'"):
        takeaways.conclude("main_result", {})


@pytest.mark.end_to_end
def test_the_build_fails_when_a_score_stops_bearing_out_a_takeaway(tmp_path):
    for folder in ("icl", "icl_tools", "notebooks", "book", "results", "assignments"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in ("_config.yml", "_toc.yml", "pyproject.toml"):
        shutil.copyfile(ROOT / file, tmp_path / file)
    file = tmp_path / "results/gpt2-large-choice-direct.parquet"
    scores = read_table(file)
    scores.loc[(scores["variant"] == "random") & scores["is_gold"], "nll"] += 5
    write_table(file, scores)
    script = """
from pathlib import Path
from icl_tools.book.build import build
from icl_tools.book.parameter_files import PUBLISHED, for_book

build([section for section in for_book(PUBLISHED) if section.name == "index"], Path("out"))
"""
    with pytest.raises(AssertionError, match=r"(?s)takeaways.index\.py.*AssertionError"):
        python("-c", script, cwd=tmp_path, PYTHONPATH=tmp_path)
    assert not (tmp_path / "out/html").exists()


EXERCISES = [
    (name, command)
    for name in sections()
    for cell in cells(name, "exercise")
    for command in re.findall(r"`((?:icl run|-p) [^`]*)`", cell.source)
]


@pytest.mark.end_to_end
@pytest.mark.parametrize(("name", "command"), EXERCISES)
def test_an_exercises_command_runs(name, command, data, model, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "FILE").write_text("\n".join(f"Stir in {n} spoons of flour." for n in range(200)))
    given = from_flags(shlex.split(command.removeprefix(f"icl run {name}")))
    typed = Section(name, given)
    assert typed.experiments()[0]

    small = {"tasks": "poem_sentiment,superglue-copa", "seeds": "1", "ks": "2", "k": "4", "few": "2", "n_eval": "2"}
    if name == "gpt_series":
        del small["tasks"]
    small = {key: value for key, value in small.items() if key in typed.types}
    left = run_here(Section(name, small | given | {"models": model}))
    assert set(left["scores"]["model"]) == {model} and shown
