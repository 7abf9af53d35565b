"""The command: its budget, what it prints, and its report."""

import json
import re
import shlex

import pandas as pd
import pytest

import icl
from icl.experiment import Plan
from icl.models.options import RunOptions
from icl_tools.check import budget
from icl_tools.estimate import cost

BOTH = ["direct", "channel"]


def saved(file, rows):
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(file, index=False)
    return file


@pytest.fixture
def tickets(tmp_path):
    colours = ["red", "blue"]
    return saved(tmp_path / "tickets.csv", [(f"ticket {i} is {colours[i % 2]}", colours[i % 2]) for i in range(400)])


@pytest.fixture
def thousand_tokens_a_second(monkeypatch):
    monkeypatch.setattr(budget, "seconds_per_token", lambda *arguments: 0.001)


def test_a_longer_run_is_given_time_for_retrieval_only_where_there_is_a_pool(
    tickets, model, tmp_path, thousand_tokens_a_second
):
    few = icl.read_task(saved(tmp_path / "few.csv", pd.read_csv(tickets).head(40)))
    minutes = []
    for task in (few, icl.read_task(tickets)):
        clock = budget.Clock(1)
        budget.fit_to_time(budget.smallest(task, model, ["direct"]), task, clock, RunOptions())
        clock.overhead, clock.seconds_per_seed = 0, 479
        minutes.append(clock.minutes_for(6, seeds_done=6))
    assert minutes == [60, 90]


def test_more_time_extends_the_same_run(tickets, model, thousand_tokens_a_second):
    sizes = budget.sizes(budget.smallest(icl.read_task(tickets), model, BOTH), RunOptions())
    least, short, long = (budget.largest_within(*sizes, seconds).experiment for seconds in (0, 40, 100))
    assert (len(least.seeds), least.n_eval, least.methods) == (3, 16, BOTH)
    assert len(long.seeds) > len(short.seeds) and long.seeds[: len(short.seeds)] == short.seeds
    assert 0.9 * 95_000 < cost([Plan([long], RunOptions())]).tokens < 1.02 * 95_000


@pytest.mark.parametrize(("minutes", "is_kept"), [(4, True), (0.5, False)])
def test_with_many_classes_the_minutes_hold_or_it_says_so(
    cli, model, tmp_path, thousand_tokens_a_second, minutes, is_kept
):
    rows = [(f"I would like to ask you about matter {i} today", f"topic {i % 77}") for i in range(308)]
    status, _, errors = cli(
        "check", saved(tmp_path / "a.csv", rows), "--model", model, "--minutes", minutes, "--dry-run"
    )
    assert status == 0 and "cannot show all 77 classes" in errors
    assert ("cannot be kept" not in errors) == is_kept
    enough = re.search(r"Channel scoring is left out.*--minutes (\d+)", errors)[1]
    if is_kept:
        _, _, errors = cli("check", tmp_path / "a.csv", "--model", model, "--minutes", enough, "--dry-run")
        assert "left out" not in errors and "cannot be kept" not in errors


def test_a_slow_machine_stops_on_time_with_whole_seeds(tickets, model, stand_in, monkeypatch):
    now = [0]
    monkeypatch.setattr(budget, "time", type("clock", (), {"monotonic": lambda: now[0]}))

    def slow(request):
        now[0] += 1
        return float(request.target[0])

    stand_in(slow)
    experiment = budget.smallest(icl.read_task(tickets), model, ["direct"]).replace(seeds=range(20))
    per_seed = 4 * 16 * 2
    with pytest.warns(icl.IclWarning, match="stopped after 5 seeds"):
        done, scores = budget.run_until(6 * per_seed, experiment, RunOptions())
    assert now[0] == len(scores) == 5 * per_seed and done.seeds == [0, 1, 2, 3, 4]


def test_a_dry_run_says_what_was_read_and_needs_no_model(cli, tickets):
    status, out, _ = cli("check", tickets, "--dry-run", "--json", "--model", "/no/such/model")
    assert status == 0
    assert json.loads(out) == {
        "rows": 400,
        "text_columns": ["text"],
        "label_column": "label",
        "labels": {"blue": 200, "red": 200},
    }


def test_the_terminal_shows_an_example_what_fits_and_what_is_cut(cli, model, tmp_path, thousand_tokens_a_second):
    def dry_run(repeats):
        passage = "The tide came in. " * repeats
        rows = [{"passage": passage, "question": f"Was it day {i}?", "label": ["no", "yes"][i % 2]} for i in range(40)]
        pd.DataFrame(rows).to_csv(tmp_path / "long.csv")
        out = cli("check", tmp_path / "long.csv", "--model", model, "--dry-run")[1]
        assert re.search(r"\[SEP\] question: Was it day \d+\?\[ (yes|no)\]", out)
        return " ".join(out.split())

    assert "All 16 demonstrations fit in the model's window. No test item is cut." in dry_run(2)
    out = dry_run(60)
    assert out.count("The tide came in.") == 60 and "only 2 of the 16 demonstrations" in out
    assert re.search(r"Cut to fit, longest field first: (\d+) of \1 test items", dry_run(300))


@pytest.mark.parametrize("name", ["summary.csv", "report.html"])
@pytest.mark.parametrize("role", ["file", "--eval", "--template"])
def test_no_input_is_overwritten(cli, tickets, tmp_path, monkeypatch, name, role):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(tickets.read_bytes())
    status, _, errors = cli("check", *([name] if role == "file" else [tickets, role, name]), "--out", ".")
    assert status == 2 and "would be overwritten" in errors
    assert (tmp_path / name).read_bytes() == tickets.read_bytes()


def knows_colours(tokenizer, slips):
    """A stand-in that names the ticket's colour, but for every `slips`-th ticket after a wrong last label."""

    def loss(request):
        words = tokenizer.decode(request.context).split()
        is_misled = len(words) > 4 and words[-5] != words[-6] and int(words[-3]) % slips == 0
        return float((tokenizer.decode(request.target).strip() == words[-1]) == is_misled)

    return loss


@pytest.mark.end_to_end
def test_a_report_replaces_only_its_own_unchanged_files(cli, tickets, model, tokenizer, stand_in, tmp_path):
    stand_in(knows_colours(tokenizer, 1))
    page, command = tmp_path / "report.html", ["check", tickets, "--model", model, "--method", "direct", "--minutes", 0]
    page.write_text("mine")
    status, _, errors = cli(*command, "--out", tmp_path)
    assert status == 2 and "report.html would be overwritten" in errors and page.read_text() == "mine"
    page.unlink()
    assert [cli(*command, "--out", tmp_path)[0] for _ in range(2)] == [0, 0]
    page.write_text(edited := page.read_text(encoding="utf-8") + "my remark", encoding="utf-8")
    assert cli(*command, "--out", tmp_path)[0] == 2 and page.read_text(encoding="utf-8") == edited


@pytest.mark.end_to_end
def test_the_next_step_is_a_command_that_settles_it(cli, model, tokenizer, stand_in, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "seconds_per_token", lambda *arguments: 0.01)
    stand_in(knows_colours(tokenizer, 10**6))
    rows = [(f"ticket {i} is {colour}", colour) for i, colour in enumerate(["red", "blue"] * 400, 1)]
    file = saved(tmp_path / "my tickets.csv", rows)
    flags = ["--minutes=0", "--model", model, "--method", "direct", "--json", "--out", tmp_path]
    facts = json.loads(cli("check", file, *flags)[1])
    advised, page = facts["recommendation"], (tmp_path / "report.html").read_text(encoding="utf-8")
    _, *again = shlex.split(advised["command"])
    assert advised["decision"] == "undecided" and f"at most {again[-1]} minutes" in advised["next_step"]
    assert page.count("--minutes " + again[-1]) == page.count("Next,") == 1 and "16 sampled examples" in page
    assert json.loads(cli(*again)[1])["recommendation"]["decision"] == "not worth paying for"


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("copies", "minutes", "decision", "said"),
    [
        (True, 2, "label a pool", "If you can label only 16 examples"),
        (False, 2, "not worth paying for", "such a pool is not worth labelling"),
        (False, 0.6, "not worth paying for", "16 sampled examples only"),
    ],
)
def test_a_pool_is_told_apart_from_sixteen_examples(
    cli, model, tokenizer, stand_in, tmp_path, monkeypatch, copies, minutes, decision, said
):
    """A text's class goes by its code. One stand-in copies the last label, and the other knows the codes."""
    monkeypatch.setattr(budget, "seconds_per_token", lambda *arguments: 0.001)
    monkeypatch.setattr(budget, "MAX_SEEDS", 12)
    rows = [(f"ticket n{i} code c{i % 20}", ["red", "blue"][i % 2]) for i in range(600)]

    def loss(request):
        words = tokenizer.decode(request.context).split()
        answer = (["red", *words[:-4]][-1]) if copies else ["red", "blue"][int(words[-1][1:]) % 2]
        return float(tokenizer.decode(request.target).strip() != answer)

    stand_in(loss)
    flags = ["--model", model, "--method", "direct", "--minutes", minutes, "--json", "--out", tmp_path]
    status, out, errors = cli("check", saved(tmp_path / "codes.csv", rows), *flags)
    assert status == 0, errors
    assert json.loads(out)["recommendation"]["decision"] == decision
    assert said in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_chat_is_scored_directly_in_the_models_own_turns(cli, tickets, save_tiny, tmp_path, thousand_tokens_a_second):
    model = save_tiny(tmp_path / "chat")
    status, _, errors = cli("check", tickets, "--model", model, "--template", "chat", "--dry-run")
    assert status == 2 and "no chat template" in errors
    turns = "{% for m in messages %}<{{ m.role }}>\n{{ m.content }}\n{% endfor %}"
    opening = "{% if add_generation_prompt %}<assistant>\n{% endif %}"
    (tmp_path / "chat/chat_template.jinja").write_text(turns + opening)
    status, out, errors = cli("check", tickets, "--model", model, "--template", "chat", "--dry-run")
    assert status == 0 and re.search(r"<user>\s+ticket \d+ is (\w+)\s+<assistant>\s+\[\1\]", out), errors
    assert "hannel" not in errors
    assert cli("check", tickets, "--model", model, "--template", "chat", "--method", "channel")[0] == 2


@pytest.mark.end_to_end
def test_a_whole_run_in_which_a_users_text_stays_text(cli, model, tmp_path, monkeypatch, recwarn):
    monkeypatch.chdir(tmp_path)
    name, column = "=1+1 $\\bad{$ <i>{x} 评论.csv", '"""\'); raise SystemExit # {y}'
    labels = ["<script>alert(1)</script>", "$\\nonsense$ **bold** 非常满意"]
    rows = [(f"<img src=x onerror=alert({i})> ![a](b)", labels[i % 2]) for i in range(24)]
    pd.DataFrame([*rows, rows[0]], columns=[column, "label"]).to_csv(name, index=False, encoding="gbk")
    (tmp_path / "mine.yml").write_text('instruction: Sort these.\ninput: "Post: {input}"')
    flags = ["--text", column, "--encoding", "gbk", "--template", "mine.yml", "--model", model, "--minutes", 0]
    status, out, errors = cli("check", name, *flags, "--json", "--out", "o{u}$$")
    assert status == 0, errors
    assert "gold - random" in errors and "cannot be kept" in errors
    assert "lyph" not in errors + "".join(str(note.message) for note in recwarn)

    facts = json.loads(out)
    assert facts.keys() > {"rows", "text_columns", "label_column", "labels", "results", "report"}
    released = {"method", "verdict", "reason", "chance", "majority", "none", "gold", "random"}
    released |= {"gold_minus_none", "gold_minus_random"}
    assert [result["method"] for result in facts["results"]] == BOTH
    assert facts["results"][0].keys() == released | {"shuffled", "gold_minus_shuffled", "shuffled_minus_random"}

    page = (tmp_path / facts["report"]).read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page and "Post: &lt;img src=x" in page and "**bold** 非常满意" in page
    assert not any(live in page for live in ("<script>alert", "<img src=x", "<i>", "Exercises"))
    in_order = [facts["recommendation"]["headline"], "Sort these.", "demonstrations fit", "Duplicate rows dropped: 1"]
    assert sorted(in_order, key=page.index) == in_order
    summary = pd.read_csv(tmp_path / "o{u}$$/summary.csv")
    assert set(summary["task"]) == {f"'{name}"} and (summary["high"] - summary["low"]).min() > 30
