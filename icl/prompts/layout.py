"""From examples to token ids: separators, the limit on one example, and the model's window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from icl.tasks.task import Example

Ids = tuple[int, ...]
EXAMPLE_TOKENS = 254  # an input is cut so that it and its output take no more than this


class Request(NamedTuple):
    """A question for a model: how likely is `target` after `context`? Neither is empty."""

    context: Ids
    target: Ids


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
    begin: Ids  # the beginning-of-text token, if the model has one
    window: int  # tokens that a prompt may take after `begin`
    method: str
    separators: Separators

    def _pieces(self, example: Example, first: bool) -> tuple[Ids, Ids]:
        """The ids of the input and of the output, uncut."""
        inside, between, around_nothing = self.separators
        direct = self.method == "direct"
        before, after = (example.input, example.output) if direct else (example.output, example.input)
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

    def pairs(self, example: Example, outputs: Sequence[str], first: bool) -> tuple[list[Request], bool]:
        """The example with each of `outputs`, in the method's order, and whether it had to be cut.

        The input is cut to the same length for all of them. An output is cut only if it alone is too long.
        """
        limit = min(EXAMPLE_TOKENS, self.window)
        pieces = [self._pieces(replace(example, output=output), first) for output in outputs]
        room = limit - max(len(y) for _, y in pieces)
        kept = [(x[:room], y) if room > 0 else (x[: limit // 2], y[: limit // 2]) for x, y in pieces]
        return [self.in_order(x, y) for x, y in kept], kept != pieces

    def longest(self, example: Example, first: bool = False) -> int:
        """The tokens that an example takes with its longest option."""
        return max(len(a) + len(b) for a, b in self.pairs(example, example.options, first)[0])

    def demonstration(self, example: Example, first: bool) -> Ids:
        [(a, b)], _ = self.pairs(example, [example.output], first)
        return a + b

    def request(self, prefix: Ids, pair: Request) -> Request:
        """Demonstrations, then the test pair. What does not fit the window is cut from the left."""
        context = (prefix + pair.context)[len(pair.target) - self.window :]
        return Request(self.begin + context, pair.target)


def how_many_fit(lengths: Sequence[int], room: int) -> int:
    return sum(total <= room for total in accumulate(lengths))
