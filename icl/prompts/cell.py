"""One cell of an experiment, and its prompts: draw the demonstrations, fit them to the window, then vary them."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from icl import tasks
from icl.common.errors import IclError
from icl.prompts import manual
from icl.prompts.chat import chat_layout
from icl.prompts.draws import Demos, Draws, draw
from icl.prompts.layout import SEPARATORS, Layout, Prompt, Request, how_many_fit
from icl.prompts.protocols import PROTOCOLS, protocol_for
from icl.prompts.templates import TEMPLATES, Template
from icl.prompts.variants import Variant
from icl.prompts.vocabulary import Vocabulary
from icl.tasks.corpus import Corpus
from icl.tasks.task import Example, Task

Items = tuple[Example, ...]
LEAST_ROOM = 8  # tokens that an instruction must leave of the window


class Cell(NamedTuple):
    model: str
    dtype: str
    task: str
    variant: str
    corpus: str  # empty unless the variant reads one
    template: str
    method: str
    separators: str
    k: int
    seed: int
    protocol: str


CELL = list(Cell._fields)


@lru_cache(maxsize=8)
def _as_shown(task: Task, protocol: str, template: Template, method: str) -> Task:
    task = PROTOCOLS[protocol].repair(task)
    return manual.apply(task, method) if template.name == "manual" else template.rename(task)


def _layout(cell: Cell, task: Task, vocabulary: Vocabulary, template: Template) -> Layout:
    protocol = PROTOCOLS[cell.protocol]
    window = min(vocabulary.window or sys.maxsize, protocol.cut_left_at or sys.maxsize)
    keeps_long = protocol.keeps_long and not tasks.is_named(task.name)
    if template.chat:
        layout: Layout = chat_layout(vocabulary, window, template, keeps_long)
    else:
        begin = vocabulary.begin + vocabulary.encode(template.instruction)
        separators = SEPARATORS[cell.separators]
        layout = Layout(vocabulary.encode, begin, window - len(begin), cell.method, separators, template, keeps_long)
    wrappers = layout.size(Example("a", "a", ("a",)))
    if template.name not in ("minimal", "manual") and wrappers + LEAST_ROOM > layout.share:
        raise IclError(
            f"The template {template.name} leaves no room for an example, which may take {max(0, layout.share):,} "
            "tokens with this model.\nShorten the template, or choose a model with a larger window."
        )
    return layout


@lru_cache(maxsize=32)
def longest(items: Items, layout: Layout) -> int:
    return max(map(layout.longest, items))


def lengths(demos: Demos, layout: Layout, any_option: bool = False) -> list[int]:
    return [layout.length(demo, i == 0, any_option) for i, demo in enumerate(demos)]


class CellPrompts:
    def __init__(
        self,
        cell: Cell,
        task: Task,
        vocabulary: Vocabulary,
        corpus: Corpus | None = None,
        variant: Variant | None = None,
        template: Template | None = None,
    ) -> None:
        protocol = protocol_for(cell.protocol, cell.variant)
        variant = variant or protocol.variant(cell.variant)
        template = template or TEMPLATES[cell.template]
        self.task = task
        self._vocabulary = vocabulary
        self.layout = _layout(cell, task, vocabulary, template)
        shown = _as_shown(task, cell.protocol, template, cell.method)

        self.drawn = draw(shown, cell.k, cell.seed)

        # Each demonstration counts with its longest option, so that the same ones fit whatever their labels.
        keeps_whole = template.chat or (vocabulary.window and not protocol.cut_left_at)
        self._is_fitted = bool(self.drawn and keeps_whole)
        self.drawn_room = self._room_beside(shown.test)
        self.drawn_lengths = lengths(self.drawn, self.layout, any_option=True)
        self.fitted = how_many_fit(self.drawn_lengths, self.drawn_room)

        draws = Draws(shown, protocol.streams(task, cell.seed), corpus)
        self.demos = variant.vary(self.drawn[: self.fitted], draws)
        self.own_demos = None
        self.items = shown.test
        if variant.vary_test:
            self.items = tuple(variant.vary_test(item, draws) for item in shown.test)
        if variant.per_item:
            self.own_demos = variant.per_item(self.demos, draws)
        self.room = min(self.drawn_room, self._room_beside(self.items))
        self._shared_lengths = lengths(self.demos, self.layout)

    def _room_beside(self, items: Items) -> int:
        """The window rule leaves room for the longest item of the whole split, whichever items are scored."""
        return self.layout.window - longest(items, self.layout) if self._is_fitted else sys.maxsize

    def demos_for(self, item: int) -> Demos:
        return self.own_demos[item] if self.own_demos else self.demos

    def prompt(self, item: int) -> Prompt:
        """The item after those demonstrations that still fit once varied."""
        demos, example = self.demos_for(item), self.items[item]
        sizes = lengths(demos, self.layout) if self.own_demos else self._shared_lengths
        kept = how_many_fit(sizes, self.room)
        if self.layout.keeps_long and (size := self.layout.size(example)) > self.layout.share:
            # An item longer than its share has fewer demonstrations, rather than taking them from all other items.
            room = self.layout.window - size
            kept = min(kept, how_many_fit(sizes, room), how_many_fit(self.drawn_lengths, room))
        return self.layout.prompt(demos[:kept], example)

    def has_long_example(self) -> bool:
        """Whether an example is longer than its share of the window, so that a prompt may not hold all its text."""
        return any(self.layout.size(example) > self.layout.share for example in (*self.demos, *self.items))

    def build(self, items: Sequence[int]) -> tuple[list[dict[str, Any]], list[Request]]:
        """For each option of each item, a row that describes it and the request that scores it."""
        rows, requests = [], []
        for item in items:
            prefix, pairs, k_kept, cut = self.prompt(item)
            example = self.items[item]
            for option, pair in enumerate(pairs):
                if not (pair.context and pair.target):
                    raise IclError(f"Item {item} of {self.task.name} has a text that gives no token. Remove that row.")
                requests.append(self.layout.request(prefix, pair))
                rows.append(
                    {
                        "kind": self.task.kind,
                        "item": item,
                        "option": option,
                        "label": self.task.classes[option] if self.task.classes else "",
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
        decode = self._vocabulary.tokenizer.decode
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
            for context, target in pairs:
                length = len(prefix) + len(context) + len(target)
                if length > self.layout.window and not self.layout.template.chat:  # cut from the left: nothing shared
                    own += self.layout.window
                else:
                    beginnings |= {prefix, context}
                    own += len(target) - 1
        return own + sum(map(len, beginnings))
