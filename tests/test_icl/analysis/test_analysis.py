import io

import numpy as np
import pandas as pd
import pytest
from made_scores import runs_of, scores_for, with_accuracy
from scipy import stats

import icl


def average(table):
    [row] = table[table["task"] == "average"].to_dict("records")
    return row


def test_a_constant_predictor_is_flagged_beside_the_baselines():
    row = average(icl.summarise(scores_for([0, 1, 2] * 4, [0] * 12)))
    assert (row["score"], row["majority"], row["chance"]) == pytest.approx((16.67, 16.67, 33.33), abs=0.01)
    assert row["collapsed"] == 1 and row["metric"] == "macro-F1"


def test_only_classes_in_the_gold_labels_count():
    assert average(icl.summarise(scores_for([0, 0, 1, 1], [0, 0, 1, 2])))["score"] == pytest.approx(83.33, abs=0.01)


def test_both_rules_are_available_and_named():
    scores = scores_for([1], [0], kind="multi-choice").assign(nll=[2.0, 3.0], target_tokens=[1, 3])
    mean, total = average(icl.summarise(scores)), average(icl.summarise(scores, rule="sum"))
    assert (mean["score"], mean["rule"], total["score"], total["rule"]) == (100, "mean", 0, "sum")
    assert mean["logprob"] == pytest.approx(np.log(np.exp(-3) / (np.exp(-2) + np.exp(-3))))


def test_the_first_option_wins_a_tie_in_any_row_order():
    scores = scores_for([0, 0, 1], [0, 0, 0], kind="multi-choice").assign(nll=900.0)[::-1]
    row = average(icl.summarise(scores))
    assert (row["score"], row["logprob"]) == pytest.approx((200 / 3, np.log(0.5)))


def test_a_repeated_option_is_judged_by_its_text():
    scores = scores_for([0], [2], kind="multi-choice").assign(is_gold=[True, False, True])
    assert average(icl.summarise(scores))["score"] == 100
    assert average(icl.summarise(scores.assign(nll=1.0)))["logprob"] == pytest.approx(np.log(0.5))


def test_scores_are_averaged_over_seeds_then_tasks_and_survive_a_csv():
    runs = [with_accuracy(90, task="a", seed=1), with_accuracy(70, task="a", seed=2), with_accuracy(2, of=10, task="b")]
    row = average(icl.summarise(pd.read_csv(io.StringIO(pd.concat(runs).to_csv()))))
    assert row["score"] == pytest.approx(50) and np.isnan(row["low"])


def test_a_difference_is_a_paired_t_interval():
    gold, random = [50, 70, 90, 60], [48, 69, 85, 56]
    runs = [
        with_accuracy(n, variant=v, seed=s)
        for v, ns in {"gold": gold, "random": random}.items()
        for s, n in enumerate(ns)
    ]
    row = average(
        icl.compare(pd.concat([*runs, with_accuracy(0, seed=99)]), "gold", "random")
    )  # seed 99 has no partner
    assert (row["low"], row["high"]) == pytest.approx(tuple(stats.ttest_rel(gold, random).confidence_interval()))
    assert (row["difference"], row["seeds"]) == (pytest.approx(3), 4)


def test_none_meets_every_k_and_sides_meet_on_shared_items():
    runs = [with_accuracy(5, of=10, variant="none"), with_accuracy(6, k=4), with_accuracy(8, k=8)]
    runs.append(with_accuracy(7, variant="ood", corpus="news", k=8))
    table = icl.compare(pd.concat(runs), "gold", "none").query("task == 't'")
    assert dict(zip(table["k"], table["difference"], strict=True)) == pytest.approx({4: 10, 8: 30})
    assert average(icl.compare(pd.concat(runs), "gold", "ood"))["difference"] == pytest.approx(1)
    assert average(icl.compare(pd.concat(runs), 8, 4, on="k"))["difference"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("on", "other"), [("model", {"model": "n", "separators": "newline"}), ("protocol", {"protocol": "authors"})]
)
def test_comparing_on_other_columns(on, other):
    scores = pd.concat([with_accuracy(60), with_accuracy(50, **other)])
    assert average(icl.compare(scores, *scores[on].unique(), on=on))["difference"] == pytest.approx(10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("gold", "golf"), "Did you mean 'gold'"), (("gold", "gold"), "Both sides"), (("a", "b", "varient"), "'variant'")],
)
def test_a_mistaken_comparison(arguments, message):
    with pytest.raises(icl.IclError, match=message):
        icl.compare(with_accuracy(5), *arguments)


def test_the_slope_and_the_share_of_the_gain():
    scores = runs_of({"none": 40, "gold": 80, "correct-50": 75, "correct-0": 70})
    assert average(icl.slope(scores))["difference"] == pytest.approx(10, abs=1)
    assert average(icl.share_of_gain(scores, "correct-0"))["share"] == pytest.approx(75, abs=2)
    assert np.isnan(average(icl.share_of_gain(runs_of({"none": 50, "gold": 50, "random": 60}), "random"))["share"])


def test_a_slope_is_fitted_to_the_shares_that_each_model_and_task_has():
    scores = pd.concat(
        [
            with_accuracy(80, model="a"),
            with_accuracy(70, model="a", variant="correct-50"),
            with_accuracy(60, model="a", task="u"),
            with_accuracy(50, model="a", task="u", variant="correct-0"),
            with_accuracy(90, model="b"),
            with_accuracy(80, model="b", variant="correct-100"),
            with_accuracy(55, model="b", variant="correct-0"),
        ]
    )
    for rows in (scores, scores[::-1]):
        found = icl.slope(rows).set_index(["model", "task"])["difference"].to_dict()
        expected = {("a", "t"): 20, ("a", "u"): 10, ("a", "average"): 15, ("b", "t"): 30, ("b", "average"): 30}
        assert found == pytest.approx(expected)


def test_two_models_meet_in_every_template_whatever_their_separators_and_dtypes():
    served = {"model": "served", "dtype": "unknown"}
    chat = {"template": "chat", "separators": "turns"}
    runs = [with_accuracy(60), with_accuracy(50, separators="newline", **served)]
    runs += [with_accuracy(80, **chat), with_accuracy(50, **chat, **served)]
    table = icl.compare(pd.concat(runs), "m", "served", on="model").query("task == 'average'")
    assert dict(zip(table["template"], table["difference"], strict=True)) == pytest.approx({"minimal": 10, "chat": 30})


def test_each_seed_can_have_its_own_rows():
    right = {("t", 1): 90, ("t", 2): 70, ("u", 1): 30, ("u", 2): 40}
    scores = pd.concat(with_accuracy(n, task=task, seed=seed) for (task, seed), n in right.items())
    table = icl.summarise(scores, per_seed=True).set_index(["task", "seed"])
    assert table["score"].to_dict() == pytest.approx(right | {("average", 1): 60, ("average", 2): 55})
    assert table["low"].isna().all()


def test_selections_are_kept_apart_and_can_be_compared():
    sampled, nearest = runs_of({"gold": 70, "random": 65}), runs_of({"gold": 90, "random": 60}, selection="nearest")
    scores = pd.concat([sampled, nearest])
    gaps = icl.compare(scores, "gold", "random").query("task == 'average'").set_index("selection")["difference"]
    assert gaps["nearest"] - gaps["sampled"] == pytest.approx(25)
    assert icl.compare(scores, "nearest", "sampled", on="selection")["difference"].tolist() == pytest.approx(
        [20, 20, -5, -5]
    )
    both = average(icl.compare(scores, "gold", "random", between=("selection", "nearest", "sampled")))
    assert (both["difference"], both["runs"]) == (pytest.approx(25), 20)
