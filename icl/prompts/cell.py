"""One cell of an experiment, and its prompts: draw the demonstrations, fit them to the window, then vary them."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from icl.common.errors import IclError
from icl.prompts import templates
from icl.prompts.draws import Demos, Draws, draw
from icl.prompts.layout import SEPARATORS, Ids, Layout, Request, how_many_fit
from icl.prompts.protocols import PROTOCOLS, protocol_for
from icl.prompts.variants import Variant
from icl.prompts.vocabulary import Vocabulary
from icl.tasks.corpus import Corpus
from icl.tasks.task import Example, Task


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
def _as_shown(task: Task, protocol: str, template: str, method: str) -> Task:
    return templates.apply(PROTOCOLS[protocol].repair(task), template, method)


@lru_cache(maxsize=32)
def _longest(items: tuple[Example, ...], layout: Layout) -> int:
    return max(map(layout.longest, items))


class CellPrompts:
    def __init__(
        self,
        cell: Cell,
        task: Task,
        vocabulary: Vocabulary,
        corpus: Corpus | None = None,
        variant: Variant | None = None,
    ) -> None:
        protocol = protocol_for(cell.protocol, cell.variant)
        variant = variant or protocol.variant(cell.variant)
        window = min(limit for limit in (vocabulary.window, protocol.cut_left_at, sys.maxsize) if limit)
        self.layout = layout = Layout(
            vocabulary.encode,
            vocabulary.begin,
            window - len(vocabulary.begin),
            cell.method,
            SEPARATORS[cell.separators],
        )
        self.task = task
        shown = _as_shown(task, cell.protocol, cell.template, cell.method)
        demos = draw(shown, cell.k, cell.seed)

        def room_beside(items: tuple[Example, ...]) -> int:
            """The window rule leaves room for the longest item of the whole split, whichever items are scored."""
            fitted = demos and vocabulary.window and not protocol.cut_left_at
            return layout.window - _longest(items, layout) if fitted else sys.maxsize

        self._room = room_beside(shown.test)
        lengths = [layout.longest(d, first=i == 0) for i, d in enumerate(demos)]
        demos = demos[: how_many_fit(lengths, self._room)]
        if corpus and len(corpus.sentences) < len(demos):
            raise IclError(
                f"The corpus {corpus.name} has {len(corpus.sentences)} different sentences, and k = {cell.k} needs "
                f"{len(demos)}. Use a longer text or a smaller k."
            )

        draws = Draws(shown, protocol.streams(task, cell.seed), corpus)
        self.demos = variant.vary(demos, draws)
        self.items = shown.test
        if variant.vary_test:
            self.items = tuple(variant.vary_test(item, draws) for item in shown.test)
            self._room = min(self._room, room_beside(self.items))
        self._own_demos = variant.per_item(self.demos, draws) if variant.per_item else None
        self._shared = self._tokenise(self.demos)

    def _tokenise(self, demos: Demos) -> tuple[Ids, int]:
        """The ids of those demonstrations that still fit once varied, and their number."""
        pieces = [self.layout.demonstration(d, first=i == 0) for i, d in enumerate(demos)]
        kept = how_many_fit([len(piece) for piece in pieces], self._room)
        return tuple(chain.from_iterable(pieces[:kept])), kept

    def demos_for(self, item: int) -> Demos:
        return self._own_demos[item] if self._own_demos else self.demos

    def _parts(self, item: int) -> tuple[Ids, int, list[Request], bool]:
        prefix, k_kept = self._tokenise(self._own_demos[item]) if self._own_demos else self._shared
        example = self.items[item]
        return prefix, k_kept, *self.layout.pairs(example, example.options, first=k_kept == 0)

    def build(self, items: Sequence[int]) -> tuple[list[dict[str, Any]], list[Request]]:
        """For each option of each item, a row that describes it and the request that scores it."""
        rows, requests = [], []
        for item in items:
            prefix, k_kept, pairs, cut = self._parts(item)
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

    def tokens(self, items: Sequence[int]) -> int:
        """About how many tokens the model reads for these items, counting a shared beginning once."""
        shared, own = set(), 0
        for item in items:
            prefix, _, pairs, _ = self._parts(item)
            for context, target in pairs:
                if len(prefix) + len(context) + len(target) > self.layout.window:  # cut from the left: nothing shared
                    own += self.layout.window
                else:
                    shared |= {prefix, context}
                    own += len(target) - 1
        return own + sum(map(len, shared))
