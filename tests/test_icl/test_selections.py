import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

import icl
from icl.experiment import jobs_of
from icl.selections import SELECTIONS, balanced, nearest, sampled
from icl.tasks import Example, Task

seeds = st.integers(0, 2**32 - 1)
texts = st.lists(st.sampled_from(["red", "green", "Blue", "blue", "sky", "sea"]), min_size=1, max_size=6).map(" ".join)


@pytest.fixture
def experiment(model):
    return icl.Experiment(
        models=model, tasks="bundled-topic", variants="gold", methods="direct", ks=4, seeds=1, n_eval=4
    )


def shortest(pool, text, k, rng):
    return sorted(pool, key=lambda example: -abs(len(example.input) - len(text)))[-k:]


def demos_of(experiment):
    """For each job, each item's demonstrations."""
    return [[job.prompts.demos(item) for item in job.items] for job in jobs_of([experiment])]


@given(st.lists(st.integers(1, 12), min_size=2, max_size=5), st.integers(1, 20), seeds)
def test_balanced_is_as_equal_as_k_and_the_pool_allow(sizes, k, seed):
    pool = [Example(f"{c} {i}", str(c), ()) for c, size in enumerate(sizes) for i in range(size)]
    demos = balanced(pool, "", k, np.random.RandomState(seed))
    counts = Counter(int(demo.output) for demo in demos)
    assert len(set(demos)) == len(demos) == min(k, len(pool))
    assert all(counts[c] == size or counts[c] >= max(counts.values()) - 1 for c, size in enumerate(sizes))


def test_balanced_favours_no_class_in_number_or_in_place():
    pool = [Example(f"{c} {i}", c, ()) for c, size in zip("abc", (50, 5, 5), strict=True) for i in range(size)]
    draws = [balanced(pool, "", 4, np.random.RandomState(seed)) for seed in range(600)]
    counts = Counter((place, demo.output) for demos in draws for place, demo in enumerate(demos))
    assert len(counts) == 12 and all(160 < n < 240 for n in counts.values())
    assert 60 < sum(demos[0].output == demos[3].output for demos in draws) < 140  # and the classes are not in turns


def bm25(query, document, documents):
    words = [one.lower().split() for one in documents]
    own, mean = document.lower().split(), np.mean([len(one) for one in words])
    total = 0
    for word in query.lower().split():
        holders, count = sum(word in one for one in words), own.count(word)
        rarity = math.log(1 + (len(words) - holders + 0.5) / (holders + 0.5))
        total += rarity * count / (count + 1.5 * (0.25 + 0.75 * len(own) / mean))
    return total


@given(st.lists(texts, min_size=4, max_size=12), texts, st.integers(1, 4), seeds)
def test_nearest_is_the_top_of_bm25_with_the_nearest_last(documents, query, k, seed):
    pool = [Example(document, str(i), ()) for i, document in enumerate(documents)]
    demos = nearest(pool, query, k, np.random.RandomState(seed))
    found = [bm25(query, demo.input, documents) for demo in demos]
    assert len(set(demos)) == k
    assert found == pytest.approx(sorted(bm25(query, one, documents) for one in documents)[-k:])


@pytest.mark.parametrize(("query", "twin"), [("今天天气很好", "天气好"), ("?!", "?!"), ("CAFÉ noir", "café")])
def test_nearest_reads_any_script(query, twin):
    pool = [Example(text, "a", ()) for text in ("我们吃饭", "...", twin, "tea")]
    assert {nearest(pool, query, 1, np.random.RandomState(seed))[0].input for seed in range(9)} == {twin}


def test_the_seed_breaks_ties():
    pool = [Example(f"same {i}", "a", ()) for i in range(9)]
    assert len({nearest(pool, "unseen", 1, np.random.RandomState(seed))[0] for seed in range(20)}) > 4


@pytest.mark.parametrize("selection", ["balanced", "nearest", shortest])
def test_a_selection_never_picks_the_item_itself_and_never_sees_its_label(experiment, selection):
    topic = icl.read_task("bundled-topic")
    leaky = replace(topic, name="leaky", train=topic.train[:6] + topic.test, test=topic.test)
    other_labels = replace(leaky, test=tuple(replace(row, output=row.options[0]) for row in topic.test))
    [demos], [others] = (
        demos_of(experiment.replace(tasks=task, selections=selection, items=range(8))) for task in (leaky, other_labels)
    )
    assert demos == others and all(set(own) <= set(topic.train[:6]) and len(own) == 4 for own in demos)


@pytest.mark.parametrize("selection", [*SELECTIONS, shortest])
def test_every_variant_and_template_sees_the_same_inputs_in_a_short_window(experiment, save_tiny, tmp_path, selection):
    small = save_tiny(tmp_path / "m", max_position_embeddings=96)
    experiment = experiment.replace(selections=selection, ks=16)
    [whole], [manual] = demos_of(experiment), demos_of(experiment.replace(templates="manual"))
    assert [[d.input for d in own] for own in manual] == [[d.input for d in own] for own in whole]
    experiment = experiment.replace(models=small, variants="gold,random,no-labels,flipped")
    for by_item in demos_of(experiment):
        for kept, selected in zip(by_item, whole, strict=True):
            expected = selected[: len(kept)] if selection == "sampled" else selected[-len(kept) :]
            assert 0 < len(kept) < 16 and [d.input for d in kept] == [d.input for d in expected]
    assert len({tuple(map(len, by_item)) for by_item in demos_of(experiment)}) == 1
    assert experiment.prompts()["ids"].map(len).max() <= 96


@pytest.mark.parametrize("protocol", ["authors", "revised"])
def test_under_nearest_each_item_has_its_own_random_labels_and_all_have_the_same_words(experiment, protocol):
    experiment = experiment.replace(selections="nearest", n_eval=40, protocol=protocol)
    random, words = demos_of(experiment.replace(variants="random,english-words-gold"))
    assert max(Counter(own[-1].output for own in random).values()) < 20
    assert len({demo.output for own in words for demo in own}) == 4
    assert demos_of(experiment.replace(variants="random", n_eval=3)) == [random[:3]]


@pytest.mark.parametrize("method", ["direct", "channel"])
def test_losses_under_each_selection_equal_the_definition(experiment, model, method):
    experiment = experiment.replace(selections=[*SELECTIONS, shortest], methods=method, n_eval=2)
    experiment = experiment.replace(variants="none,random,repeated-input,permuted")
    scores, network = experiment.run(), AutoModelForCausalLM.from_pretrained(model)
    assert scores["selection"].unique().tolist() == ["sampled", "balanced", "nearest", "shortest"]
    for nll, row in zip(scores["nll"], experiment.prompts().itertuples(), strict=True):
        ids, n = torch.tensor(row.ids), row.target_tokens
        with torch.no_grad():
            logits = network(ids[None, :-1], logits_to_keep=n).logits[0]
        assert nll / n == pytest.approx(float(torch.nn.functional.cross_entropy(logits, ids[-n:])), abs=1e-4)


@pytest.mark.parametrize("selection", ["nearest", shortest])
def test_only_new_items_are_scored(experiment, scored, selection):
    experiment = experiment.replace(selections=selection)
    first = experiment.run()
    more = experiment.replace(n_eval=6).run()
    assert len(scored) == len(more)
    pd.testing.assert_frame_equal(more[: len(first)], first)


def test_an_edited_selection_or_variant_cannot_go_stale(experiment, scored):
    last = icl.read_task("bundled-topic").test[experiment.prompts()["item"].iloc[-1]].input
    edited = {"mine": lambda pool, text, k, rng: shortest(pool, text, k, rng)[:: -1 if text == last else 1]}
    before, after = (experiment.replace(selections=own).run() for own in ({"mine": shortest}, edited))
    assert (before["nll"] != after["nll"]).tolist() == [False] * 12 + [True] * 4 and len(scored) == 20

    experiment = experiment.replace(selections="nearest")
    before, after = (experiment.replace(variants={"v": lambda demos, rng, n=n: demos[n:]}).run() for n in (1, 2))
    assert (before["nll"] != after["nll"]).all()


def test_a_copy_of_sampled_gives_its_rows(experiment):
    theirs, mine = demos_of(experiment.replace(selections=["sampled", {"copy": lambda *given: sampled(*given)}]))
    assert theirs == mine


def test_nearest_tokenises_only_the_items_that_are_scored(experiment, monkeypatch):
    rows = tuple(Example(f"row {i}", "a", ("a", "b")) for i in range(3000))
    [job] = jobs_of([experiment.replace(tasks=Task("t", "classification", rows[:50], rows[50:]), selections="nearest")])
    seen, encode = set(), job.model.tokenizer.encode
    monkeypatch.setattr(job.model.tokenizer, "encode", lambda text: seen.add(text) or encode(text))
    job.prompts.build(job.items)
    assert {int(n) - 50 for text in seen for n in re.findall(r"\d+", text) if int(n) >= 50} == set(job.items)


@pytest.mark.parametrize(
    "result", [lambda pool: None, lambda pool: pool[:5], lambda pool: [0], lambda pool: [replace(pool[0], input="?")]]
)
def test_a_selection_must_return_rows_of_its_pool(experiment, result):
    with pytest.raises(icl.IclError, match="selection odd must return a list of up to k = 4 examples"):
        experiment.replace(selections={"odd": lambda pool, text, k, rng: result(pool)}).run()


def test_balanced_leaves_out_multi_choice_aloud(experiment):
    with pytest.warns(icl.IclWarning, match="balanced needs classes.*bundled-questions"):
        assert experiment.replace(tasks="bundled", selections="balanced").prompts()["task"].nunique() == 2
