import io

import numpy as np
import pandas as pd
import pytest
from made_scores import runs_of, scores_for, with_accuracy
from scipy import stats

import icl
from icl.analysis import intervals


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


def test_a_repeated_option_is_judged_by_its_text(model, stand_in):
    row = icl.Example("x", "a", ("a", "b", "a"))
    stand_in(lambda request: float(request.target[0]))  # " a" has a lower id than " b"
    task = icl.tasks.task.Task("t", "multi-choice", (row,), (row,))
    scores = icl.Experiment(models=model, tasks=task, variants="none", methods="direct", seeds=1).run()
    assert scores["is_gold"].tolist() == [True, False, True] and average(icl.summarise(scores))["score"] == 100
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


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize(
    ("protocol", "other"), [("revised", "random"), ("authors", "random"), ("revised", "random-authors")]
)
def test_intervals_cover_a_known_gap(protocol, other, seeds):
    """600 experiments of four tasks. In the authors' draw, a seed's luck with its labels is shared by all tasks."""
    has_own_luck = (protocol, other) == ("revised", "random")
    random, gaps, trials, items = np.random.RandomState(0), np.array([0.0, 0.04, 0.08, 0.2]), 600, 32
    trial, task, seed, item = (axis.ravel() for axis in np.indices((trials, 4, seeds, items)))
    luck = random.uniform(-0.1, 0.1, (2, trials, 4, seeds))
    chance = {"gold": 0.7 + luck[0, trial, task, seed]}
    chance[other] = chance["gold"] - gaps[task] + luck[1, trial, task * has_own_luck, seed]
    cells = {"model": np.repeat(trial, 2), "task": np.repeat(task, 2), "seed": np.repeat(seed, 2), "protocol": protocol}
    runs = [
        scores_for(0 * item, (random.rand(len(p)) > p).astype(int), 2, "multi-choice", item, variant=variant).assign(
            **cells
        )
        for variant, p in chance.items()
    ]
    table = icl.compare(pd.concat(runs), "gold", other)
    truth = 100 * table["task"].map(dict(enumerate(gaps)) | {"average": gaps.mean()})
    covered = ((table["low"] <= truth) & (truth <= table["high"])).groupby(table["task"] == "average").mean()
    print(f"{protocol}, {other}, {seeds} seeds: one task {covered[False]:.1%}, average {covered[True]:.1%}")
    assert covered.between(0.92, 0.99).all()


def test_the_interval_of_a_ratio_covers_it():
    random, covered = np.random.RandomState(0), []
    for _ in range(1000):
        none = random.normal(0, 3, (4, 5))
        found = intervals.ratio(6 + random.normal(0, 3, (4, 5)) - none, 10 + random.normal(0, 3, (4, 5)) - none)
        covered.append(found.low <= 0.6 <= found.high)
    assert np.mean(covered) >= 0.92


def test_the_slope_and_the_share_of_the_gain():
    scores = runs_of({"none": 40, "gold": 80, "correct-50": 75, "correct-0": 70})
    assert average(icl.slope(scores))["difference"] == pytest.approx(10, abs=1)
    assert average(icl.share_of_gain(scores, "correct-0"))["share"] == pytest.approx(75, abs=2)
    assert np.isnan(average(icl.share_of_gain(runs_of({"none": 50, "gold": 50, "random": 60}), "random"))["share"])
