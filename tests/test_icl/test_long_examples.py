"""A user's own task is not held to the paper's 254 tokens."""

from dataclasses import replace

import pytest

import icl
from icl.experiment import Plan
from icl.models.options import RunOptions
from icl.protocols import PROTOCOLS
from icl.tasks import Example, Task


def reading_test(train, test):
    def rows(lengths):
        texts = [f"passage:{' word' * n} end{i} [SEP] question: Who did it?" for i, n in enumerate(lengths)]
        return tuple(Example(text, "Ann", ("Ann", "Bob")) for text in texts)

    return Task("mine", "multi-choice", rows(train), rows(test))


@pytest.fixture
def experiment(model):
    return icl.Experiment(models=model, variants="gold", methods="direct", ks=4, seeds=1, corpus="bundled")


@pytest.mark.parametrize("method", ["direct", "channel"])
def test_a_long_example_is_whole_where_the_window_has_room(experiment, tokenizer, method):
    task = reading_test([300] * 4, [300, 320])
    for row in experiment.replace(tasks=task, methods=method).prompts().itertuples():
        text = tokenizer.decode(row.ids)
        assert task.test[row.item].input in text and text.count("Who did it?") == 3


def test_the_longest_field_gives_way_and_the_cut_is_counted(experiment, tokenizer):
    experiment = experiment.replace(tasks=reading_test([2000] * 4, [30_000, 10]))
    for ids in experiment.prompts()["ids"]:
        assert 500 < len(ids) <= 1024 and tokenizer.decode(ids[:-1]).endswith(" [SEP] question: Who did it?")
    with pytest.warns(icl.IclWarning, match="cut .* 1 of mine"):
        experiment.run()


def test_one_long_item_does_not_take_the_demonstrations_from_the_others(experiment):
    experiment = experiment.replace(tasks=reading_test([100] * 4, [10, 700, 1000]), variants="gold,random,ood")
    kept = experiment.run().groupby("item")["k_kept"].agg(set)
    assert kept.tolist() == [{4}, {2}, {0}]


@pytest.mark.parametrize("changes", [{"protocol": "authors"}, {"name": "bundled-questions"}])
def test_the_authors_protocol_and_the_named_tasks_keep_the_papers_limit(experiment, changes):
    task = replace(reading_test([300], [300]), name=changes.get("name", "mine"), loaded_as="bundled-questions")
    prompts = experiment.replace(tasks=task, ks=0, protocol=changes.get("protocol", "revised")).prompts()
    assert set(prompts["ids"].map(len)) == {254}


@pytest.mark.parametrize(
    ("train", "test", "some_change", "all_change"),
    [
        ([10] * 6, [10, 200], False, False),
        ([10] * 5 + [300], [10], True, False),
        ([200] * 5 + [600], [200], True, False),
        ([10] * 6, [10, 300], True, True),
    ],
)
def test_only_cells_whose_tokens_change_get_a_new_key(experiment, monkeypatch, train, test, some_change, all_change):
    experiment = experiment.replace(tasks=reading_test(train, test), variants="none,gold,ood,repeated-input")
    experiment = experiment.replace(seeds=range(6))

    def cells():
        made = Plan([experiment], RunOptions())
        return [(job.keys, job.prompts.build(job.items)[1]) for job in made.jobs]

    new = cells()
    monkeypatch.setitem(PROTOCOLS, "revised", replace(PROTOCOLS["revised"], keeps_long=False))
    changes = [(one[0] != other[0], one[1] != other[1]) for one, other in zip(new, cells(), strict=True)]
    assert all(key == tokens for key, tokens in changes)
    assert ((True, True) in changes, (False, False) not in changes) == (some_change, all_change)
