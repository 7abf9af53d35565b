"""Parts A and B of `replication`, run as a student runs them. What its rubric says must follow from the scores."""

import warnings

import numpy as np
import pytest
from coursework import cell_with, solution

import icl
import icl.experiment
from icl.store.published import published

LARGE = "openai-community/gpt2-large"


def run_part(folder, part, following):
    """The variables after one part of the solution, with its functions all defined. Nothing may be scored."""
    notebook, variables = solution(folder), {}
    start, end = (notebook.cells.index(cell_with(notebook, f"## Part {name}")) for name in (part, following))
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.delattr(icl.experiment, "open_engine")
        patch.delattr(icl.tasks, "load")
        for i, cell in enumerate(notebook.cells[:end]):
            is_needed = i > start or "otter_ignore" not in cell.metadata.get("tags", [])
            if cell.cell_type == "code" and "grader" not in cell.source and is_needed:
                exec(cell.source, variables)
    return variables


@pytest.fixture(scope="module")
def student(week):
    return run_part(week("replication"), "B", "C")


def gap(scores, a="gold", b="random", **how):
    return icl.compare(scores, a, b, **how).iloc[-1]


@pytest.mark.skipif(LARGE not in published().manifest["models"], reason="needs GPT-2 Large's scores in results/")
def test_the_bar_is_gpt2_larges_beside_the_papers(week):
    student = run_part(week("replication"), "A", "B")
    assert student["large"]["model"].str.endswith("gpt2-large").all() and student["large"]["task"].nunique() == 10
    ours = icl.summarise(student["large"]).query("task == 'average'").set_index("variant")["score"]
    assert {name: np.mean(scores) for name, scores in student["ours"].items()} == pytest.approx(ours.to_dict())
    bars = icl.plot.paper_scores(3, "GPT-2 Large").set_index(["method", "kind", "variant"])["score"]
    assert student["off"][0] == pytest.approx(ours[student["mine"]] - bars["direct", "multi-choice", student["mine"]])


def test_the_table_shows_the_label_prior(student):
    by_variant = student["runs"].groupby("variant")[["share", "same"]].mean()
    assert (by_variant["share"] > 0.75).all()
    assert by_variant.loc["gold", "same"] > 1.5 * by_variant.loc["random", "same"]
    top = student["table"].nlargest(4, "gold - random")
    assert (top["gold: favourite is the commonest"] - top["random: favourite is the commonest"] >= 3).all()
    assert (top["commonest label's share"] > 0.6).all()


def test_less_than_half_of_the_gap_is_left_without_the_leaning_but_not_none(student):
    small = student["small"]
    left = gap(student["without_leaning"](small))
    assert left.difference == pytest.approx(gap(small, calibrate=True).difference)
    assert 0 < left.low < left.difference < gap(small).difference / 2
    assert gap(small, metric="auc").low > 0
