"""The variants: each way of spoiling demonstrations. A new one is a function and a line in `VARIANTS`."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from icl.common.errors import IclError, unknown
from icl.prompts.draws import Demos, Draws
from icl.tasks.task import Example


def gold(demos: Demos, draws: Draws) -> Demos:
    return demos


def random(demos: Demos, draws: Draws) -> Demos:
    return [replace(d, output=draws.label(d.options)) for d in demos]


def correct(demos: Demos, draws: Draws, percent: int) -> Demos:
    """The paper's Algorithm 1: exactly k * percent // 100 labels stay right, and all others are wrong."""
    k = len(demos)
    order = draws.stream("positions").permutation(k).tolist() if 0 < percent < 100 else list(range(k))
    right = order[: k * percent // 100]
    varied = []
    for i, d in enumerate(demos):
        wrong = [option for option in d.options if option != d.output]
        varied.append(d if i in right else replace(d, output=draws.label(wrong)))
    return varied


def true_distribution(demos: Demos, draws: Draws) -> Demos:
    counts = Counter(example.output for example in draws.task.train)
    shares = [counts[label] / counts.total() for label in draws.task.classes]
    return [replace(d, output=draws.label(d.options, shares)) for d in demos]


def shuffled(demos: Demos, draws: Draws) -> Demos:
    """Each label occurs as often as before, but beside whichever input it falls to."""
    order = draws.stream("labels").permutation(len(demos))
    return [replace(d, output=demos[i].output) for d, i in zip(demos, order, strict=True)]


def ood(demos: Demos, draws: Draws) -> Demos:
    """Each input gives way to a sentence of about its length. No sentence is used twice."""
    varied: list[Example] = []
    for d in random(demos, draws):
        used = {earlier.input for earlier in varied}
        candidates = draws.sentences(like=d.input, count=len(used) + 1)
        unused = [sentence for sentence in candidates if sentence not in used]
        varied.append(replace(d, input=unused[0]))
    return varied


def ood_for_each_item(demos: Demos, draws: Draws) -> list[Demos]:
    """The authors' `ood`: fresh sentences for every test item, of about that item's length."""
    return [
        [replace(d, input=s) for d, s in zip(demos, draws.sentences(item.input, len(demos)), strict=True)]
        for item in draws.task.test
    ]


def repeat_each_item(demos: Demos, draws: Draws) -> list[Demos]:
    return [[replace(d, input=item.input) for d in demos] for item in draws.task.test]


def _rename(example: Example, words: Sequence[str]) -> Example:
    return Example(example.input, words[example.options.index(example.output)], tuple(words))


def class_words(example: Example, draws: Draws) -> Example:
    return _rename(example, draws.words[: len(example.options)]) if draws.task.classes else example


def english_words_gold(demos: Demos, draws: Draws) -> Demos:
    """One word for each class, or new words for each multi-choice example."""
    if draws.task.classes:
        return [class_words(d, draws) for d in demos]
    deck = iter(draws.words)
    return [_rename(d, [next(deck) for _ in d.options]) for d in demos]


def english_words(demos: Demos, draws: Draws) -> Demos:
    return random(english_words_gold(demos, draws), draws)


def next_class(example: Example, draws: Draws) -> Example:
    classes = draws.task.classes
    if not classes:
        return example
    following = (classes.index(example.output) + 1) % len(classes)
    return replace(example, output=classes[following])


def permuted(demos: Demos, draws: Draws) -> Demos:
    return [next_class(d, draws) for d in demos]


def labels_only(demos: Demos, draws: Draws) -> Demos:
    return [replace(d, input="") for d in random(demos, draws)]


def no_labels(demos: Demos, draws: Draws) -> Demos:
    return [replace(d, output="") for d in demos]


def constant_label(demos: Demos, draws: Draws) -> Demos:
    return [replace(d, output="answer") for d in demos]


@dataclass(frozen=True)
class Variant:
    """`keeps` has a letter for each aspect left intact: pair Format, Label space, Input distribution, Mapping."""

    keeps: str
    summary: str
    vary: Callable[[Demos, Draws], Demos]
    vary_test: Callable[[Example, Draws], Example] | None = None  # for variants that redefine the right answer
    per_item: Callable[[Demos, Draws], list[Demos]] | None = None  # after `vary`: each test item's own demonstrations
    needs_classes: bool = False
    needs_corpus: bool = False
    unpaired: bool = False  # shows inputs or labels alone, which the turns of a chat cannot
    authors_draw: bool = False  # takes its chance from the authors' one stream, whatever the protocol


VARIANTS = {
    "none": Variant("", "no demonstrations", gold),
    "gold": Variant("FLIM", "correct labels", gold),
    "random": Variant("FLI", "labels drawn uniformly from the options", random),
    "random-authors": Variant("FLI", "random labels, drawn as the authors' code does", random, authors_draw=True),
    "shuffled": Variant("FLI", "their own correct labels, in a random order", shuffled, needs_classes=True),
    "flipped": Variant("FLI", "the next class for each label", permuted, needs_classes=True),
    "true-distribution": Variant("FLI", "labels drawn by the classes' shares", true_distribution, needs_classes=True),
    "permuted": Variant("FLIM", "each class renamed to the next, in the answers too", permuted, next_class),
    "ood": Variant("FL", "unrelated sentences with random labels", ood, needs_corpus=True),
    "repeated-input": Variant("FL", "the test input with random labels", random, per_item=repeat_each_item),
    "english-words": Variant("FI", "random English words for labels", english_words),
    "english-words-gold": Variant(
        "FIM", "one English word a class, in the answers too", english_words_gold, class_words
    ),
    "constant-label": Variant("FI", "the word 'answer' for every label", constant_label),
    "labels-only": Variant("L", "random labels with no inputs", labels_only, unpaired=True),
    "no-labels": Variant("I", "inputs with no labels", no_labels, unpaired=True),
}


def percent_correct(name: str) -> int | None:
    """The exact share of correct labels that a variant has, if it has one."""
    match = re.fullmatch(r"correct-(100|[1-9]?[0-9])", "correct-100" if name == "gold" else name)
    return int(match[1]) if match else None


def variant(name: str) -> Variant:
    if name in VARIANTS:
        return VARIANTS[name]
    if (percent := percent_correct(name)) is not None:
        keeps = "FLIM" if percent == 100 else "FLI"
        return Variant(keeps, f"{percent}% correct labels, the rest wrong", partial(correct, percent=percent))
    if name.startswith("correct-"):
        raise IclError(f"Unknown variant {name!r}. Write a whole share from 0 to 100, such as 'correct-75'.")
    raise unknown("variant", name, [*VARIANTS, "correct-50"])
