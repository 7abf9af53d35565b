"""Drawing k demonstrations, and the random choices that a variant may make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from english_words import english_words_set

from icl.common.errors import IclError
from icl.tasks.corpus import Corpus
from icl.tasks.task import Example, Task

Demos = Sequence[Example]


def draw(task: Task, k: int, seed: int) -> Demos:
    """k training examples, uniformly, whatever their class. A smaller k takes the first of the same ones."""
    if k > len(task.train):
        raise IclError(f"k = {k} is more than the {len(task.train)} training examples of {task.name}. Use a smaller k.")
    return [task.train[i] for i in np.random.RandomState(seed).permutation(len(task.train))[:k]]


@cache
def word_list() -> list[str]:
    return sorted(english_words_set)


@dataclass
class Draws:
    """The random choices open to a variant in one cell. `stream(purpose)` is the protocol's source of chance."""

    task: Task
    stream: Callable[[str], np.random.RandomState]
    corpus: Corpus | None = None

    def label(self, options: Sequence[str], shares: Sequence[float] | None = None) -> str:
        return options[self.stream("labels").choice(len(options), p=shares)]

    @cached_property
    def words(self) -> list[str]:
        """The English word list, shuffled."""
        return [word_list()[i] for i in self.stream("words").permutation(len(word_list()))]

    def sentences(self, like: str, count: int) -> list[str]:
        """`count` different sentences of the corpus, weighted by exp(-(difference in words)^2 / 50)."""
        assert self.corpus is not None
        if count > len(self.corpus.sentences):
            raise IclError(
                f"The corpus {self.corpus.name} has {len(self.corpus.sentences)} different sentences, which is fewer "
                "than the demonstrations. Use a longer text or a smaller k."
            )
        log_weight = -((self.corpus.lengths - len(like.split())) ** 2) / 50
        # The largest of log-weights plus Gumbel noise are a weighted sample, and cannot underflow as weights do.
        noisy = log_weight + self.stream("corpus").gumbel(size=len(log_weight))
        return [self.corpus.sentences[i] for i in np.argsort(-noisy)[:count]]
