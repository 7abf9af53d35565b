from math import inf

import pandas as pd
import pytest
from made_scores import runs_of, with_accuracy

from icl import IclWarning, judge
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


@pytest.mark.parametrize(("none", "gold", "helps"), [(80, 70, "disagrees"), (30, 45, "agrees")])
def test_no_gain_over_no_demonstrations_or_over_chance_leaves_none_to_lose(none, gold, helps):
    table = judge(runs_of({"none": none, "gold": gold, "random": gold - 2})).set_index("claim").query("counted")
    assert table["verdict"].to_dict() == {HELPS: helps, LITTLE: "no gain to lose", SOME: "no gain to lose"}
    assert table.loc[LITTLE, "value"] == pytest.approx(2, abs=1)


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
