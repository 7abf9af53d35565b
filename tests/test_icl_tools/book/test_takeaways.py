"""The chapters' written answers and their exercises."""

import ast
import re
import runpy
import shlex
import shutil
from itertools import pairwise
from math import nan

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, python

import icl
from icl.experiment import jobs_of
from icl.store.scores import read_table, write_table
from icl_tools.book import notebooks, recorded
from icl_tools.book.notebooks import Section, sections
from icl_tools.book.pages import html, neighbours, takeaways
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


OF_A_RERUN = "In this run, |This run (cannot tell whether|does not find)"
WRITTEN = {path.stem: runpy.run_path(path).get("PUBLISHED") for path in sorted(takeaways.FOLDER.glob("*.py"))}


def test_each_takeaway_has_its_notebook_and_each_place_for_one_is_filled():
    assert {name for name in sections() if cells(name, "takeaway")} <= WRITTEN.keys() <= set(sections())


@pytest.mark.parametrize("name", sections())
def test_a_reader_meets_neither_assertions_nor_the_runners_business(name):
    code = "\n".join(cell.source for cell in cells(name) if cell.cell_type == "code")
    assert not re.search(r"\bassert |takeaways|\.begin\(|runner|export", code)


@pytest.mark.parametrize("name", sections())
def test_no_figure_is_saved_over_another(name):
    code = ast.parse("\n".join(cell.source for cell in cells(name) if cell.cell_type == "code"))
    calls = [node for node in ast.walk(code) if isinstance(node, ast.Call) and ast.unparse(node.func) == "pages.figure"]
    names = [ast.literal_eval(call.args[3]) if call.args[3:] else "scores" for call in calls]
    assert len(set(names)) == len(names)


@pytest.mark.end_to_end
@pytest.mark.parametrize("name", [name for name, published in WRITTEN.items() if published])
def test_each_takeaway_is_written_for_the_published_run_and_holds(name, shown):
    left = run_here(
        Section(name, for_section(PUBLISHED, name)), leaving_out=r"pages\.prompts|icl\.judge|verdicts|text=True"
    )
    conclusion = runpy.run_path(takeaways.FOLDER / f"{name}.py")["published_run"]
    assert takeaways.design_for(conclusion, left) == WRITTEN[name]
    assert not any(re.search(OF_A_RERUN, output) for output in shown)

    shown.clear()
    takeaways.conclude(name, left | {"scores": left["scores"].query("seed != 13")})
    [sentence] = shown
    assert re.search(OF_A_RERUN, sentence)


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("learnable_tasks", {"beside": []}),
        ("learnable_tasks", {"beside": "sick"}),
        ("learnable_tasks", {"curve": {}}),
        ("meta_training", {"beside": []}),
        ("model_size", {"learners": "gpt2-large"}),
        ("pair_format", {"repeated": {}}),
    ],
)
def test_a_run_that_differs_only_in_its_further_scores_is_a_rerun(name, change, shown):
    run_here(Section(name, for_section(PUBLISHED, name) | change), leaving_out=r"pages\.prompts")
    assert sum(bool(re.search(OF_A_RERUN, output)) for output in shown) == 1


@pytest.mark.end_to_end
@pytest.mark.parametrize("name", [name for name in sections() if "further" in Section(name).types])
def test_a_second_run_adds_its_cells_and_counts_none_twice(name, shown):
    few = {"models": "openai-community/gpt2", "methods": "channel", "tasks": "glue-rte", "n_eval": 16}
    further = {"variants": ["gold", "none"], "seeds": [21, 42], "n_eval": 32}
    left = run_here(Section(name, few | {"further": further}), leaving_out=r"pages\.prompts|text=True")
    items = icl.summarise(left["scores"], per_seed=True).query("task == 'average' and variant == 'gold'")
    assert items.set_index("seed")["items"].to_dict() == {100: 16, 13: 16, 21: 32, 42: 32}


@pytest.mark.parametrize("variants", [["none", "gold"], ["random"]])
def test_the_curve_of_correct_labels_keeps_to_the_seeds_that_have_every_share(variants, shown):
    further = {"variants": variants, "seeds": [42, 87]}
    section = Section("correct_labels", {"tasks": "glue-rte", "further": further})
    left = run_here(section, leaving_out=r"pages\.prompts")
    assert left["scores"]["seed"].nunique() == 5 and set(left["summary"]["seeds"]) == {3}


def test_a_variant_that_is_no_share_leaves_the_curve_on_the_seeds_of_the_slope(shown):
    section = Section("correct_labels", {"tasks": "glue-rte", "further": {"variants": "random", "seeds": [100]}})
    left = run_here(section, leaving_out=r"pages\.prompts")
    assert set(left["summary"].query("variant != 'random'")["seeds"]) == set(left["slopes"]["seeds"]) == {3}


def test_a_share_that_is_added_for_one_task_takes_no_seed_from_another_tasks_curve(shown):
    further = {"variants": "correct-50", "tasks": "glue-rte", "seeds": [100, 13]}
    section = Section("correct_labels", {"tasks": ["glue-rte", "sick"], "shares": [100, 0], "further": further})
    curve = run_here(section, leaving_out=r"pages\.prompts")["curve"]
    assert curve.groupby("task")["seed"].nunique().to_dict() == {"glue-rte": 2, "sick": 3}


def test_flipped_labels_that_are_marked_by_the_next_class_are_the_permuted_variant(shown):
    left = run_here(Section("learnable_tasks", {"tasks": "trec"}), leaving_out=r"pages\.prompts")
    flipped, permuted = (
        icl.Experiment(
            tasks=["sick", "poem_sentiment", "glue-rte"], methods="channel", seeds=[100, 13, 21], variants=variant
        ).run()
        for variant in ("flipped", "permuted")
    )
    marked = icl.predictions(left["by_next_class"](flipped))
    assert marked[["gold", "predicted"]].equals(icl.predictions(permuted)[["gold", "predicted"]])


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        ([(8, 3, 13)], "In this run, X, by 8.0 points."),
        ([(3, -1, 7)], "This run cannot tell whether X: the difference is 3.0 points, give or take 4."),
        (
            [(3, nan, nan)],
            "This run cannot tell whether X: the difference is 3.0 points, and an interval needs three seeds.",
        ),
        ([(-8, -13, -3)], "This run does not find that X. The reverse holds, by 8.0 points."),
        ([(8, 3, 13), (1, -2, 4)], "In this run, X in 1 of 2 settings, by 8.0 points. Elsewhere it cannot tell."),
    ],
)
def test_a_reruns_answer_claims_what_its_intervals_support(rows, sentence):
    differences = pd.DataFrame(rows, columns=["difference", "low", "high"]).assign(task="average")
    assert takeaways.in_brief(differences, "X") == sentence


def test_a_reruns_answer_says_when_the_model_is_below_guessing():
    scores = icl.Experiment(tasks="paper", methods="direct").run()
    assert "below guessing in 1 of 2 settings" in takeaways.below_guessing(scores)
    assert not takeaways.below_guessing(scores.query("kind == 'multi-choice'"))


@pytest.mark.parametrize("name", [name for name in sections() if cells(name, "exercise")])
def test_each_exercise_has_a_solution_and_one_needs_code(name):
    for cell, following in pairwise([*cells(name), nbformat.v4.new_markdown_cell()]):
        if cell in cells(name, "exercise"):
            assert "<summary>Solution" in cell.source or following in cells(name, "solution")
    assert cells(name, "solution")


@pytest.mark.parametrize("name", recorded.CHAPTERS)
def test_published_outputs_are_current_and_serve_no_other_run(name, monkeypatch):
    section = Section(name, for_section(PUBLISHED, name))
    assert recorded.find(section), "Renew them: python -m scripts.pages"
    assert not recorded.find(Section(name, {"n_eval": 8}))
    edited = Section(name)
    edited.notebook.cells[-1].source += "  # mine"
    assert not recorded.find(edited)
    monkeypatch.setenv("ICL_FRESH", "1")
    assert not recorded.find(section)


@pytest.mark.end_to_end
def test_the_published_labels_of_retrieved_examples_are_those_of_the_prompts(data):
    experiment = Section("retrieval", {"tasks": "trec", "seeds": "13"}).experiments()[0][0]
    published = neighbours.shown_labels(experiment).set_index(["selection", "variant", "item"])["shown"].map(list)
    made = pd.concat(map(neighbours.from_prompts, jobs_of([experiment])))
    assert published.to_dict() == made.set_index(["selection", "variant", "item"])["shown"].to_dict()


def test_a_design_keeps_its_name_when_cells_gain_a_field():
    scores = icl.Experiment(tasks="ablation", methods="channel", seeds=[100, 13, 21]).run()
    name = takeaways.design(scores)
    assert takeaways.design(scores.drop(columns="selection")) == name
    assert takeaways.design(scores.assign(selection="nearest")) != name


def test_a_variable_that_a_takeaway_lacks_is_named():
    with pytest.raises(icl.IclError, match=r"main_result.py needs the variable 'scores'"):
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
