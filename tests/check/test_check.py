import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from made_scores import scores_for

import icl
from icl.check import budget
from icl.check.verdict import CANNOT, DO_NOT_MATTER, INCONCLUSIVE, MATTER, answers
from icl.experiment import plan
from icl.runs.estimate import cost
from icl.scoring.options import RunOptions

DEFAULT_SIZE = 10, 60  # seeds and items: under what five minutes buy for 500 rows on two cores


def simulated(random, gold, randomised, seeds, n_eval, rows=250):
    """A new file, and a model with these true accuracies. Each row has a difficulty that no seed can average away."""
    answer, difficulty = np.arange(rows) % 2, random.rand(2, rows)
    items = np.concatenate([random.permutation(rows)[:n_eval] for _ in range(seeds)])
    runs = []
    for variant, accuracy, own in [("none", 0.5, 0), ("gold", gold, 0), ("random", randomised, 1)]:
        luck = np.repeat(random.uniform(-0.04, 0.04, seeds), n_eval)
        right = (
            np.where(random.rand(len(items)) < 0.7, difficulty[own, items], random.rand(len(items))) < accuracy + luck
        )
        run = scores_for(answer[items], answer[items] ^ ~right, 2, items=items, variant=variant)
        runs.append(run.assign(seed=np.repeat(np.arange(seeds), 2 * n_eval)))
    return answers(pd.concat(runs), rows, rows)[0]


@pytest.mark.parametrize(
    ("gold", "randomised", "true", "found_at_least"),
    [
        (0.8, 0.55, MATTER, 0.8),
        (0.8, 0.745, MATTER, 0),
        (0.8, 0.755, DO_NOT_MATTER, 0),
        (0.8, 0.8, DO_NOT_MATTER, 0.05),
        (0.5, 0.5, CANNOT, 0.05),
    ],
)
def test_verdicts_are_seldom_wrong_and_find_a_large_gap(gold, randomised, true, found_at_least):
    random, trials = np.random.RandomState(0), 100
    results = [simulated(random, gold, randomised, *DEFAULT_SIZE) for _ in range(trials)]
    verdicts = Counter(answer.verdict for answer in results)
    covered = np.mean([a.gap.low <= 100 * (gold - randomised) <= a.gap.high for a in results])
    print(gold, randomised, dict(verdicts), f"covered {covered:.0%}")
    assert verdicts[true] >= found_at_least * trials
    assert trials - verdicts[true] - verdicts[INCONCLUSIVE] <= 0.05 * trials
    assert covered >= 0.92


def test_more_seeds_on_the_same_few_rows_do_not_make_the_interval_vanish():
    answer = simulated(np.random.RandomState(0), 0.85, 0.85, seeds=60, n_eval=30, rows=30)
    assert answer.gap.high - answer.gap.low > 15
    assert answer.verdict == INCONCLUSIVE and "label more rows" in answer.reason


@pytest.fixture
def tickets(tmp_path):
    rows = [(f"ticket {i} is {['red', 'blue'][i % 2]}", ["red", "blue"][i % 2]) for i in range(400)]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / "tickets.csv", index=False)
    return tmp_path / "tickets.csv"


@pytest.mark.parametrize(
    ("reader", "expected"),
    [("learner", MATTER), ("knower", DO_NOT_MATTER), ("constant", CANNOT), ("perfect", INCONCLUSIVE)],
)
def test_each_verdict_is_reached_with_a_stand_in_scorer(reader, expected, tickets, model, tokenizer, stand_in):
    def loss(request):
        *before, number, _, colour = tokenizer.decode(request.context).split()
        label = tokenizer.decode(request.target).strip()
        if reader == "learner":  # copies the last label that this colour had
            return -float(" ".join(before).rfind(f"is {colour} {label}"))
        if reader == "knower":  # knows the task, but for a few tickets, and a slip now and then
            return float((label == colour) == (int(number) % 11 == 0 or hash(request.context) % 60 == 0))
        return float(label != ("red" if reader == "constant" else colour))

    stand_in(loss)
    task = icl.read_task(tickets)
    scores = budget.sized(task, model, DEFAULT_SIZE[0]).replace(methods="direct").run()
    [answer] = answers(scores, len(task.train), len(task.test))
    assert answer.verdict == expected
    assert ("no width" in answer.reason) == (reader == "perfect")
    assert answer.scores["gold"].value == pytest.approx(
        icl.summarise(scores).query("variant == 'gold'")["score"].iloc[0]
    )


def test_more_minutes_extend_the_same_run(tickets, model, monkeypatch):
    monkeypatch.setattr(budget, "seconds_per_token", lambda *arguments: 0.001)
    task = icl.read_task(tickets)
    short, long = (budget.largest_within(task, model, minutes, RunOptions()) for minutes in (1, 3))
    assert long.seeds[: len(short.seeds)] == short.seeds and long.n_eval > short.n_eval
    assert 0.8 * 155_000 < cost([plan([long], RunOptions())]).tokens < 1.05 * 155_000


def test_a_dry_run_says_what_was_read_and_needs_no_model(cli, tickets):
    status, out, _ = cli("check", tickets, "--dry-run", "--json", "--model", "/no/such/model")
    assert status == 0
    assert json.loads(out) == {
        "rows": 400,
        "text_columns": ["text"],
        "label_column": "label",
        "labels": {"blue": 200, "red": 200},
    }


def test_a_users_text_stays_text(cli, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, column = "=1+1 $\\bad{$ <i>{x}.csv", '"""\'); raise SystemExit # {y}'
    labels = ["<script>alert(1)</script>", "$\\nonsense$ **bold**"]
    rows = [(f"<img src=x onerror=alert({i})> ![a](b)", labels[i % 2]) for i in range(24)]
    pd.DataFrame(rows, columns=[column, "label"]).to_csv(name, index=False)
    status, out, errors = cli("check", name, "--text", column, "--model", model, "--minutes", 0, "--out", "o{u}$$")
    assert status == 0, errors
    assert "gold - random" in out and "about" in errors
    page = (tmp_path / "o{u}$$/report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "&lt;img src=x" in page and "**bold**" in page
    assert not any(live in page for live in ("<script>alert", "<img src=x", "<i>", "Exercises"))
    assert set(pd.read_csv(tmp_path / "o{u}$$/summary.csv")["task"]) == {f"'{name}"}
