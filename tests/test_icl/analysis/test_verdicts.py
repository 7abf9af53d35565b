from math import inf

import pandas as pd
import pytest
from made_scores import runs_of, with_accuracy

from icl import IclError, IclWarning, judge
from icl.analysis.claims import CLAIMS
from icl.analysis.intervals import Estimate
from icl.analysis.verdicts import verdict

pytestmark = pytest.mark.filterwarnings("ignore:Some tasks are not the paper's")
HELPS, LITTLE, SOME = (claim.finding for claim in CLAIMS if claim.chapter == "main_result")


def verdicts(scores):
    return judge(scores).query("counted").set_index("claim")["verdict"].to_dict()


@pytest.mark.parametrize(
    ("found", "holds", "expected"),
    [
        (Estimate(1, -2, 4), (-5, 5), "agrees"),
        (Estimate(1, -20, 22), (-5, 5), "inconclusive"),
        (Estimate(9, 6, 12), (-5, 5), "disagrees"),
        (Estimate(-3, -4, -2), (0, inf), "disagrees"),
        (Estimate(0, 0, 0), (-5, 5), "inconclusive"),
        (Estimate(0), (-5, 5), "inconclusive"),
    ],
)
def test_the_rule_for_verdicts(found, holds, expected):
    assert verdict(found, holds) == expected


def test_every_claim_gets_a_row_and_follows_the_scores():
    table = judge(runs_of({"none": 40, "gold": 80, "random": 60}))
    assert set(table["claim"]) == {claim.finding for claim in CLAIMS}
    measured = table[table["verdict"] != "not measured"]
    assert {row.claim: row.verdict for row in measured.itertuples()} == {
        "Demonstrations help.": "agrees",
        "Random labels cost little.": "disagrees",
        "On some task, random labels cost more than a little.": "agrees",
    }


@pytest.mark.parametrize(
    ("none", "gold", "random", "expected"),
    [
        (80, 70, 69, "no gain to lose"),
        (70, 71, 70, "no gain to lose"),  # a gain, but not a clear one
        (80, 70, 50, "disagrees"),  # a clear effect stands without a gain
        (30, 45, 44, "agrees"),  # a gain counts below guessing too
    ],
)
def test_only_the_lack_of_a_clear_gain_sets_a_verdict_aside(none, gold, random, expected):
    row = judge(runs_of({"none": none, "gold": gold, "random": random})).query("counted and claim == @LITTLE").iloc[0]
    assert (row["verdict"], row["below_guessing"]) == (expected, gold < 50)
    assert (row["value"], row["gain"]) == pytest.approx((gold - random, gold - none), abs=1)


def test_a_disagreement_that_is_only_the_lack_of_an_effect_needs_a_gain():
    claim = "Direct models need the real label words."
    accuracies = {"gold": 70, "random": 70, "english-words": 70}
    assert verdicts(runs_of(accuracies | {"none": 70}))[claim] == "no gain to lose"
    assert verdicts(runs_of(accuracies | {"none": 50}))[claim] == "disagrees"


@pytest.mark.parametrize("model", ["metaicl", "smollm2-meta", "store/1f/meta-trained", "smollm2-control", "gpt-j"])
def test_what_the_paper_says_of_metaicl_is_tested_on_meta_trained_models_alone(model):
    table = judge(runs_of({"none": 40, "gold": 80, "random": 60, "ood": 20}, model=model, method="direct"))
    about_inputs = table.query("quantity == 'random − ood' and verdict != 'not measured'")
    expected = {"5.4": "disagrees"} if "meta" in model else {"5.1": "agrees"}
    assert dict(zip(about_inputs["section"], about_inputs["verdict"], strict=True)) == expected


def test_without_a_measured_gain_only_a_clear_disagreement_is_given():
    assert verdicts(runs_of({"gold": 70, "random": 70}))[LITTLE] == "inconclusive"
    assert verdicts(runs_of({"gold": 70, "random": 50}))[LITTLE] == "disagrees"


def test_the_gain_is_that_of_the_measurements_own_tasks():
    flat = runs_of({"none": 60, "gold": 60, "random": 60}, task="flat")
    assert verdicts(pd.concat([flat, runs_of({"none": 30, "gold": 90}, task="easy")]))[LITTLE] == "no gain to lose"
    # One task bears out a claim about some task, though on average demonstrations gain nothing.
    learnt = runs_of({"none": 35, "gold": 62, "random": 40}, task="learnt")
    assert verdicts(pd.concat([learnt, runs_of({"none": 87, "gold": 60, "random": 60}, task="lost")]))[SOME] == "agrees"


def test_the_baselines_of_two_protocols_are_never_pooled():
    revised = runs_of({"none": 60, "gold": 60, "random": 60})
    assert verdicts(pd.concat([revised, runs_of({"none": 0}, protocol="authors")]))[LITTLE] == "no gain to lose"
    with pytest.raises(IclError, match="several values of protocol"):
        judge(pd.concat([revised, revised.assign(protocol="authors")]))


@pytest.mark.parametrize("other", [{"task": "glue-sst2"}, {"selection": "nearest"}], ids=str)
def test_classic_tasks_and_other_selections_enter_no_verdict(other):
    papers = runs_of({"none": 40, "gold": 80, "random": 79}, task="glue-rte")
    others = runs_of({"none": 40, "gold": 90, "random": 30}, **{"task": "glue-rte"} | other)
    pd.testing.assert_frame_equal(judge(pd.concat([papers, others])), judge(papers))
    assert not verdicts(others)


@pytest.mark.parametrize(("tasks", "expected"), [(1, "agrees"), (16, "inconclusive")])
def test_one_task_among_many_needs_more_evidence(tasks, expected):
    """The first task's gap is 9 ± 3.4, which is above 5 at p = 0.03."""
    gaps = [[6, 7, 9, 10, 13], *[[-1, 0, 0, 1, 0]] * (tasks - 1)]
    runs = [
        with_accuracy(right, task=f"t{task}", variant=variant, seed=seed)
        for task, own in enumerate(gaps)
        for seed, gap in enumerate(own)
        for variant, right in {"none": 50, "gold": 80, "random": 80 - gap}.items()
    ]
    assert verdicts(pd.concat(runs))[SOME] == expected


def test_a_measurement_counts_once():
    """In a run at k = 4 alone, the main claims and those about k = 4 rest on the same scores."""
    table = judge(runs_of({"none": 40, "gold": 80, "random": 79}, k=4)).query("verdict != 'not measured'")
    assert len(table) == 5 and table.query("counted")["claim"].tolist() == [HELPS, LITTLE, SOME]


def test_tasks_that_are_not_the_papers_are_named():
    accuracies = {"none": 40, "gold": 80, "random": 79}
    with pytest.warns(IclWarning, match="not the paper's: mine"):
        assert verdicts(runs_of(accuracies, task="mine"))[LITTLE] == "agrees"
    with pytest.warns(IclWarning, match="bundled-questions get no verdict"):
        assert not verdicts(runs_of(accuracies, task="bundled-questions"))
