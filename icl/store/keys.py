"""The key of stored scores. It covers all that changes them, by content: a moved file hits, an edited one misses."""

from collections.abc import Iterable
from itertools import chain

from icl.cells import DEFAULTS
from icl.common.files import fingerprint
from icl.models.names import SPARE_TOKENS
from icl.prompts import Prompts
from icl.protocols import PROTOCOLS
from icl.selections import Demos
from icl.store import renewed_keys
from icl.store.scores import FORMAT
from icl.variants import percent_correct

# These are known by name, and tests pin their tokens. Any other is known by what it makes, so no edit goes unseen.
PINNED_SELECTIONS = {"sampled", "balanced", "nearest"}
PINNED_VARIANTS = {
    *("none", "gold", "random", "random-authors", "shuffled", "flipped", "true-distribution", "permuted", "ood"),
    *("repeated-input", "english-words", "english-words-gold", "constant-label", "labels-only", "no-labels"),
}
PINNED_MANUAL = {
    *("glue-mrpc", "glue-rte", "sick", "poem_sentiment", "financial_phrasebank", "tweet_eval-hate", "superglue-copa"),
    *("openbookqa", "commonsense_qa", "ai2_arc", "codah", "bundled-sentiment", "bundled-topic", "bundled-questions"),
}


def keys_of(
    prompts: Prompts, items: list[int], sources: Iterable[str], lost_window: int | None = None, dtype: str | None = None
) -> dict[str, list[int]]:
    """The keys of a cell, each with its items. `sources` are the fingerprints of the task, corpus and model.

    There is one key, unless a user's function makes other demonstrations for each item. Only a served model has a
    `lost_window`: the tokens of its own window that the server does not take. `dtype` replaces the cell's.
    """
    before, after = [FORMAT, _names(prompts, dtype), *sources], _marks(prompts, lost_window)
    cell = prompts.cell
    is_pinned_variant = cell.variant in PINNED_VARIANTS or percent_correct(cell.variant) is not None
    if is_pinned_variant and cell.selection in PINNED_SELECTIONS:
        return {fingerprint(*before, *after): items}
    if not prompts.selection.reads_input:
        return {fingerprint(*before, *_made(prompts, items[0]), *after): items}
    keys: dict[str, list[int]] = {}
    for item in items:
        keys.setdefault(fingerprint(*before, *_made(prompts, item), *after), []).append(item)
    return keys


def _names(prompts: Prompts, dtype: str | None) -> list[object]:
    """The cell, less the names that content stands for. A field with a default counts only where it differs."""
    cell, template = prompts.cell, prompts.layout.template
    cell = cell._replace(
        model="", dtype=dtype or cell.dtype, corpus="", task=cell.task if prompts.task.is_built_in else ""
    )
    if template.name not in ("minimal", "manual"):
        cell = cell._replace(template=template.fingerprint)
    fields = cell._asdict()
    newer = [{name: fields[name]} for name, default in DEFAULTS.items() if fields[name] != default]
    return [*(value for name, value in fields.items() if name not in DEFAULTS), *newer]


def _pairs(demos: Demos) -> list[tuple[str, str]]:
    return [(demo.input, demo.output) for demo in demos]


def _made(prompts: Prompts, item: int) -> list[object]:
    """What the selection and the variant have made for an item, and for those that share its draw."""
    draw, _ = prompts.draw_for(item)
    made: list[object] = [_pairs(draw.varied)]
    if prompts.selection.reads_input:  # how many fit beside a long item goes by the rows as they were selected
        made.append(_pairs(prompts.demos(item)))
    if draw.per_item:
        made.append([_pairs(demos) for demos in draw.per_item])
    if prompts.variant.vary_test:
        made.append([(example.input, example.output, example.options) for example in draw.items])
    return made


def _marks(prompts: Prompts, lost_window: int | None) -> list[object]:
    """Whatever else changes the tokens or their losses."""
    cell = prompts.cell
    marks: list[object] = []
    if prompts.layout.template.chat:
        marks.append(prompts.tokenizer.chat_fingerprint)
    if cell.template == "manual" and cell.task not in PINNED_MANUAL:
        marks.append(prompts.worded.fingerprint)
    if cell.dtype in ("bfloat16", "float16"):  # release 7edd11b rounded the logits too
        marks.append("float32 logits")
    if cell.selection == "sampled":
        if renewed_keys.were_capped(prompts):
            marks.append("long examples")
        if prompts.layout.template.chat and renewed_keys.answered_elsewhere(prompts):
            marks.append("finished answer")
        if lost_window is not None and _would_use(prompts, SPARE_TOKENS - 1):
            marks.append(SPARE_TOKENS)
    if lost_window and _needs_more(prompts, lost_window):
        marks.append({"window": prompts.tokenizer.window})
    return marks


def _would_use(prompts: Prompts, more: int) -> bool:
    window, cut_at = prompts.tokenizer.window, PROTOCOLS[prompts.cell.protocol].cut_left_at
    if not window or (cut_at and window >= cut_at):
        return False
    return renewed_keys.would_use(prompts, more)


def _needs_more(prompts: Prompts, more: int) -> bool:
    """Whether a window of `more` tokens more may give other prompts. If not, a server's smaller one does not count."""
    if prompts.selection.reads_input or _would_use(prompts, more):
        return True
    draw, layout = prompts.shared, prompts.layout
    examples = chain(draw.items, draw.selected, draw.varied, *draw.per_item or [])
    # The window sets the limit on a user's own examples.
    return layout.keeps_long and any(layout.full_length(example) > layout.demo_limit for example in examples)
