"""Parts A, B and D of `replication`, run as a student runs them. What its rubric says must follow from the scores."""

import warnings

import numpy as np
import pytest
from coursework import cell_with, solution

import icl
import icl.experiment

pytestmark = pytest.mark.end_to_end


def run_part(folder, part, following):
    """The variables after one part of the solution, with its functions all defined. Nothing may be scored."""
    notebook, variables = solution(folder), {}
    start, end = (notebook.cells.index(cell_with(notebook, f"## {heading}")) for heading in (part, following))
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
    return run_part(week("replication"), "Part B", "Part C")


def gap(scores, a="gold", b="random", **how):
    return icl.compare(scores, a, b, **how).iloc[-1]


def test_the_bar_is_gpt2_larges_beside_the_papers(week):
    student = run_part(week("replication"), "Part A", "Part B")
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


@pytest.fixture(scope="module")
def last_part(week):
    return run_part(week("replication"), "Part D", "Hand in")


def test_the_students_skill_is_the_packages(last_part):
    scores = last_part["classic"].query("task == 'trec' and variant == 'gold' and method == 'channel'")
    runs = icl.predictions(scores).groupby("seed")
    theirs = [last_part["skill"](list(run["gold"]), list(run["predicted"])) for _, run in runs]
    assert np.mean(theirs) == pytest.approx(icl.summarise(scores, metric="skill")["score"].iloc[0])


def test_labels_matter_on_two_classic_tasks_and_clearly_not_on_one(last_part):
    table = last_part["on_classic"].droplevel("model").drop("average", level="task")
    channel, direct = table.loc["channel"], table.loc["direct"]
    assert len(channel) == len(direct) == 4
    assert channel.query("low > 0")["gold - random"].to_dict() == pytest.approx({"trec": 13, "ag_news": 10}, abs=0.6)
    settled = channel.query("verdict != 'inconclusive'")["verdict"].to_dict()
    assert settled == {"trec": "disagrees", "glue-sst2": "agrees"} and channel.loc["glue-sst2", "gold"] > 10
    assert list(direct.query("low > 0").index) == ["trec"] and set(direct["verdict"]) == {"inconclusive"}
    right = last_part["classic"].query("task == 'ag_news' and is_gold")["label"].value_counts(normalize=True)
    assert list(right) == pytest.approx([0.25] * 4, abs=0.02)


def test_on_the_papers_tasks_there_is_little_skill_to_lose(last_part):
    average, finance = (last_part["on_theirs"].xs(name, level="task") for name in ("average", "financial_phrasebank"))
    assert len(average) == 4 and (average["gold"] < 6).all()
    assert (average["gold - random"] / average["gold"] > 0.45).all()
    assert sorted(last_part["on_classic"].xs("average", level="task")["gold"].round()) == [12, 20]
    assert (finance["gold"] > 10).all() and (finance["gold - random"] > average["gold - random"]).all()
    assert (finance["low"] > 0).sum() == 1
