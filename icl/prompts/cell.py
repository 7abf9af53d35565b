"""One cell of an experiment, and its prompts: draw the demonstrations, fit them to the window, then vary them."""

import sys
from collections.abc import Sequence
from dataclasses import replace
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
def _longest(items: Items, layout: Layout) -> int:
    return max(map(layout.longest, items))


@lru_cache(maxsize=32)
def _any_cut(items: Items, layout: Layout, first: bool) -> bool:
    return any(layout.size(item, first) > layout.limit for item in items)


def _lengths(demos: Demos, layout: Layout, any_option: bool = False) -> list[int]:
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

        self._drawn = draw(shown, cell.k, cell.seed)

        # Each demonstration counts with its longest option, so that the same ones fit whatever their labels.
        keeps_whole = template.chat or (vocabulary.window and not protocol.cut_left_at)
        self._is_fitted = bool(self._drawn and keeps_whole)
        self._drawn_room = self._room_beside(shown.test)
        self._drawn_lengths = _lengths(self._drawn, self.layout, any_option=True)
        fitted = self._drawn[: how_many_fit(self._drawn_lengths, self._drawn_room)]

        draws = Draws(shown, protocol.streams(task, cell.seed), corpus)
        self.demos = variant.vary(fitted, draws)
        self._own_demos = None
        self.items = shown.test
        if variant.vary_test:
            self.items = tuple(variant.vary_test(item, draws) for item in shown.test)
        if variant.per_item:
            self._own_demos = variant.per_item(self.demos, draws)
        self._room = min(self._drawn_room, self._room_beside(self.items))
        self._shared_lengths = _lengths(self.demos, self.layout)

    def _room_beside(self, items: Items) -> int:
        """The window rule leaves room for the longest item of the whole split, whichever items are scored."""
        return self.layout.window - _longest(items, self.layout) if self._is_fitted else sys.maxsize

    def demos_for(self, item: int) -> Demos:
        return self._own_demos[item] if self._own_demos else self.demos

    def _prompt(self, item: int) -> Prompt:
        """The item after those demonstrations that still fit once varied."""
        demos, example = self.demos_for(item), self.items[item]
        lengths = _lengths(demos, self.layout) if self._own_demos else self._shared_lengths
        kept = how_many_fit(lengths, self._room)
        if self.layout.keeps_long and (size := self.layout.size(example)) > self.layout.share:
            # An item longer than its share has fewer demonstrations, rather than taking them from all other items.
            room = self.layout.window - size
            kept = min(kept, how_many_fit(lengths, room), how_many_fit(self._drawn_lengths, room))
        return self.layout.prompt(demos[:kept], example)

    def has_long_example(self) -> bool:
        """Whether the paper's limit on an example, where the layout lifts it, would give this cell other tokens."""
        if not self.layout.keeps_long:
            return False
        capped = replace(self.layout, keeps_long=False)
        if _any_cut(self.items, capped, first=self._prompt(0).k_kept == 0):
            return True
        drawn = _lengths(self._drawn, capped, any_option=True)
        if how_many_fit(drawn, self._drawn_room) != how_many_fit(self._drawn_lengths, self._drawn_room):
            return True

        def shown(demos: Demos, layout: Layout) -> Prompt:
            kept = how_many_fit(_lengths(demos, layout), self._room)
            return layout.prompt(demos[:kept], self.items[0])

        return any(shown(demos, capped) != shown(demos, self.layout) for demos in self._own_demos or [self.demos])

    def build(self, items: Sequence[int]) -> tuple[list[dict[str, Any]], list[Request]]:
        """For each option of each item, a row that describes it and the request that scores it."""
        rows, requests = [], []
        for item in items:
            prefix, pairs, k_kept, cut = self._prompt(item)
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

    def tokens(self, items: Sequence[int]) -> int:
        """About how many tokens the model reads for these items, counting a shared beginning once."""
        shared, own = {self.layout.begin} if self.layout.template.instruction else set(), 0
        for item in items:
            prefix, pairs, _, _ = self._prompt(item)
            for context, target in pairs:
                if len(prefix) + len(context) + len(target) > self.layout.window:  # cut from the left: nothing shared
                    own += self.layout.window
                else:
                    shared |= {prefix, context}
                    own += len(target) - 1
        return own + sum(map(len, shared))
