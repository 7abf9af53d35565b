"""The manual's recipes run as they are printed."""

import ast
import re

import pytest
from conftest import ROOT
from matplotlib.colors import to_hex

import icl
from icl import plot

PAGE = (ROOT / "book/manual/recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^## (.*?)\n.*?```python\n(.*?)```", PAGE, flags=re.DOTALL | re.MULTILINE))


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(title):
        monkeypatch.chdir(tmp_path)
        exec(RECIPES[title], variables := {})
        return variables

    return run


def test_each_is_short_and_uses_public_names_alone():
    assert len(RECIPES) == 6
    for code in RECIPES.values():
        assert len(code.splitlines()) < 15
        assert set(re.findall(r"\bicl\.(\w+)", code)) <= set(icl.__all__)
        assert set(re.findall(r"\bplot\.(\w+)", code)) <= set(plot.__all__)
        assert not any(isinstance(node, ast.Attribute) and node.attr[0] == "_" for node in ast.walk(ast.parse(code)))


@pytest.mark.end_to_end
def test_the_gap_under_nearest_against_sampled(run):
    made = run("Choose the demonstrations")
    gaps = made["gaps"].query("task == 'average'").set_index("selection")["difference"]
    assert made["growth"]["difference"].tolist() == pytest.approx([gaps["nearest"] - gaps["sampled"]] * 2)


@pytest.mark.end_to_end
def test_ten_orders(run):
    made = run("Ten orders of one prompt")
    assert made["summary"]["variant"].nunique() == made["summary"]["logprob"].nunique() == 10


@pytest.mark.end_to_end
def test_a_head_ablated_by_a_hook(run):
    made = run("Ablate a head with a hook")
    assert (made["whole"]["nll"] != made["ablated"]["nll"]).all()
    again = made["experiment"].replace(models=icl.Model(made["model"], made["tokenizer"]), seeds=100).run()
    assert again["nll"].tolist() == made["whole"].query("seed == 100")["nll"].tolist()


@pytest.mark.end_to_end
def test_the_items_that_flip(run):
    made = run("Which items flip?")
    test = icl.read_task("bundled-topic").test
    assert len(made["both"]) == 32 and len(made["flipped"])
    assert all(
        (row.input, row.gold_label) == (test[row.item].input, test[row.item].output)
        for row in made["both"].itertuples()
    )


def test_each_seed_in_the_books_colours(run, tmp_path):
    dots = run("Each seed's score, in seaborn")["axes"].collections
    assert sum(len(one.get_offsets()) for one in dots) == 4 * 3 * 5 and (tmp_path / "seeds.pdf").stat().st_size
    colours = {to_hex(one.get_facecolor()[0]) for one in dots if len(one.get_offsets())}
    assert colours == {to_hex(plot.COLOURS[variant]) for variant in ("none", "gold", "random")}


def test_a_latex_table(run, capsys):
    table = run("A LaTeX table")["table"]
    assert rf"ag\_news & {table.loc['ag_news', 'none']:.1f} & " in capsys.readouterr().out
