from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from icl import tasks, variants
from icl.protocols import PROTOCOLS, protocol_for
from icl.selections import sampled
from icl.tasks import Corpus, Example, Task
from icl.variants import VARIANTS, Rng

CORPUS = Corpus("test", tuple(f"news{i}" + " more" * (i % 30) for i in range(300)))
protocols, seeds = st.sampled_from(list(PROTOCOLS)), st.integers(0, 2**32 - 1)


@st.composite
def any_task(draw):
    classify, n = draw(st.booleans()), draw(st.integers(2, 5))

    def example(i):
        options = [f"L{j}" if classify else f"L{j}-{i}" for j in range(n)]
        options += options[:1] * (not classify and draw(st.booleans()))  # some rows repeat an option
        return Example(f"text{i}" + " word" * (i % 7), draw(st.sampled_from(options)), tuple(options))

    examples = tuple(map(example, range(draw(st.integers(4, 24)))))
    return Task("made", "classification" if classify else "multi-choice", examples[3:], examples[:3])


def apply(name, task, seed, protocol="revised", k=None):
    """The demonstrations before and after, and the first test item as it is asked."""
    variant = PROTOCOLS[protocol].variant(name)
    rng = Rng(task, partial(protocol_for(protocol, name).seed_for, task, seed), lambda: CORPUS)
    before = sampled(task.train, "", k or len(task.train), np.random.RandomState(seed))
    after = variant.vary(before, rng)
    item = variant.vary_test(task.test[0], rng) if variant.vary_test else task.test[0]
    return before, variant.per_item(after, rng)[0] if variant.per_item else after, item


@pytest.mark.parametrize("name", [*(name for name in VARIANTS if name != "none"), "correct-40", "correct-100"])
@given(task=any_task(), seed=seeds, protocol=protocols)
def test_a_variant_changes_only_what_its_flags_say(name, task, seed, protocol):
    variant = variants.variant_named(name)
    if variant.needs_classes and not task.classes:
        return
    before, after, item = apply(name, task, seed, protocol)
    assert (before, after, item) == apply(name, task, seed, protocol)
    assert (item.input, len(item.options)) == (task.test[0].input, len(task.test[0].options))
    assert item == task.test[0] or "M" in variant.keeps
    for old, new in zip(before, after, strict=True):
        assert bool(new.input and new.output) == ("F" in variant.keeps)
        assert (new.output in old.options) == ("L" in variant.keeps)
        assert (new.input == old.input) == ("I" in variant.keeps)
    pairs = [*zip(before, after, strict=True), (task.test[0], item)]
    if "M" in variant.keeps and task.classes:  # one renaming serves the demonstrations and the test
        renaming = {(old.output, new.output) for old, new in pairs}
        assert len(renaming) == len(dict(renaming)) == len({new for _, new in renaming})
    elif "M" in variant.keeps:
        assert all(old.options.index(old.output) == new.options.index(new.output) for old, new in pairs)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "name", ["random", "true-distribution", "ood", "repeated-input", "english-words", "labels-only"]
)
def test_without_the_mapping_flag_a_label_says_nothing_of_the_class(name, protocol):
    task, counts = tasks.load("bundled-sentiment"), Counter()
    for seed in range(20):
        for old, new in zip(*apply(name, task, seed, protocol)[:2], strict=True):
            counts[old.options.index(old.output), new.options.index(new.output)] += 1
    assert len(counts) == 4
    assert all(0.2 < n / counts.total() < 0.3 for n in counts.values())


@given(any_task(), seeds, protocols, st.integers(0, 100))
def test_correct_a_keeps_exactly_its_share(task, seed, protocol, percent):
    before, after, _ = apply(f"correct-{percent}", task, seed, protocol)
    assert sum(old.output == new.output for old, new in zip(before, after, strict=True)) == len(before) * percent // 100


@given(any_task().filter(lambda task: task.classes), seeds, protocols)
def test_shuffled_keeps_how_often_each_label_occurs(task, seed, protocol):
    before, after, item = apply("shuffled", task, seed, protocol)
    assert Counter(d.output for d in after) == Counter(d.output for d in before)
    assert [d.input for d in after] == [d.input for d in before] and item == task.test[0]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_shuffled_sends_each_label_to_every_place_alike(protocol):
    classes = ("a", "b", "c")
    rows = tuple(Example(label, label, classes) for label in classes)
    task = Task("t", "classification", rows, rows)
    shuffles = [apply("shuffled", task, seed, protocol)[1] for seed in range(300)]
    counts = Counter((d.input, d.output) for demos in shuffles for d in demos)
    assert len(counts) == 9 and all(70 < n < 130 for n in counts.values())


@given(any_task().filter(lambda task: task.classes), seeds, protocols)
def test_flipped_gives_each_demonstration_the_next_class_and_leaves_the_answers(task, seed, protocol):
    before, after, item = apply("flipped", task, seed, protocol)
    following = dict(zip(task.classes, task.classes[1:] + task.classes[:1], strict=True))
    assert [(d.input, d.output) for d in after] == [(d.input, following[d.output]) for d in before]
    _, permuted, renamed = apply("permuted", task, seed, protocol)
    assert after == permuted and item == task.test[0] != renamed


@given(any_task(), seeds, protocols)
def test_random_authors_is_random_with_the_authors_draw_under_any_protocol(task, seed, protocol):
    before, after, item = apply("random-authors", task, seed, protocol)
    assert (before, after, item) == apply("random", task, seed, "authors")
    stream = np.random.RandomState(seed)
    assert [d.output for d in after] == [stream.choice(d.options) for d in before]
    own = protocol_for(protocol, "random-authors")
    assert not own.independent_tasks
    assert replace(own, independent_tasks=None) == replace(PROTOCOLS[protocol], independent_tasks=None)


def test_a_wrong_label_is_never_a_repeat_of_gold():
    row = Example("x", "a", ("a", "b", "a"))
    assert {d.output for d in apply("correct-0", Task("t", "multi-choice", (row,) * 50, (row,)), 0)[1]} == {"b"}


def test_true_distribution_follows_the_training_pool():
    train = tuple(Example(str(i), "ab"[i % 10 == 0], ("a", "b")) for i in range(1000))
    after = apply("true-distribution", Task("t", "classification", train, train[:1]), 0)[1]
    assert np.mean([d.output == "b" for d in after]) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(("protocol", "alike"), [("authors", True), ("revised", False)])
def test_only_the_authors_give_every_task_the_same_random_labels(protocol, alike):
    one = tasks.load("bundled-sentiment")
    other = Task("other", "classification", one.test, one.train)
    labels = [[d.output for d in apply("random", task, 100, protocol)[1]] for task in (one, other)]
    assert (labels[0] == labels[1]) == alike


def test_ablations_share_their_random_labels_and_a_larger_k_extends_them():
    task = tasks.load("bundled-topic")
    labels = [d.output for d in apply("random", task, 7, k=16)[1]]
    for name in ("ood", "labels-only", "repeated-input"):
        assert [d.output for d in apply(name, task, 7, k=8)[1]] == labels[:8]


@pytest.mark.parametrize(("protocol", "words"), [("revised", 5), ("authors", 5000)])
def test_ood_matches_lengths_even_where_weights_would_underflow(protocol, words):
    def row(n):
        return Example(" ".join(["w"] * n), "a", ("a", "b"))

    after = apply("ood", Task("t", "classification", (row(5),) * 10, (row(5000),)), 0, protocol)[1]
    assert len({d.input for d in after}) == 10
    assert np.mean([len(d.input.split()) for d in after]) == pytest.approx(min(words, 30), abs=5)


@given(st.lists(st.integers(1, 60), min_size=2, max_size=5), seeds)
def test_every_beginning_of_the_item_list_is_in_proportion(sizes, seed):
    classes = tuple("abcde"[: len(sizes)])
    test = tuple(Example(f"{c}{i}", c, classes) for c, size in zip(classes, sizes, strict=True) for i in range(size))
    order = Task("t", "classification", (), test).item_order(seed)
    assert sorted(order) == list(range(len(test)))
    for n in range(len(classes), len(test) + 1):
        counts = Counter(test[i].output for i in order[:n])
        assert all(
            counts[c] >= 1 and abs(counts[c] - n * s / len(test)) < len(sizes)
            for c, s in zip(classes, sizes, strict=True)
        )
