"""Step 4: from demonstrations and a test item to tokens that fit the model's window."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

from icl.cells import Cell
from icl.common.errors import IclError
from icl.models.tokenizer import Tokenizer
from icl.protocols import PROTOCOLS, protocol_for
from icl.scoring import Ids, Request
from icl.selections import Demos, Selection
from icl.tasks import Corpus, Example, Task
from icl.templates import TEMPLATES, Template
from icl.variants import Rng, Variant

Items = tuple[Example, ...]
EXAMPLE_TOKENS = 254  # the paper's limit on an input and its output together
LEAST_ROOM = 8  # tokens that a template must leave for an example's own text
BETWEEN_FIELDS = " [SEP] "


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
    cuts_left: bool = False  # whether a long prompt loses its first tokens, rather than whole demonstrations

    @classmethod
    def of(cls, cell: Cell, task: Task, tokenizer: Tokenizer, template: Template) -> "Layout":
        protocol = PROTOCOLS[cell.protocol]
        begin = tokenizer.begin + tokenizer.encode(template.instruction)
        return cls(
            encode=tokenizer.encode,
            begin=begin,
            window=min(tokenizer.window or sys.maxsize, protocol.cut_left_at or sys.maxsize) - len(begin),
            method=cell.method,
            separators=SEPARATORS[cell.separators],
            template=template,
            keeps_long=protocol.keeps_long and not task.is_built_in,
            cuts_left=bool(protocol.cut_left_at),
        )

    @property
    def item_limit(self) -> int:
        """The most tokens that a test item may take."""
        return self.window if self.keeps_long else min(EXAMPLE_TOKENS, self.window)

    @property
    def demo_limit(self) -> int:
        """The most tokens that a demonstration may take, and that are kept free for a test item."""
        return min(self.item_limit, max(EXAMPLE_TOKENS, self.window // 2))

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

    def full_length(self, example: Example, first: bool = False) -> int:
        """The tokens that an example takes with its longest option, uncut."""
        pieces = [self._pieces(example.input, option, first) for option in example.options]
        return max(len(x) + len(y) for x, y in pieces)

    @lru_cache(maxsize=2**16)  # noqa: B019 - every seed and variant asks for the same test items
    def pairs(self, example: Example, first: bool, limit: int | None = None) -> tuple[list[Request], bool]:
        """The example with each of its options, in the method's order, and whether it had to be cut.

        The input is cut to the same length for all of them. An output is cut only if it alone is too long.
        """
        limit = limit or self.item_limit
        shown = shorten(example, partial(self.full_length, first=first), limit) if self._cuts_fields else example
        pieces = [self._pieces(shown.input, output, first) for output in shown.options]
        room = limit - max(len(y) for _, y in pieces)
        of_input, of_output = (room, limit) if room > 0 else (limit // 2, limit // 2)
        kept = [(x[:of_input], y[:of_output]) for x, y in pieces]
        return [self.in_order(x, y) for x, y in kept], kept != pieces or shown != example

    def cut_length(self, example: Example, first: bool = False) -> int:
        """The tokens that an example takes with its longest option, once it is cut to `demo_limit`."""
        if self._cuts_fields:
            return min(self.full_length(example, first), self.demo_limit)
        pairs, _ = self.pairs(example, first)
        return max(len(context) + len(target) for context, target in pairs)

    def demonstration(self, example: Example, first: bool) -> Ids:
        [(context, target)], _ = self.pairs(replace(example, options=(example.output,)), first, self.demo_limit)
        return context + target

    def demo_length(self, demo: Example, first: bool, any_option: bool = False) -> int:
        """The tokens that a demonstration takes with its own label, or at most with any option."""
        return self.cut_length(demo, first) if any_option else len(self.demonstration(demo, first))

    def prompt(self, demos: Sequence[Example], item: Example) -> Prompt:
        pairs, cut = self.pairs(item, not demos)
        return Prompt(_prefix(self, tuple(demos)), pairs, len(demos), cut)

    def request(self, prefix: Ids, pair: Request) -> Request:
        """Demonstrations, then the test pair. What does not fit the window is cut from the left."""
        context = (prefix + pair.context)[len(pair.target) - self.window :]
        return Request(self.begin + context, pair.target)


@lru_cache(maxsize=8)
def _prefix(layout: Layout, demos: tuple[Example, ...]) -> Ids:
    pieces = [layout.demonstration(demo, first=i == 0) for i, demo in enumerate(demos)]
    return tuple(chain.from_iterable(pieces))


# Fitting the window: one example, and then many.


def _cut(example: Example, characters: int) -> Example:
    """No field of the input, and no option, keeps more than its first `characters`."""
    fields = [field[:characters].rstrip() for field in example.input.split(BETWEEN_FIELDS)]
    options = tuple(option[:characters].rstrip() for option in example.options)
    return Example(BETWEEN_FIELDS.join(fields), example.output[:characters].rstrip(), options)


def shorten(example: Example, size: Callable[[Example], int], limit: int) -> Example:
    """As much of the example as takes at most `limit` tokens by `size`. Its longest field gives way first."""
    if size(example) <= limit:
        return example

    def size_at(characters: int) -> int:
        return size(_cut(example, characters))

    longest = max(map(len, [example.input, *example.options]))
    too_many = limit
    while too_many < longest and size_at(too_many) <= limit:  # doubling spares tokenising a huge text many times
        too_many *= 2
    most = bisect_right(range(1, too_many), limit, key=size_at)
    return _cut(example, max(1, most))


def how_many_fit(lengths: Sequence[int], room: int) -> int:
    return sum(total <= room for total in accumulate(lengths))


def lengths(demos: Demos, layout: Layout, any_option: bool = False) -> list[int]:
    return [layout.demo_length(demo, i == 0, any_option) for i, demo in enumerate(demos)]


@lru_cache(maxsize=32)
def longest(items: Items, layout: Layout) -> int:
    return max(map(layout.cut_length, items))


def fit(demos: Demos, layout: Layout, room: int, keeps_last: bool, any_option: bool = False) -> Demos:
    """The first demonstrations that fit in `room` tokens, or else the last ones."""
    sizes = lengths(demos, layout, any_option)
    if sum(sizes) <= room or not demos:
        return demos
    if not keeps_last:
        return demos[: how_many_fit(sizes, room)]
    last = demos[len(demos) - how_many_fit(sizes[::-1], room) :]
    return fit(last, layout, room, keeps_last, any_option)  # another one is first now, which changes its tokens


class Draw(NamedTuple):
    """One set of demonstrations at each step, with the test items that share it."""

    selected: Demos
    fitted: Demos
    varied: Demos
    per_item: list[Demos] | None  # where the variant gives each item demonstrations of its own
    items: Items  # as they are asked
    room: int  # tokens that the varied demonstrations may take


@lru_cache(maxsize=8)
def _corrected(task: Task, protocol: str) -> Task:
    return PROTOCOLS[protocol].repair(task)


@lru_cache(maxsize=8)
def _reworded(task: Task, protocol: str, template: Template, method: str) -> Task:
    return template.reword(_corrected(task, protocol), method)


@dataclass(eq=False)
class Prompts:
    """The prompts of one cell: select the demonstrations, fit them to the window, and then vary them."""

    cell: Cell
    task: Task
    tokenizer: Tokenizer
    layout: Layout
    selection: Selection
    variant: Variant
    corpus: Callable[[], Corpus]  # loads it, for the few variants that ask
    _draws: dict[int, Draw] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        template = self.layout.template
        wrappers = self.layout.full_length(Example("a", "a", ("a",)))
        if template.name not in ("minimal", "manual") and wrappers + LEAST_ROOM > self.layout.demo_limit:
            raise IclError(
                f"The template {template.name} leaves no room for an example, which may take "
                f"{max(0, self.layout.demo_limit):,} tokens with this model.\n"
                "Shorten the template, or choose a model with a larger window."
            )
        self.worded = _reworded(self.task, self.cell.protocol, template, self.cell.method)

    def room_beside(self, items: Items) -> int:
        """Room is left for the longest item that shares the demonstrations, whichever of them are scored."""
        if self.layout.cuts_left or not self.cell.k:
            return sys.maxsize
        return self.layout.window - longest(items, self.layout)

    def _draw(self, items: Items, rows: list[int], seed_for: Callable[[str], Any]) -> Draw:
        selected = [self.worded.train[row] for row in rows]
        room = self.room_beside(items)
        # Each demonstration counts with its longest option, so that the same ones fit whatever their labels.
        fitted = fit(selected, self.layout, room, self.selection.keeps_last, any_option=True)

        rng = Rng(replace(self.worded, test=items), seed_for, self.corpus)
        varied = self.variant.vary(fitted, rng)
        if self.variant.vary_test:
            items = tuple(self.variant.vary_test(item, rng) for item in items)
            room = min(room, self.room_beside(items))
        per_item = self.variant.per_item(varied, rng) if self.variant.per_item else None
        return Draw(selected, fitted, varied, per_item, items, room)

    def _select(self, text: str) -> list[int]:
        """The selection sees the task before any template, so that every template shows the same rows."""
        return self.selection.rows(_corrected(self.task, self.cell.protocol), text, self.cell.k, self.cell.seed)

    @cached_property
    def shared(self) -> Draw:
        """The one draw of a selection that does not read the test input."""
        protocol = protocol_for(self.cell.protocol, self.cell.variant)
        return self._draw(self.worded.test, self._select(""), partial(protocol.seed_for, self.task, self.cell.seed))

    def draw_for(self, item: int) -> tuple[Draw, int]:
        """An item's draw, and its place among the items of that draw."""
        if not self.selection.reads_input:
            return self.shared, item
        if item not in self._draws:  # a user's function is called once, since a second call might give something else
            rows = self._select(self.task.test[item].input)

            def seed_for(purpose: str) -> tuple[int, ...]:
                """Other rows get other random labels. The words that stand for classes stay the same."""
                return self.task.seed_for(self.cell.seed, purpose if purpose == "words" else f"{purpose} for {rows}")

            self._draws[item] = self._draw((self.worded.test[item],), rows, seed_for)
        return self._draws[item], 0

    def example(self, item: int) -> Example:
        """A test item as it is asked."""
        draw, place = self.draw_for(item)
        return draw.items[place]

    @cached_property
    def _shared_demos(self) -> Demos:
        return fit(self.shared.varied, self.layout, self.shared.room, self.selection.keeps_last)

    def demos(self, item: int) -> Demos:
        """The demonstrations before an item: those that still fit once they are varied."""
        (draw, place), layout, keeps_last = self.draw_for(item), self.layout, self.selection.keeps_last
        if draw.per_item or self.selection.reads_input:
            demos = fit(draw.per_item[place] if draw.per_item else draw.varied, layout, draw.room, keeps_last)
        else:
            demos = self._shared_demos
        if layout.keeps_long and (length := layout.full_length(draw.items[place])) > layout.demo_limit:
            # A very long item has fewer demonstrations, rather than taking them from all other items.
            room = layout.window - length
            most = len(fit(draw.selected, layout, room, keeps_last, any_option=True))
            demos = demos[max(0, len(demos) - most) :] if keeps_last else demos[:most]
            demos = fit(demos, layout, room, keeps_last)
        return demos

    def prompt(self, item: int) -> Prompt:
        return self.layout.prompt(self.demos(item), self.example(item))

    def build(self, items: Sequence[int]) -> tuple[list[dict[str, Any]], list[Request]]:
        """For each option of each item, a row that describes it and the request that scores it."""
        rows, requests, classes = [], [], self.task.classes
        for item in items:
            prefix, pairs, k_kept, cut = self.prompt(item)
            example = self.example(item)
            for option, pair in enumerate(pairs):
                if not (pair.context and pair.target):
                    raise IclError(f"Item {item} of {self.task.name} has a text that gives no token. Remove that row.")
                requests.append(self.layout.request(prefix, pair))
                rows.append(
                    {
                        "kind": self.task.kind,
                        "item": item,
                        "option": option,
                        "label": classes[option] if classes else "",
                        "is_gold": example.options[option] == example.output,
                        "target_tokens": len(pair.target),
                        "k_kept": k_kept,
                        "cut": cut,
                    }
                )
        return rows, requests

    def text(self, item: int) -> tuple[str, str]:
        """What the model reads for an item's right answer, and then what is scored, decoded from the very ids."""
        rows, requests = self.build([item])
        context, target = next(request for row, request in zip(rows, requests, strict=True) if row["is_gold"])
        decode = self.tokenizer.decode
        read = decode(context)
        return read, decode(context + target)[len(read) :]

    def tokens(self, items: Sequence[int], shared: bool = True) -> int:
        """About how many tokens the model reads for these items, counting a beginning once if it is `shared`."""
        if not shared:
            return sum(len(context) + len(target) for item in items for context, target in self.build([item])[1])
        beginnings, own = set(), 0
        if self.layout.template.instruction:
            beginnings.add(self.layout.begin)
        for item in items:
            prefix, pairs, _, _ = self.prompt(item)
            room = self.layout.window - len(prefix) if self.layout.cuts_left else sys.maxsize
            whole = [pair for pair in pairs if len(pair.context) + len(pair.target) <= room]
            own += self.layout.window * (len(pairs) - len(whole))  # what is cut from the left shares nothing
            if whole:
                beginnings.update([prefix], (pair.context for pair in whole))
                own += sum(len(pair.target) - 1 for pair in whole)
        return own + sum(map(len, beginnings))
