"""Predictions, skill, calibration, AUC and differences of differences, against calculations by hand."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_scores import scores_for, with_accuracy
from scipy import stats
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import icl


def average(table, column="score"):
    [value] = table.loc[table["task"] == "average", column]
    return value


def f1_by_hand(gold, predicted):
    scores = []
    for label in set(gold):
        hits = sum(g == p == label for g, p in zip(gold, predicted, strict=True))
        scores.append(2 * hits / (list(gold).count(label) + list(predicted).count(label)))
    return 100 * np.mean(scores)


def auc_by_hand(gold, losses):
    probabilities = np.exp(-losses) / np.exp(-losses).sum(axis=1, keepdims=True)
    areas = []
    for label in set(gold):
        own, others = probabilities[gold == label, label], probabilities[gold != label, label]
        areas.append(np.mean([(a > b) + (a == b) / 2 for a in own for b in others]))
    return 100 * np.mean(areas)


@pytest.mark.parametrize("rule", ["mean", "sum"])
def test_calibration_and_auc_equal_a_calculation_by_hand(rule):
    random, tokens = np.random.RandomState(0), np.array([1, 2, 3])
    runs, expected = [], []
    for seed in range(3):
        gold = random.choice(3, 40, p=[0.6, 0.3, 0.1])
        nll = random.gamma(4, size=(40, 3)) + 3 * random.rand(3) + 2 * (gold[:, None] != np.arange(3))
        runs.append(scores_for(gold, gold, 3, seed=seed).assign(nll=nll.ravel(), target_tokens=np.tile(tokens, 40)))
        losses = nll / tokens if rule == "mean" else nll
        centred = losses - losses.mean(axis=0)
        expected.append(
            [f1_by_hand(gold, centred.argmin(axis=1)), auc_by_hand(gold, losses), auc_by_hand(gold, centred)]
        )
    measures = [{"calibrate": True}, {"metric": "auc"}, {"calibrate": True, "metric": "auc"}]
    found = [average(icl.summarise(pd.concat(runs), rule, **measure)) for measure in measures]
    assert found == pytest.approx(np.mean(expected, axis=0))


@pytest.mark.parametrize("seed", range(5))
def test_auc_equals_scikit_learns_with_ties_and_an_absent_class(seed):
    random = np.random.RandomState(seed)
    gold, losses = random.choice([0, 2], 40), random.randint(2, size=(40, 3))
    probabilities = softmax(-losses, axis=1)
    expected = np.mean([roc_auc_score(gold == c, probabilities[:, c]) for c in (0, 2)])
    scores = scores_for(gold, gold, 3).assign(nll=losses.ravel(), target_tokens=1)
    assert average(icl.summarise(scores, metric="auc")) == pytest.approx(100 * expected)


def test_calibration_undoes_a_leaning_to_one_label():
    scores = scores_for([0, 1] * 8, [0, 1] * 8)
    leaning = scores.assign(nll=scores["nll"] + 5 * scores["option"])
    assert average(icl.summarise(leaning), "collapsed") == 1
    assert average(icl.summarise(leaning, calibrate=True)) == average(icl.summarise(leaning, metric="auc")) == 100


def test_multi_choice_is_the_same_under_every_measure():
    scores = scores_for([0, 0, 0, 1], [0, 0, 0, 0], kind="multi-choice").assign(nll=[1, 2, 1, 3, 1, 4, 1, 9])
    summary = icl.summarise(scores, calibrate=True, metric="auc")
    assert (average(summary), average(summary, "metric")) == (75, "accuracy")


def test_the_interval_of_a_score_stays_between_0_and_100():
    summary = icl.summarise(pd.concat(with_accuracy(right, seed=right) for right in (2, 50, 99)))
    assert (average(summary, "low"), average(summary, "high")) == (0, 100)


def test_the_interval_of_a_difference_stays_within_100():
    gold = [with_accuracy(right, seed=seed) for seed, right in enumerate([2, 50, 99])]
    random = [with_accuracy(right, seed=seed, variant="random") for seed, right in enumerate([90, 50, 5])]
    difference = icl.compare(pd.concat(gold + random), "gold", "random")
    assert (average(difference, "low"), average(difference, "high")) == (-100, 100)


def test_a_gap_in_one_model_less_that_in_another_is_paired_by_seed():
    right = {
        ("big", "gold"): [80, 60, 90, 70],
        ("big", "random"): [60, 52, 79, 68],
        ("small", "gold"): [55, 40, 66, 50],
        ("small", "random"): [52, 38, 60, 49],
    }
    scores = pd.concat(
        with_accuracy(n, model=model, variant=variant, seed=seed)
        for (model, variant), ns in right.items()
        for seed, n in enumerate(ns)
    )
    found = icl.compare(scores, "gold", "random", between=("model", "big", "small"))
    big, small = (np.subtract(right[model, "gold"], right[model, "random"]) for model in ("big", "small"))
    expected = (np.mean(big - small), *stats.ttest_rel(big, small).confidence_interval())
    assert [average(found, column) for column in ("difference", "low", "high")] == pytest.approx(expected)
    for mistaken in [("model", "big"), ("model", "big", "big"), ("variant", "gold", "random"), ("model", "big", "bug")]:
        with pytest.raises(icl.IclError, match=r"between needs|Did you mean 'big'"):
            icl.compare(scores, "gold", "random", between=mistaken)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=6))
def test_skill_is_macro_f1_less_its_mean_over_every_dealing_of_the_predictions(pairs):
    gold, predicted = zip(*pairs, strict=True)
    dealt = np.mean([f1_by_hand(gold, order) for order in permutations(predicted)])
    summary = icl.summarise(scores_for(gold, predicted, 3), metric="skill")
    assert average(summary) == pytest.approx(f1_by_hand(gold, predicted) - dealt, abs=1e-9)


def test_skill_in_multi_choice_is_accuracy_less_chance_and_may_be_negative():
    scores = pd.concat(with_accuracy(right, seed=right) for right in (10, 20, 30))
    summary = icl.summarise(scores, metric="skill")
    assert [average(summary, name) for name in ("score", "chance", "metric")] == [pytest.approx(-30), 0, "skill"]
    assert average(summary, "low") < -30 < average(summary, "high") < 0


@pytest.mark.filterwarnings("ignore:Some tasks are not the paper's")
@pytest.mark.parametrize(
    ("metric", "best", "half", "constant", "worst"), [("accuracy", 100, 75, 75, 0), ("skill", 50, 400 / 15, 0, -37.5)]
)
def test_every_table_takes_the_metric(metric, best, half, constant, worst):
    gold = [0, 0, 0, 1] * 16
    answers = {"gold": gold, "correct-0": [0] * 64, "random": [0, 0, 1, 1] * 16, "none": [1, 1, 1, 0] * 16}
    scores = pd.concat(
        scores_for(gold, said, variant=variant, seed=seed, k=0 if variant == "none" else 16)
        for variant, said in answers.items()
        for seed in range(3)
    )
    assert average(icl.compare(scores, "gold", "random", metric=metric), "difference") == pytest.approx(best - half)
    assert average(icl.slope(scores, metric=metric), "difference") == pytest.approx(best - constant)
    share = average(icl.share_of_gain(scores, "correct-0", metric=metric), "share")
    assert share == pytest.approx(100 * (constant - worst) / (best - worst))
    helps = icl.judge(scores, metric=metric).query("counted").iloc[0]
    assert (helps["value"], helps["metric"]) == (pytest.approx(best - worst), metric)


def test_predictions_give_each_items_answer_and_the_probability_of_the_right_one():
    scores = scores_for([1, 0], [0, 0]).assign(nll=[2.0, 3.0, 1.0, 9.0], target_tokens=[1, 3, 1, 3])
    mean, total = icl.predictions(scores), icl.predictions(scores, "sum")
    assert mean[["item", "gold", "predicted", "correct"]].to_numpy().tolist() == [[0, 1, 1, True], [1, 0, 0, True]]
    assert mean["probability"].tolist() == pytest.approx([softmax([-2, -1])[1], softmax([-1, -3])[0]])
    assert (total["predicted_label"].tolist(), total["gold_label"].tolist()) == (["a", "a"], ["b", "a"])
    assert total["probability"].tolist() == pytest.approx([softmax([-2, -3])[1], softmax([-1, -9])[0]])
    assert icl.predictions(scores, "sum", calibrate=True)["correct"].all()
