"""From examples to token ids: separators, the limit on one example, and the model's window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from icl.prompts.fields import shorten
from icl.prompts.templates import TEMPLATES, Template
from icl.tasks.task import Example

Ids = tuple[int, ...]
EXAMPLE_TOKENS = 254  # the paper's limit on an input and its output together


class Request(NamedTuple):
    """A question for a model: how likely is `target` after `context`? Neither is empty."""

    context: Ids
    target: Ids


class Prompt(NamedTuple):
    """One test item after its demonstrations."""

    prefix: Ids  # what other items may share
    pairs: list[Request]  # the rest, for each option
    k_kept: int
    cut: bool  # whether the item had to be shortened


class Separators(NamedTuple):
    inside: str  # between an input and its label
    between: str  # between two pairs
    around_nothing: bool  # whether an empty input or label still brings its separator


SEPARATORS = {
    "space": Separators(" ", " ", True),
    "newline": Separators("\n", "\n\n\n", False),
    "single-newline": Separators("\n", "\n", False),
}


@dataclass(frozen=True)
class Layout:
    """How one model sees examples under one method.

    Direct puts the input first and scores the label. Channel puts the label first and scores the input. Each piece is
    tokenised by itself with its separator in front, so the separator is part of the scored target.
    """

    encode: Callable[[str], Ids]
    begin: Ids  # the beginning-of-text token, if the model has one, and the template's instruction
    window: int  # tokens that a prompt may take after `begin`
    method: str
    separators: Separators
    template: Template = TEMPLATES["minimal"]
    keeps_long: bool = False  # whether the window, and not the paper, sets the limit on an example

    @property
    def limit(self) -> int:
        """The most tokens that a test item may take."""
        return self.window if self.keeps_long else min(EXAMPLE_TOKENS, self.window)

    @property
    def share(self) -> int:
        """The most tokens that a demonstration may take, and that are kept free for a test item."""
        return min(self.limit, max(EXAMPLE_TOKENS, self.window // 2))

    @property
    def _cuts_fields(self) -> bool:
        """The authors cut an input's last tokens, which would lose a question or the end of a template."""
        return self.keeps_long or not self.template.input.endswith("{input}")

    def _pieces(self, text: str, output: str, first: bool) -> tuple[Ids, Ids]:
        """The ids of an input and of an output, uncut."""
        inside, between, around_nothing = self.separators
        text, output = self.template.wrap(text, output)
        first = first and not self.template.instruction
        direct = self.method == "direct"
        before, after = (text, output) if direct else (output, text)
        lead = "" if first else between
        if around_nothing or (before and after):
            before, after = lead + before, inside + after
        elif before:
            before = lead + before
        else:  # the authors' code leaves one newline before the very first label of direct `labels-only`
            after = (inside if first and direct else lead) + after
        return (self.encode(before), self.encode(after)) if direct else (self.encode(after), self.encode(before))

    def in_order(self, x: Ids, y: Ids) -> Request:
        if self.method == "direct":
            return Request(context=x, target=y)
        return Request(context=y, target=x)

    def size(self, example: Example, first: bool = False) -> int:
        """The tokens that an example takes with its longest option, uncut."""
        pieces = [self._pieces(example.input, option, first) for option in example.options]
        return max(len(x) + len(y) for x, y in pieces)

    def pairs(
        self, example: Example, outputs: Sequence[str], first: bool, limit: int | None = None
    ) -> tuple[list[Request], bool]:
        """The example with each of `outputs`, in the method's order, and whether it had to be cut.

        The input is cut to the same length for all of them. An output is cut only if it alone is too long.
        """
        limit = limit or self.limit
        whole = shown = replace(example, options=tuple(outputs))
        if self._cuts_fields:
            shown = shorten(whole, partial(self.size, first=first), limit)
        pieces = [self._pieces(shown.input, output, first) for output in shown.options]
        room = limit - max(len(y) for _, y in pieces)
        of_input, of_output = (room, limit) if room > 0 else (limit // 2, limit // 2)
        kept = [(x[:of_input], y[:of_output]) for x, y in pieces]
        return [self.in_order(x, y) for x, y in kept], kept != pieces or shown != whole

    def longest(self, example: Example, first: bool = False) -> int:
        """The tokens that an example takes with its longest option, once it is cut to its share."""
        if self._cuts_fields:
            return min(self.size(example, first), self.share)
        pairs, _ = self.pairs(example, example.options, first)
        return max(len(context) + len(target) for context, target in pairs)

    def demonstration(self, example: Example, first: bool) -> Ids:
        [(context, target)], _ = self.pairs(example, [example.output], first, self.share)
        return context + target

    def length(self, demo: Example, first: bool, any_option: bool = False) -> int:
        """The tokens that a demonstration takes with its own label, or at most with any option."""
        return self.longest(demo, first) if any_option else len(self.demonstration(demo, first))

    def prompt(self, demos: Sequence[Example], item: Example) -> Prompt:
        pairs, cut = self.pairs(item, item.options, first=not demos)
        return Prompt(_prefix(self, tuple(demos)), pairs, len(demos), cut)

    def request(self, prefix: Ids, pair: Request) -> Request:
        """Demonstrations, then the test pair. What does not fit the window is cut from the left."""
        context = (prefix + pair.context)[len(pair.target) - self.window :]
        return Request(self.begin + context, pair.target)


@lru_cache(maxsize=8)
def _prefix(layout: Layout, demos: tuple[Example, ...]) -> Ids:
    pieces = [layout.demonstration(demo, first=i == 0) for i, demo in enumerate(demos)]
    return tuple(chain.from_iterable(pieces))


def common_length(a: Ids | list[int] | np.ndarray, b: Ids | list[int] | np.ndarray) -> int:
    """How many tokens two sequences share at their beginning."""
    n = min(len(a), len(b))
    differs = np.not_equal(a[:n], b[:n])
    return int(differs.argmax()) if differs.any() else n


def how_many_fit(lengths: Sequence[int], room: int) -> int:
    return sum(total <= room for total in accumulate(lengths))
