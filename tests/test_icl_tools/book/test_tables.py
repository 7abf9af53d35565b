import re
from dataclasses import replace

import pytest

import icl
from icl.common.words import in_words
from icl_tools.book.pages import html, live, tables, variant_source, verdicts, words

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"]


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(html, "display", lambda output, metadata: outputs.append(output.data))
    return outputs


def test_a_comparison_between_models_gives_their_short_names(shown):
    scores = icl.Experiment(models=MODELS, tasks="glue-rte", methods="direct", seeds=[100, 13, 21]).run()
    tables.comparisons(icl.compare(scores, "gold", "random", between=("model", *MODELS)))
    assert "correct labels minus random labels: the change from SmolLM2-135M to GPT-2 124M<" in shown[0]


def test_a_long_table_is_folded_and_keeps_every_row(shown):
    summary = icl.summarise(icl.Experiment(models=MODELS, tasks="ablation", seeds=[100, 13, 21]).run())
    tables.summary(summary.query("method == 'direct'"))
    tables.summary(summary)
    short, long = (page.split("Each task")[0] for page in shown)
    assert short.index("<table") < short.index("<details")
    assert long.index("The 24 averages") < long.index("<table") and long.count("<td>correct labels</td>") == 8


def test_a_chapter_with_many_verdicts_shows_a_row_for_each_claim_first(shown):
    scores = icl.Experiment(models=MODELS, tasks="ablation", seeds=[100, 13, 21]).run()
    verdicts.verdict_table(icl.judge(scores), "main_result")
    overview, details = shown[0].split("The 24 measurements")
    assert overview.count("<tr>") == 1 + 3 and details.count('class="icl-verdict') == 24
    assert "the other method" not in details  # no row has its star


def test_a_claim_about_metaicl_says_whose_verdict_it_is_and_what_is_missing(shown):
    judged = icl.judge(icl.Experiment(models=["smollm2-meta", MODELS[1]], tasks="sick", methods="direct").run())
    verdicts.verdict_table(judged, "meta_training")
    mapping = shown[0].split("ignores the inputs")[0]
    assert "Meta-trained 135M, direct classification (1 task, 5 seeds)" in mapping
    assert "Meta-trained 135M, direct multi-choice, channel classification and" in mapping and "SmolLM2" not in mapping

    verdicts.verdict_table(judged[judged["model"] == MODELS[1]], "meta_training")
    assert shown[1].count("MetaICL itself") == 3


@pytest.mark.parametrize(("separators", "said"), [("space", "no line break"), ("newline", "only at ↵")])
def test_a_prompts_caption_says_what_stands_between_its_pairs(model, shown, separators, said):
    live.prompts(icl.Experiment(models=model, separators=separators), ["gold"], n_eval=1)
    assert said in shown[-1]


def test_a_variant_that_a_chapter_prints_can_be_pasted_and_run(monkeypatch):
    printed = []
    monkeypatch.setattr("icl_tools.book.pages.page.display", lambda shown: printed.append(shown.data))
    variant_source("random", "ood")
    exec(printed[0].removeprefix("```python").removesuffix("```"), pasted := {"replace": replace})
    experiment = icl.Experiment(tasks="bundled-topic", variants=["ood", {"mine": pasted["ood"]}], seeds=1, n_eval=1)
    ids = experiment.prompts().groupby("variant")["ids"].agg(list)
    assert ids["mine"] == ids["ood"]


@pytest.mark.parametrize(
    ("comparison", "name"),
    [
        ("32 − 4", "32 demonstrations minus 4 demonstrations"),
        ("correct-75 − mine", "75% correct labels minus mine"),
        (
            "(gold − none) at k = 8, less that at k = 4",
            "correct labels minus no demonstrations: the change from k = 4 to k = 8",
        ),
    ],
)
def test_a_row_is_named_in_words(comparison, name):
    assert in_words(comparison) == name


def test_an_interval_that_is_widened_for_many_tasks_is_marked(shown):
    verdicts.verdict_table(icl.judge(icl.Experiment(tasks="paper", methods="direct").run()), "main_result")
    plain, some_task = shown[0].split("On some task")
    assert "widened†" in some_task and "widened†" not in plain


def test_seeds_are_counted_wherever_rows_differ_in_them(shown):
    few = icl.Experiment(tasks=["glue-rte", "sick"], seeds=[100, 13, 21])
    scores = icl.run(few, few.replace(methods="channel", seeds=[42, 87]))
    assert "; 3 to 5 seeds;" in words.provenance(scores)
    assert "; seeds 100, 13 and 21;" in words.provenance(scores.query("method == 'direct'"))

    gaps = icl.compare(scores, "gold", "random")
    tables.comparisons(gaps)
    tables.comparisons(gaps.query("method == 'direct'"))
    verdicts.verdict_table(icl.judge(scores), "main_result")
    mixed, even, judged = shown
    assert re.findall(r"<td>(\d)</td></tr>", mixed.split("Each task")[0]) == ["3", "5"]
    assert "<th>Seeds" in mixed and "<th>Seeds" not in even
    assert "direct classification (2 tasks, 3 seeds)" in judged
    assert "channel classification (2 tasks, 5 seeds)" in judged


def test_one_task_with_many_seeds_does_not_speak_for_an_average():
    few = icl.Experiment(tasks=["glue-rte", "sick"], methods="direct", seeds=[100, 13, 21])
    gaps = icl.compare(icl.run(few, few.replace(tasks="sick", seeds=[42, 87])), "gold", "random")
    assert gaps.set_index("task")["seeds"].to_dict() == {"glue-rte": 3, "sick": 5, "average": 3}
