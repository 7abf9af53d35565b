"""How often the intervals hold the truth, in simulations and on the published gaps."""

import numpy as np
import pandas as pd
import pytest
from made_scores import scores_for, with_accuracy
from scipy import stats

import icl
from icl.analysis import intervals

STEP = np.sqrt(2) * 100 / 32  # one of 32 items, on each of two sides


def covers(values, truth, independent=True, step=STEP):
    found = intervals.estimate(values, np.full(values.shape, step), independent)
    return found.low <= truth <= found.high


def test_runs_that_all_give_one_answer_are_counted_and_claim_no_more_than_their_items_allow():
    runs = [
        scores_for([0, 1] * 16, [0] * 32, variant=name, seed=seed) for name in ("gold", "random") for seed in range(5)
    ]
    gap = icl.compare(pd.concat(runs), "gold", "random").iloc[0]
    half = stats.t.ppf(0.975, 4) * STEP / np.sqrt(5)
    assert (gap["difference"], gap["low"], gap["high"]) == pytest.approx((0, -half, half))
    assert (gap["collapsed"], gap["runs"]) == (10, 10)
    summary = icl.summarise(pd.concat(runs)).iloc[0]
    assert summary["high"] - summary["score"] == pytest.approx(half / np.sqrt(2))


def test_a_share_whose_seeds_agree_exactly_has_an_interval_too():
    right = {"none": 40, "gold": 80, "random": 80}
    scores = pd.concat(with_accuracy(n, variant=name, seed=seed) for name, n in right.items() for seed in range(5))
    share = icl.share_of_gain(scores, "random").iloc[0]
    assert 90 < share["low"] < 97 and 103 < share["high"] < 110


@pytest.mark.parametrize(
    ("protocol", "other", "is_shared"),
    [("revised", "random", False), ("authors", "random", True), ("revised", "random-authors", True)],
)
def test_tasks_that_share_their_draws_are_one_replicate(protocol, other, is_shared):
    gaps = np.array([0, 10, 20, 5, 15])
    scores = pd.concat(
        with_accuracy(right, task=task, variant=variant, seed=seed, protocol=protocol)
        for task in "abcd"
        for seed, gap in enumerate(gaps)
        for variant, right in {"gold": 80, other: 80 - gap}.items()
    )
    average = icl.compare(scores, "gold", other).iloc[-1]
    half = stats.t.ppf(0.975, 4) * stats.sem(gaps) if is_shared else stats.t.ppf(0.975, 16) * stats.sem(gaps) / 2
    assert average["high"] - average["difference"] == pytest.approx(half)


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("independent", [True, False])
def test_an_average_covers_a_known_gap(independent, seeds):
    """Four tasks of 32 items. In the authors' draw, a seed's luck with its labels is shared by all tasks."""
    random, gaps, covered = np.random.RandomState(0), np.array([[0.0], [0.04], [0.08], [0.2]]), []
    for _ in range(600):
        gold = 0.7 + random.uniform(-0.1, 0.1, (4, seeds))
        other = gold - gaps + random.uniform(-0.1, 0.1, (4 if independent else 1, seeds))
        values = 100 * (random.binomial(32, gold) - random.binomial(32, other)) / 32
        covered.append(covers(values, 100 * gaps.mean(), independent))
    assert 0.93 <= np.mean(covered) <= 0.99


def test_the_interval_of_a_share_covers_it():
    random, covered = np.random.RandomState(0), []
    for _ in range(600):
        none, varied, gold = (random.normal(mean, 4, (4, 5)) for mean in (0, 9, 15))
        found = intervals.share(varied - none, gold - none, np.full((4, 5), STEP))
        covered.append(found.low <= 60 <= found.high)
    assert 0.93 <= np.mean(covered) <= 0.99


@pytest.mark.filterwarnings("ignore:Test items were cut")
@pytest.mark.parametrize("method", ["direct", "channel"])
def test_one_task_covers_its_gap_when_its_published_seeds_are_resampled(method):
    """Each task's five real gaps stand for all its seeds."""
    models = ["openai-community/gpt2", "openai-community/gpt2-large"]
    experiment = icl.Experiment(models=models, tasks="paper", kinds="classification", variants=["gold", "random"])
    by_seed = icl.summarise(experiment.replace(methods=method).run(), per_seed=True).query("task != 'average'")
    scores = by_seed.pivot(index=["model", "task"], columns=["variant", "seed"], values="score")
    random = np.random.RandomState(0)
    all_gaps = (scores["gold"] - scores["random"]).to_numpy()
    draws = [(random.choice(gaps, (1, 5)), gaps.mean()) for gaps in all_gaps for _ in range(100)]
    ours, plain = (np.mean([covers(*draw, step=step) for draw in draws]) for step in (STEP, 0))
    print(f"{method}: {ours:.1%}, and plain t intervals {plain:.1%}")
    assert plain < 0.93 <= ours
