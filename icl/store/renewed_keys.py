"""The part of a key that sets apart prompts which an earlier release built by other rules.

A store may hold such a cell's scores for other tokens, so its key is renewed. Every other cell keeps its key, so that
nothing is scored twice.
"""

from dataclasses import replace
from functools import lru_cache

from icl.chat import ChatLayout
from icl.models.tokenizer import Tokenizer
from icl.prompts import EXAMPLE_TOKENS, Items, Layout, Prompt, Prompts, fit, lengths, longest
from icl.scoring import Ids
from icl.selections import Demos


@lru_cache(maxsize=32)
def _any_cut(items: Items, layout: Layout, first: bool) -> bool:
    return any(layout.full_length(item, first) > layout.item_limit for item in items)


def _fits_others(prompts: Prompts, layout: Layout, more: int) -> bool:
    """Whether another number of the selected rows would fit, under this layout and with `more` tokens."""
    room = prompts.room_beside(prompts.worded.test) + more
    fitted = fit(prompts.shared.selected, layout, room, keeps_last=False, any_option=True)
    return len(fitted) != len(prompts.shared.fitted)


def were_capped(prompts: Prompts) -> bool:
    """Release 248d7a5 cut the examples of a user's own task to 254 tokens too."""
    if not prompts.layout.keeps_long:
        return False
    draw, capped = prompts.shared, replace(prompts.layout, keeps_long=False)
    if _any_cut(draw.items, capped, first=prompts.prompt(0).k_kept == 0) or _fits_others(prompts, capped, 0):
        return True

    def first_item(demos: Demos, layout: Layout) -> Prompt:
        return layout.prompt(fit(demos, layout, draw.room, keeps_last=False), draw.items[0])

    every_demos = draw.per_item or [draw.varied]
    return any(first_item(demos, capped) != first_item(demos, prompts.layout) for demos in every_demos)


def would_use(prompts: Prompts, more: int) -> bool:
    """Whether the prompts would take any of `more` tokens. Release 248d7a5 left servers only one spare token."""
    draw, layout = prompts.shared, prompts.layout
    if layout.window < EXAMPLE_TOKENS or _fits_others(prompts, layout, more):
        return True
    for demos in draw.per_item or [draw.varied]:
        kept = fit(demos, layout, draw.room + more, keeps_last=False)
        if sum(lengths(kept, layout)) + longest(draw.items, layout) > layout.window:
            return True
    return False


def answered_elsewhere(prompts: Prompts) -> bool:
    """Release 7edd11b scored a chat's answer after the generation prompt, and tokenised it by itself."""
    return _answered_elsewhere(prompts.tokenizer, prompts.layout, prompts.shared.items, prompts.cell.k > 0)


@lru_cache(maxsize=32)
def _answered_elsewhere(tokenizer: Tokenizer, layout: ChatLayout, items: Items, has_demos: bool) -> bool:
    turns = ["a", "b", "c"] if has_demos else ["a"]
    asking = tokenizer.render(turns, asks=True)
    context, newline = tokenizer.rendered_ids(asking), tokenizer.encode("\n")

    def alone(answer: str) -> Ids:
        on_new_line = tokenizer.encode("\n" + answer)
        if asking[-1:].isspace() and on_new_line[: len(newline)] == newline:
            return on_new_line[len(newline) :]
        return tokenizer.encode(answer)

    every_answers = {tuple(layout.answers(item)) for item in items}
    return any(tokenizer.conversation(turns, some) != (context, list(map(alone, some))) for some in every_answers)
