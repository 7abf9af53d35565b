"""What a task is: examples to demonstrate with, and examples to be tested on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from icl.common.files import fingerprint

Kind = Literal["classification", "multi-choice"]


@dataclass(frozen=True, slots=True)
class Example:
    """One row of a task. It is frozen: change it with `dataclasses.replace`.

    Args:
        input: The text that the model reads.
        output: Its label, which is one of the options.
        options: The answers on offer. They are compared by text, since some rows repeat one.

    Example:
        >>> from dataclasses import replace
        >>> example = icl.Example("A fine film.", "positive", ("negative", "positive"))
        >>> replace(example, output="negative").output
        'negative'
    """

    input: str
    output: str
    options: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    kind: Kind
    train: tuple[Example, ...] = field(repr=False)
    test: tuple[Example, ...] = field(repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        """The label words, which every example shares. A multi-choice task has none."""
        return self.test[0].options if self.kind == "classification" else ()

    @cached_property
    def fingerprint(self) -> str:
        parts = [[(e.input, e.output, e.options) for e in part] for part in (self.train, self.test)]
        return fingerprint(self.kind, parts)

    def map(self, change: Callable[[Example], Example]) -> "Task":
        """The task with every example changed."""
        return replace(self, train=tuple(map(change, self.train)), test=tuple(map(change, self.test)))

    def stream(self, seed: int, purpose: str) -> np.random.RandomState:
        """Random numbers of this seed, task and purpose alone. NumPy never changes what `RandomState` draws."""
        return np.random.RandomState(list(bytes.fromhex(fingerprint(seed, self.fingerprint, purpose))))

    def item_order(self, seed: int) -> list[int]:
        """All evaluation rows, shuffled so that every beginning of the list is a sample in proportion to the classes.

        One row of each class comes first. After that the j-th row of a class of n rows stands (j + 1/2) / n of the way
        down the list. A run takes the first `n_eval`, so a larger `n_eval` extends a smaller one.
        """
        strata: dict[str, list[int]] = {}
        for row in self.stream(seed, "items").permutation(len(self.test)).tolist():
            strata.setdefault(self.test[row].output if self.classes else "", []).append(row)
        place = {row: (j + 0.5) / len(rows) if j else 0 for rows in strata.values() for j, row in enumerate(rows)}
        return sorted(place, key=place.__getitem__)
