"""The chapters' written answers and their exercises."""

import re
import shlex
import shutil

import nbformat
import pytest
from conftest import ROOT, python

from icl.store.scores import read_table, write_table
from icl_tools.book import notebooks
from icl_tools.book.notebooks import Section, sections
from icl_tools.book.pages import html
from icl_tools.book.pages.takeaways import design
from icl_tools.book.parameter_files import PUBLISHED, for_section
from icl_tools.cli import _pairs

pytestmark = pytest.mark.filterwarnings("ignore::icl.IclWarning")


def cells(section, tag=None):
    found = nbformat.read(notebooks.FOLDER / f"{section}.ipynb", 4).cells
    return [cell for cell in found if tag is None or tag in cell.metadata.get("tags", [])]


def run_here(section, sources):
    """As the notebook would, without the seconds that a kernel takes to start."""
    namespace = section._defaults | section.parameters
    for source in sources:
        exec(source, namespace)
    return namespace


def code_of(section):
    return [
        cell.source for cell in cells(section) if cell.cell_type == "code" and cell not in cells(section, "parameters")
    ]


@pytest.fixture
def shown(monkeypatch):
    """The HTML that is displayed. Figures are left out, since drawing them is most of the time."""
    outputs = []
    monkeypatch.setattr(html, "display", lambda output, metadata: outputs.append(output.data))
    monkeypatch.setattr(html, "figure", lambda name, drawn, caption: caption)
    return outputs


@pytest.mark.parametrize("name", [name for name in sections() if cells(name, "takeaway")])
def test_each_takeaway_is_written_for_the_published_run_and_holds(name, shown):
    code = [source for source in code_of(name) if not re.search(r"pages\.(prompts|verdict_table)|icl\.judge", source)]
    left = run_here(Section(name, for_section(PUBLISHED, name)), code)
    [takeaway] = cells(name, "takeaway")
    assert f'"{design(left["scores"])}"' in takeaway.source and "assert " in takeaway.source
    assert not any("In this run" in output for output in shown)

    shown.clear()
    exec(takeaway.source, left | {"scores": left["scores"].query("seed != 13")})
    [sentence] = shown
    assert "In this run" in sentence


def test_the_build_fails_when_a_score_stops_bearing_out_a_takeaway(tmp_path):
    for folder in ("icl", "notebooks", "book", "results", "assignments"):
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
    with pytest.raises(AssertionError, match=r"(?s)off = distances.*AssertionError"):
        python("-c", script, cwd=tmp_path, PYTHONPATH=tmp_path)
    assert not (tmp_path / "out/html").exists()


EXERCISES = [
    (name, command)
    for name in sections()
    for cell in cells(name, "exercise")
    for command in re.findall(r"`((?:icl run|-p) [^`]*)`", cell.source)
]


@pytest.mark.parametrize(("name", "command"), EXERCISES)
def test_an_exercises_command_runs(name, command, data, model, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "FILE").write_text("\n".join(f"Stir in {n} spoons of flour." for n in range(200)))
    given = _pairs(shlex.split(command.removeprefix(f"icl run {name}")))
    typed = Section(name, given)
    assert typed.experiments()[0]

    small = {"tasks": "poem_sentiment,superglue-copa", "seeds": "1", "ks": "2", "k": "4", "few": "2", "n_eval": "2"}
    if name == "gpt_series":
        del small["tasks"]
    small = {key: value for key, value in small.items() if key in typed.types}
    left = run_here(Section(name, small | given | {"models": model}), code_of(name))
    assert set(left["scores"]["model"]) == {model} and shown
