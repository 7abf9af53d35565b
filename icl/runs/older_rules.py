"""Where a store may hold a cell's scores under the first release's rules for fitting prompts, and with other tokens.

Such a cell needs another identity. Every other cell keeps its own, so that nothing is scored twice.
"""

from dataclasses import replace
from functools import lru_cache

from icl.prompts.cell import CellPrompts, Items, lengths, longest
from icl.prompts.draws import Demos
from icl.prompts.layout import EXAMPLE_TOKENS, Layout, Prompt, how_many_fit


@lru_cache(maxsize=32)
def _any_cut(items: Items, layout: Layout, first: bool) -> bool:
    return any(layout.size(item, first) > layout.limit for item in items)


def were_capped(prompts: CellPrompts) -> bool:
    """That release cut the examples of a user's own task to 254 tokens too."""
    if not prompts.layout.keeps_long:
        return False
    capped = replace(prompts.layout, keeps_long=False)
    if _any_cut(prompts.items, capped, first=prompts.prompt(0).k_kept == 0):
        return True
    if how_many_fit(lengths(prompts.drawn, capped, any_option=True), prompts.drawn_room) != prompts.fitted:
        return True

    def first_item(demos: Demos, layout: Layout) -> Prompt:
        kept = how_many_fit(lengths(demos, layout), prompts.room)
        return layout.prompt(demos[:kept], prompts.items[0])

    every_demos = prompts.own_demos or [prompts.demos]
    return any(first_item(demos, capped) != first_item(demos, prompts.layout) for demos in every_demos)


def would_use(prompts: CellPrompts, more: int) -> bool:
    """Whether the prompts would take any of `more` tokens. That release left servers only one spare token."""
    layout = prompts.layout
    if layout.window < EXAMPLE_TOKENS:
        return True
    if how_many_fit(prompts.drawn_lengths, prompts.drawn_room + more) != prompts.fitted:
        return True
    for demos in prompts.own_demos or [prompts.demos]:
        sizes = lengths(demos, layout)
        kept = how_many_fit(sizes, prompts.room + more)
        if sum(sizes[:kept]) + longest(prompts.items, layout) > layout.window:
            return True
    return False
