"""Step 2: which training rows become demonstrations. A selection is a function `(pool, text, k, rng)`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import RandomState

from icl.common.errors import IclError, unknown
from icl.tasks import Example, Task

Demos = Sequence[Example]


def sampled(pool: Demos, text: str, k: int, rng: RandomState) -> Demos:
    """The paper's draw: uniform, whatever the class. A smaller k takes the first of the same rows."""
    return [pool[i] for i in rng.permutation(len(pool))[:k]]


def balanced(pool: Demos, text: str, k: int, rng: RandomState) -> Demos:
    """The classes take turns, in a random order, until there are k rows. Those are then shuffled."""
    by_class: dict[str, list[Example]] = {}
    for example in sampled(pool, text, len(pool), rng):
        by_class.setdefault(example.output, []).append(example)
    classes = [by_class[label] for label in rng.permutation(sorted(by_class))]
    in_turns = [rows[turn] for turn in range(k) for rows in classes if turn < len(rows)]
    return sampled(in_turns[:k], text, k, rng)


def nearest(pool: Demos, text: str, k: int, rng: RandomState) -> Demos:
    """The k rows that BM25 ranks highest for the test input, with the nearest last. Chance breaks ties."""
    index = _bm25(tuple(example.input for example in pool))
    similarity = index.get_scores(_words(text))
    shuffled = rng.permutation(len(pool))
    nearest_first = shuffled[np.argsort(-similarity[shuffled], kind="stable")]
    return [pool[i] for i in nearest_first[:k][::-1]]


def _words(text: str) -> list[str]:
    """Scripts that put no space between words count by the character. A text with no word is one word."""
    return re.findall(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u9fff]+", text.casefold()) or [text]


@lru_cache(maxsize=2)
def _bm25(texts: tuple[str, ...]) -> Any:
    import bm25s

    index = bm25s.BM25(k1=1.5, b=0.75, method="lucene", dtype="float64")
    index.index([_words(text) for text in texts], show_progress=False)
    return index


@dataclass(frozen=True)
class Selection:
    name: str
    select: Callable[[Demos, str, int, RandomState], Demos]
    reads_input: bool = True  # whether each test item gets demonstrations of its own
    keeps_last: bool = True  # whether the first demonstrations go where the window is short, or the last ones
    needs_classes: bool = False

    def rows(self, task: Task, text: str, k: int, seed: int) -> list[int]:
        """The demonstrations' places among the training rows. Each call starts from the same random numbers."""
        if k == 0:
            return []
        pool, row_of = _pool(task, is_whole=self.select is sampled)
        if k > len(pool):
            raise IclError(f"k = {k} is more than the {len(pool)} training examples of {task.name}. Use a smaller k.")
        chosen = self.select(pool, text, k, RandomState(seed))
        is_list = isinstance(chosen, Sequence | np.ndarray) and len(chosen) <= k
        if not is_list or not all(isinstance(demo, Example) and demo in row_of for demo in chosen):
            raise IclError(
                f"The selection {self.name} must return a list of up to k = {k} examples of its pool, unchanged. "
                "To change them, write a variant."
            )
        return [row_of[demo] for demo in chosen]


@lru_cache(maxsize=8)
def _pool(task: Task, is_whole: bool) -> tuple[Demos, dict[Example, int]]:
    """The rows to select from, and their places. Only the paper's draw may meet a text that is also a test item."""
    tested = set() if is_whole else {example.input.casefold() for example in task.test}
    rows = [(example, row) for row, example in enumerate(task.train) if example.input.casefold() not in tested]
    return tuple(example for example, _ in rows), dict(rows)


SELECTIONS = {
    "sampled": Selection("sampled", sampled, reads_input=False, keeps_last=False),
    "balanced": Selection("balanced", balanced, reads_input=False, needs_classes=True),
    "nearest": Selection("nearest", nearest),
}


def selection_named(name: str) -> Selection:
    if name not in SELECTIONS:
        raise unknown("selection", name, SELECTIONS)
    return SELECTIONS[name]
