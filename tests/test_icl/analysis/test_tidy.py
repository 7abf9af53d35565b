"""Scores as people really hand them over: joined, filtered, shuffled and read back from a CSV."""

import io
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_scores import runs_of, scores_for, with_accuracy

import icl

SCORES = runs_of({"gold": 70, "random": 60})


def through_csv(scores):
    return pd.read_csv(io.StringIO(scores.to_csv(index=False)))


def before_selections(scores):
    return scores.drop(columns="selection")


SAME = {
    "joined onto an empty frame": lambda s: pd.concat([pd.DataFrame(columns=s.columns), s]),
    "is_gold as integers": lambda s: s.astype({"is_gold": int}),
    "is_gold as a spreadsheet's words": lambda s: s.assign(is_gold=s["is_gold"].map({True: "TRUE", False: "FALSE"})),
    "whole numbers as floats": lambda s: s.astype({"k": float, "seed": float, "option": float}),
    "nullable types": lambda s: s.convert_dtypes(),
    "categories": lambda s: s.astype({"variant": "category", "corpus": "category", "selection": "category"}),
    "joined to its own CSV": lambda s: pd.concat([through_csv(s), s]),
    "joined to a rerun that differs by rounding": lambda s: pd.concat([s.assign(nll=s["nll"] + 1e-5), s]),
    "from before selections": before_selections,
    "a CSV from before selections": lambda s: through_csv(before_selections(s)),
    "old joined to new": lambda s: pd.concat([before_selections(s[s["variant"] == "gold"]), s[s["variant"] != "gold"]]),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")  # pandas 2, on joining an empty frame
@pytest.mark.parametrize("change", SAME)
def test_the_form_of_the_scores_changes_nothing(change):
    changed = SAME[change](SCORES)
    pd.testing.assert_frame_equal(icl.summarise(changed), icl.summarise(SCORES))
    pd.testing.assert_frame_equal(icl.compare(changed, "gold", "random"), icl.compare(SCORES, "gold", "random"))


@pytest.mark.parametrize("order", [1, -1])
def test_two_runs_of_one_cell_that_differ_are_refused(order):
    with pytest.raises(icl.IclError, match=r"task=t, variant=gold.*seed=7.* twice"):
        icl.summarise(pd.concat([with_accuracy(40, seed=7), with_accuracy(60, seed=7), SCORES][::order]))


@pytest.mark.parametrize("query", ["is_gold", "not is_gold", "label == 'a'", "label != 'b'", "label != 'c'", "nll < 2"])
@pytest.mark.parametrize("call", [icl.summarise, icl.predictions, icl.judge])
def test_an_item_that_has_lost_options_is_refused(call, query):
    with pytest.raises(icl.IclError, match="has lost options"):
        call(scores_for([0, 1, 2], [0, 0, 2]).query(query))


def test_a_quiz_item_may_have_fewer_options_than_another_but_not_than_itself():
    quiz = pd.concat([scores_for([0], [1], n, "multi-choice", items=[n]) for n in (3, 4)])
    assert icl.summarise(quiz)["chance"].tolist() == pytest.approx([100 * 7 / 24] * 2)
    with pytest.raises(icl.IclError, match=r"Item 4 .*seed=2.* has lost options"):
        icl.summarise(pd.concat([quiz, quiz.assign(seed=2).query("option < 3")]))


@pytest.mark.parametrize("column", ["model", "dtype", "task", "variant", "template", "separators"])
def test_a_name_that_a_csv_turns_into_a_blank_keeps_its_rows(column):
    scores = through_csv(pd.concat([with_accuracy(70), with_accuracy(40, **{column: "None"})]))
    assert icl.summarise(scores).query("task != 'average'")["score"].tolist() == [70, 40]


def test_a_name_that_a_csv_turns_into_a_number_can_be_compared():
    scores = through_csv(pd.concat([with_accuracy(70, variant="1"), with_accuracy(40, variant="2")]))
    assert icl.compare(scores, "1", "2")["difference"].tolist() == icl.compare(scores, 1, 2)["difference"].tolist()
    assert icl.compare(scores, "1", "2")["difference"].tolist() == [30, 30]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": np.nan}, "'seed'"),
        ({"nll": "1,5"}, "'nll'"),
        ({"is_gold": "perhaps"}, "'is_gold'"),
        ({"protocol": "author"}, "Did you mean 'authors'"),
        ({"task": "average"}, "Rename it"),
    ],
)
def test_a_value_that_makes_no_sense_is_named(changes, message):
    with pytest.raises(icl.IclError, match=message):
        icl.summarise(SCORES.assign(**changes))


GOLD = [0, 1, 2, 0]
WHOLE = pd.concat(
    [
        scores_for(GOLD, GOLD, task=task, variant=variant, seed=seed)
        for task in "tu"
        for variant in ("gold", "correct-0")
        for seed in (1, 2)
    ],
    ignore_index=True,
).assign(nll=lambda rows: np.random.RandomState(0).rand(len(rows)))


def f1(pairs):
    by_class = [
        2 * pairs.count((label, label)) / sum((gold == label) + (said == label) for gold, said in pairs)
        for label in {gold for gold, _ in pairs}
    ]
    return 100 * np.mean(by_class)


def answers_by_hand(rows):
    """For each task, seed and variant, each item's right and chosen option."""
    losses, answers = defaultdict(dict), defaultdict(dict)
    for row in rows.itertuples():
        losses[row.task, row.seed, row.variant, row.item][row.option] = row.nll
    for (*run, item), options in losses.items():
        answers[tuple(run)][item] = GOLD[item], min(options, key=options.get)
    return answers


def with_average(by_task):
    means = {task: np.mean(values) for task, values in by_task.items()}
    return means | {"average": np.mean(list(means.values()))}


def gaps_by_hand(answers):
    gaps = defaultdict(list)
    for (task, seed, variant), gold in answers.items():
        wrong = answers.get((task, seed, "correct-0"), {})
        if variant == "gold" and (shared := gold.keys() & wrong.keys()):
            gaps[task].append(f1([gold[item] for item in shared]) - f1([wrong[item] for item in shared]))
    return with_average(gaps)


@pytest.mark.end_to_end
@given(
    lost_items=st.sets(st.integers(0, len(WHOLE) // 3 - 1), max_size=14),
    lost_rows=st.just(set()) | st.sets(st.integers(0, len(WHOLE) - 1), max_size=2),
    repeated=st.lists(st.integers(0, len(WHOLE) - 1), max_size=20),
    order=st.integers(0, 1000),
)
def test_whatever_rows_are_dropped_repeated_or_reordered_a_number_is_right_or_refused(
    lost_items, lost_rows, repeated, order
):
    kept = [row for row in [*WHOLE.index, *repeated] if row // 3 not in lost_items and row not in lost_rows]
    rows = WHOLE.loc[kept].sample(frac=1, random_state=order)
    if any(row // 3 not in lost_items for row in lost_rows):
        with pytest.raises(icl.IclError, match="has lost options"):
            icl.summarise(rows)
        return
    answers = answers_by_hand(rows)
    summary = icl.summarise(rows)
    for variant in ("gold", "correct-0"):
        scores = defaultdict(list)
        for (task, _, own), items in answers.items():
            if own == variant:
                scores[task].append(f1(list(items.values())))
        found = summary[summary["variant"] == variant].set_index("task")["score"]
        assert found.to_dict() == pytest.approx(with_average(scores))
    for table in (icl.compare(rows, "gold", "correct-0"), icl.slope(rows)):
        assert table.set_index("task")["difference"].to_dict() == pytest.approx(gaps_by_hand(answers))


@pytest.mark.filterwarnings("ignore:Some tasks are not the paper's")
def test_intervals_shares_and_verdicts_do_not_depend_on_the_order_or_on_repeats():
    scores = pd.concat(runs_of({"none": 40, "gold": 80, "random": 70}, task=task) for task in "tu")
    shuffled = pd.concat([scores, scores[::7]]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(icl.judge(shuffled), icl.judge(scores))
    shares = [icl.share_of_gain(rows, "random").sort_values("task", ignore_index=True) for rows in (shuffled, scores)]
    pd.testing.assert_frame_equal(*shares)
