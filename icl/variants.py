"""Step 3: each way of spoiling demonstrations. A variant is a function `(demos, rng)` and a line in `VARIANTS`."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from english_words import english_words_set

from icl.common.errors import IclError, unknown
from icl.selections import Demos
from icl.tasks import Corpus, Example, Task


@cache
def word_list() -> list[str]:
    return sorted(english_words_set)


class Rng(np.random.RandomState):
    """A variant's source of chance: NumPy's `RandomState`, which also draws labels, words and sentences.

    `seed_for(purpose)` comes from the protocol. Purposes with one seed share one stream of numbers.
    """

    def __init__(self, task: Task, seed_for: Callable[[str], Any], corpus: Callable[[], Corpus]) -> None:
        super().__init__(seed_for("labels"))
        self.task, self._seed_for, self._corpus = task, cache(seed_for), corpus
        self._streams: dict[Hashable, np.random.RandomState] = {}

    def stream(self, purpose: str) -> np.random.RandomState:
        """Numbers for another purpose than labels, so that drawing them need not change the labels."""
        seed = self._seed_for(purpose)
        if seed == self._seed_for("labels"):
            return self
        if seed not in self._streams:
            self._streams[seed] = np.random.RandomState(seed)
        return self._streams[seed]

    def label(self, options: Sequence[str], shares: Sequence[float] | None = None) -> str:
        """One of the options, each as likely as the next unless `shares` says otherwise."""
        return options[self.choice(len(options), p=shares)]

    @cached_property
    def words(self) -> list[str]:
        """The English word list, shuffled."""
        return [word_list()[i] for i in self.stream("words").permutation(len(word_list()))]

    def sentences(self, like: str, count: int) -> list[str]:
        """`count` different sentences of the corpus, weighted by exp(-(difference in words)^2 / 50)."""
        corpus = self._corpus()
        if count > len(corpus.sentences):
            raise IclError(
                f"The corpus {corpus.name} has {len(corpus.sentences)} different sentences, which is fewer "
                "than the demonstrations. Use a longer text or a smaller k."
            )
        log_weight = -((corpus.lengths - len(like.split())) ** 2) / 50
        # The largest of log-weights plus Gumbel noise are a weighted sample, and cannot underflow as weights do.
        noisy = log_weight + self.stream("corpus").gumbel(size=len(log_weight))
        return [corpus.sentences[i] for i in np.argsort(-noisy)[:count]]


def gold(demos: Demos, rng: Rng) -> Demos:
    return demos


def random(demos: Demos, rng: Rng) -> Demos:
    return [replace(d, output=rng.label(d.options)) for d in demos]


def correct(demos: Demos, rng: Rng, percent: int) -> Demos:
    """The paper's Algorithm 1: exactly k * percent // 100 labels stay right, and all others are wrong."""
    k = len(demos)
    order = rng.stream("positions").permutation(k).tolist() if 0 < percent < 100 else list(range(k))
    right = order[: k * percent // 100]
    varied = []
    for i, d in enumerate(demos):
        wrong = [option for option in d.options if option != d.output]
        varied.append(d if i in right else replace(d, output=rng.label(wrong)))
    return varied


def true_distribution(demos: Demos, rng: Rng) -> Demos:
    counts = Counter(example.output for example in rng.task.train)
    shares = [counts[label] / counts.total() for label in rng.task.classes]
    return [replace(d, output=rng.label(d.options, shares)) for d in demos]


def shuffled(demos: Demos, rng: Rng) -> Demos:
    """Each label occurs as often as before, but beside whichever input it falls to."""
    order = rng.permutation(len(demos))
    return [replace(d, output=demos[i].output) for d, i in zip(demos, order, strict=True)]


def ood(demos: Demos, rng: Rng) -> Demos:
    """Each input gives way to a sentence of about its length. No sentence is used twice."""
    varied: list[Example] = []
    for d in random(demos, rng):
        used = {earlier.input for earlier in varied}
        candidates = rng.sentences(like=d.input, count=len(used) + 1)
        unused = [sentence for sentence in candidates if sentence not in used]
        varied.append(replace(d, input=unused[0]))
    return varied


def ood_for_each_item(demos: Demos, rng: Rng) -> list[Demos]:
    """The authors' `ood`: fresh sentences for every test item, of about that item's length."""
    return [
        [replace(d, input=s) for d, s in zip(demos, rng.sentences(item.input, len(demos)), strict=True)]
        for item in rng.task.test
    ]


def repeat_each_item(demos: Demos, rng: Rng) -> list[Demos]:
    return [[replace(d, input=item.input) for d in demos] for item in rng.task.test]


def _rename(example: Example, words: Sequence[str]) -> Example:
    return Example(example.input, words[example.options.index(example.output)], tuple(words))


def class_words(example: Example, rng: Rng) -> Example:
    return _rename(example, rng.words[: len(example.options)]) if rng.task.classes else example


def english_words_gold(demos: Demos, rng: Rng) -> Demos:
    """One word for each class, or new words for each multi-choice example."""
    if rng.task.classes:
        return [class_words(d, rng) for d in demos]
    deck = iter(rng.words)
    return [_rename(d, [next(deck) for _ in d.options]) for d in demos]


def english_words(demos: Demos, rng: Rng) -> Demos:
    return random(english_words_gold(demos, rng), rng)


def next_class(example: Example, rng: Rng) -> Example:
    classes = rng.task.classes
    if not classes:
        return example
    following = (classes.index(example.output) + 1) % len(classes)
    return replace(example, output=classes[following])


def permuted(demos: Demos, rng: Rng) -> Demos:
    return [next_class(d, rng) for d in demos]


def labels_only(demos: Demos, rng: Rng) -> Demos:
    return [replace(d, input="") for d in random(demos, rng)]


def no_labels(demos: Demos, rng: Rng) -> Demos:
    return [replace(d, output="") for d in demos]


def constant_label(demos: Demos, rng: Rng) -> Demos:
    return [replace(d, output="answer") for d in demos]


@dataclass(frozen=True)
class Variant:
    """`keeps` has a letter for each aspect left intact: pair Format, Label space, Input distribution, Mapping."""

    keeps: str
    summary: str
    vary: Callable[[Demos, Rng], Demos]
    vary_test: Callable[[Example, Rng], Example] | None = None  # for variants that redefine the right answer
    per_item: Callable[[Demos, Rng], list[Demos]] | None = None  # after `vary`: each test item's own demonstrations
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


def variant_named(name: str) -> Variant:
    if name in VARIANTS:
        return VARIANTS[name]
    if (percent := percent_correct(name)) is not None:
        keeps = "FLIM" if percent == 100 else "FLI"
        return Variant(keeps, f"{percent}% correct labels, the rest wrong", partial(correct, percent=percent))
    if name.startswith("correct-"):
        raise IclError(f"Unknown variant {name!r}. Write a whole share from 0 to 100, such as 'correct-75'.")
    raise unknown("variant", name, [*VARIANTS, "correct-50"])


def own_variant(function: Callable[[list[Example], Rng], Any], name: str) -> Variant:
    """A user's function as a variant. What it returns is checked."""

    def vary(demos: Demos, rng: Rng) -> Demos:
        varied = function(list(demos), rng)
        if not isinstance(varied, Sequence) or not all(map(_is_example, varied)):
            raise IclError(
                f"The variant {name} must return a list of icl.Example, each with text for input and output."
            )
        return [Example(d.input.strip(), d.output.strip(), tuple(d.options)) for d in varied]

    return Variant("", f"whatever {name} makes", vary)


def _is_example(demo: Any) -> bool:
    return isinstance(demo, Example) and isinstance(demo.input, str) and isinstance(demo.output, str)
