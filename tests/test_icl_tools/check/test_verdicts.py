"""Intervals, verdicts and advice, against simulated models whose true scores are known."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_scores import CELL, scores_for

import icl
from icl.analysis.predictions import predict
from icl_tools.check import budget
from icl_tools.check.intervals import required_sample_size
from icl_tools.check.verdict import (
    CANNOT,
    DO_NOT_MATTER,
    INCONCLUSIVE,
    MATTER,
    NOT_WORTH,
    OTHER_MODEL,
    POOL,
    UNDECIDED,
    WORTH,
    Evidence,
    recommend,
    result_of,
    with_a_pool,
)

GOLD, RANDOM = ("direct", "gold"), ("direct", "random")


def evidence(gold, said, items, seeds, rows, is_split=True):
    """`said` holds each setting's answers to `items`, which has a row for each seed."""
    common = CELL._asdict() | {"kind": "classification", "chance": 0.5, "logprob": 0.0, "k_kept": 16}
    common |= {"seed": np.repeat(np.arange(seeds), len(items) // seeds), "item": items, "gold": gold[items]}
    runs = [
        pd.DataFrame(common | {"method": m, "variant": v, "predicted": own, "correct": own == gold[items]})
        for (m, v), own in said.items()
    ]
    return Evidence(pd.concat(runs, ignore_index=True), rows, rows, is_split)


def simulated(random, accuracies, seeds=16, rows=250, n_eval=32, is_split=True):
    """A new file of twice `rows`, and a model with these true accuracies.

    Each row has a difficulty under each setting that no seed can average away, and each seed has its luck.
    """
    gold = np.arange(rows) % 2
    per_class = min(n_eval, rows) // 2
    items = np.concatenate([2 * random.permutation(rows // 2)[:per_class] + c for _ in range(seeds) for c in (0, 1)])
    said = {}
    for setting, accuracy in ({("direct", "none"): 0.5} | accuracies).items():
        luck = np.repeat(random.uniform(-1, 1, seeds), 2 * per_class) * min(0.04, 1 - accuracy)
        difficulty = np.where(random.rand(len(items)) < 0.7, random.rand(rows)[items], random.rand(len(items)))
        said[setting] = gold[items] ^ (difficulty >= accuracy + luck)
    return evidence(gold, said, items, seeds, rows, is_split)


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("gold", "randomised", "verdict", "decision", "found_at_least"),
    [
        (0.8, 0.55, MATTER, WORTH, 0.8),
        (0.8, 0.745, MATTER, WORTH, 0),
        (0.8, 0.755, DO_NOT_MATTER, NOT_WORTH, 0),
        (0.8, 0.8, DO_NOT_MATTER, NOT_WORTH, 0.05),
        (0.5, 0.5, CANNOT, OTHER_MODEL, 0.05),
    ],
)
def test_verdicts_are_seldom_wrong_and_find_a_large_gap(gold, randomised, verdict, decision, found_at_least):
    random, trials = np.random.RandomState(0), 100
    files = [simulated(random, {GOLD: gold, RANDOM: randomised}) for _ in range(trials)]
    results = [result_of(file, "direct") for file in files]
    verdicts = Counter(answer.verdict for answer in results)
    decisions = Counter(recommend(file).decision for file in files)
    covered = np.mean([a.gap.low <= 100 * (gold - randomised) <= a.gap.high for a in results])
    print(gold, randomised, dict(verdicts), dict(decisions), f"covered {covered:.0%}")
    assert verdicts[verdict] >= found_at_least * trials
    assert verdicts[verdict] + verdicts[INCONCLUSIVE] >= 0.95 * trials
    assert decisions[decision] + decisions[UNDECIDED] >= 0.95 * trials
    assert covered >= 0.92


@pytest.mark.end_to_end
@pytest.mark.parametrize(("gold", "randomised", "rows"), [(0.8, 0.65, 40), (0.9, 0.9, 100), (0.99, 0.99, 20)])
def test_the_advised_rows_and_seeds_do_settle_it(gold, randomised, rows):
    """Each trial takes the advice from one small file, and follows it with a new file of the same truth."""
    random, truth = np.random.RandomState(0), {GOLD: gold, RANDOM: randomised}
    distance, settled = abs(100 * (gold - randomised) - 5), []
    for _ in range(60):
        small = simulated(random, truth, rows=rows)
        advised = required_sample_size(small.measure(GOLD, less=RANDOM), distance, small.design)
        larger = simulated(random, truth, advised.seeds, (2 * rows + advised.more_rows) // 2)
        settled.append(result_of(larger, "direct").verdict != INCONCLUSIVE)
    print(gold, randomised, f"settled {np.mean(settled):.0%}")
    assert 0.7 <= np.mean(settled) <= 0.99


def test_a_split_file_needs_twice_the_rows_of_an_evaluation_file():
    def advised(is_split):
        file = simulated(np.random.RandomState(0), {GOLD: 0.85, RANDOM: 0.85}, seeds=60, rows=30, is_split=is_split)
        gap = file.measure(GOLD, less=RANDOM)
        assert gap.estimate.high - gap.estimate.low > 24  # however many seeds
        return required_sample_size(gap, 10, file.design).more_rows

    assert advised(True) == pytest.approx(2 * advised(False), rel=0.1)


def test_where_finding_out_costs_more_labels_than_it_can_save_the_examples_are_to_be_labelled():
    gold, items = np.arange(32) % 2, np.tile(np.arange(32), 10)
    said = {("direct", "none"): np.zeros_like(items), GOLD: gold[items], RANDOM: gold[items]}
    advised = recommend(evidence(gold, said, items, 10, 32))
    assert (advised.decision, advised.variant, advised.more_seeds) == (UNDECIDED, "gold", 0)
    assert re.fullmatch(
        r"Next, have 16 typical rows labelled.*\d{3} more labelled rows, to save 16.*", advised.next_step
    )
    assert "16 sampled examples" in advised.scope


@pytest.mark.parametrize(("seeds", "next_step"), [(3, "run it with 20"), (16, "try a larger model")])
def test_a_model_is_not_given_up_after_a_few_seeds(seeds, next_step):
    gold, items = np.arange(32) % 2, np.tile(np.arange(32), seeds)
    said = dict.fromkeys([("direct", "none"), GOLD, RANDOM], (gold ^ (np.arange(32) < 13))[items])
    advised = recommend(evidence(gold, said, items, seeds, 32))
    assert advised.decision == UNDECIDED and next_step in advised.next_step


def test_a_method_that_works_with_no_examples_is_not_said_to_be_unable():
    file = simulated(np.random.RandomState(0), {("direct", "none"): 0.9, GOLD: 0.4, RANDOM: 0.4})
    assert recommend(file)[:3] == (NOT_WORTH, "direct", "none") and result_of(file, "direct").verdict != CANNOT


@given(
    accuracies=st.lists(st.sampled_from([0.4, 0.5, 0.56, 0.62, 0.9]), min_size=6, max_size=6),
    seeds=st.sampled_from([3, 12]),
    rows=st.sampled_from([30, 1000]),
)
def test_the_report_gives_one_consistent_message(accuracies, seeds, rows):
    settings = [(method, variant) for method in ("direct", "channel") for variant in ("none", "gold", "random")]
    file = simulated(np.random.RandomState(0), dict(zip(settings, accuracies, strict=True)), seeds, rows)
    advised, results = recommend(file), {method: result_of(file, method) for method in file.methods}
    if "use " in advised.how.lower():
        assert results[advised.method].verdict != CANNOT
        assert results[advised.method].scores[advised.variant].low > file.baseline
    assert not any(re.search("Next|rows|minutes", result.reason) for result in results.values())
    assert all(int(asked) <= 16 for asked in re.findall(r"label (\d+) more", advised.next_step))


def test_an_interval_is_no_narrower_than_its_items_allow_though_nothing_varies():
    from scipy.stats import binomtest

    gold, items = np.arange(30) % 2, np.tile(np.arange(30), 10)
    said = (gold ^ (np.arange(30) < 14))[items]
    answer = result_of(evidence(gold, dict.fromkeys([("direct", "none"), GOLD, RANDOM], said), items, 10, 30), "direct")
    wilson = binomtest(16, 30).proportion_ci(method="wilson")
    assert answer.scores["gold"] == pytest.approx((53.33, 100 * wilson.low, 100 * wilson.high), abs=0.01)
    assert answer.gap == pytest.approx((0, -12.3, 12.3))


def test_a_rare_class_widens_the_interval_since_half_the_score_hangs_on_it():
    gold, items = (np.arange(200) < 3).astype(int), np.tile(np.arange(200), 3)
    answer = result_of(
        evidence(gold, dict.fromkeys([("direct", "none"), GOLD, RANDOM], gold[items]), items, 3, 200), "direct"
    )
    assert answer.scores["gold"].low < 80 and answer.verdict == INCONCLUSIVE


def test_a_quiz_that_always_lists_the_right_option_first_is_set_against_chance():
    runs = [
        scores_for([0] * 100, [0] * 90 + [1] * 10, 4, "multi-choice", variant=variant, seed=seed)
        for variant in ("none", "gold", "random")
        for seed in range(3)
    ]
    found = Evidence(predict(pd.concat(runs)), 100, 100, is_split=True)
    assert result_of(found, "direct").verdict == DO_NOT_MATTER


def test_labels_are_not_worth_paying_for_where_another_method_needs_none():
    channel = {("channel", variant): accuracy for variant, accuracy in [("none", 0.95), ("gold", 0.7), ("random", 0.7)]}
    file = simulated(np.random.RandomState(0), {GOLD: 0.85, RANDOM: 0.55} | channel)
    assert result_of(file, "direct").verdict == MATTER and recommend(file)[:3] == (NOT_WORTH, "channel", "none")


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("reader", "verdict", "decision", "what_matters"),
    [
        ("learner", MATTER, WORTH, "it is the mapping"),
        ("counter", MATTER, WORTH, "it is the frequencies"),
        ("knower", DO_NOT_MATTER, NOT_WORTH, "neither"),
        ("constant", CANNOT, OTHER_MODEL, ""),
    ],
)
def test_each_answer_is_reached_with_a_stand_in_scorer(
    reader, verdict, decision, what_matters, model, tokenizer, stand_in
):
    def loss(request):
        *before, number, _, colour = tokenizer.decode(request.context).split()
        shown = list(zip(before[3::5], before[4::5], strict=True))
        label, other = tokenizer.decode(request.target).strip(), {"red": "blue", "blue": "red"}[colour]
        if reader == "learner":  # copies the last label that this colour had
            answer = dict(shown).get(colour, colour if shown else "red")
        elif reader == "counter":  # knows the task, unless the labels' shares mislead it
            is_true_to_life = shown and Counter(c for c, _ in shown) == Counter(y for _, y in shown)
            answer = colour if is_true_to_life else "red"
        else:
            answer = "red" if reader == "constant" else other if int(number) % 11 == 0 else colour
        return float(label != answer)

    stand_in(loss)
    colours = ["red", "blue"] * 200
    task = icl.read_task(pd.DataFrame({"text": [f"ticket {i} is {c}" for i, c in enumerate(colours)], "y": colours}))
    scores = budget.smallest(task, model, ["direct"]).replace(seeds=range(16)).run()
    found = Evidence(predict(scores), len(task.train), len(task.test), is_split=True)
    answer, advised = result_of(found, "direct"), recommend(found)
    assert (answer.verdict, advised.decision) == (verdict, decision) and what_matters in advised.what_matters
    summary = icl.summarise(scores).query("variant == 'gold'")
    assert answer.scores["gold"].value == pytest.approx(summary["score"].iloc[0])


def test_the_interval_of_a_pools_worth_covers_it_though_the_pool_has_three_seeds():
    random, covered = np.random.RandomState(0), 0
    for _ in range(100):
        sampled, retrieved = simulated(random, {GOLD: 0.6, RANDOM: 0.5}), simulated(random, {GOLD: 0.8}, seeds=3)
        del retrieved.values["direct", "none"]
        advised = with_a_pool(recommend(sampled), sampled, retrieved)
        said = advised.why if advised.decision == POOL else advised.scope
        low, high = map(float, re.search(r"between (\S+) and (\S+)\)", said.replace("−", "-")).groups())
        covered += low <= 20 <= high
    assert covered >= 93
