"""The key of stored scores. It covers all that changes them, by content: a moved file hits, an edited one misses."""

from collections.abc import Iterable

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


def keys_of(prompts: Prompts, items: list[int], sources: Iterable[str], is_served: bool) -> dict[str, list[int]]:
    """The keys of a cell, each with its items. `sources` are the fingerprints of the task, corpus and model.

    There is one key, unless a user's function makes other demonstrations for each item.
    """
    before, after = [FORMAT, _names(prompts), *sources], _marks(prompts, is_served)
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


def _names(prompts: Prompts) -> list[object]:
    """The cell, less the names that content stands for. A field with a default counts only where it differs."""
    cell, template = prompts.cell, prompts.layout.template
    cell = cell._replace(model="", corpus="", task=cell.task if prompts.task.is_built_in else "")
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


def _marks(prompts: Prompts, is_served: bool) -> list[object]:
    """Whatever else changes the tokens or their losses."""
    cell = prompts.cell
    marks: list[object] = []
    if prompts.layout.template.chat:
        marks.append(prompts.tokenizer.chat_fingerprint)
    if cell.template == "manual" and cell.task not in PINNED_MANUAL:
        marks.append(prompts.worded.fingerprint)
    if cell.dtype in ("bfloat16", "float16") and not is_served:  # release 7edd11b rounded the logits too
        marks.append("float32 logits")
    if cell.selection == "sampled":
        if renewed_keys.were_capped(prompts):
            marks.append("long examples")
        if is_served and _fills_the_window(prompts):
            marks.append(SPARE_TOKENS)
    return marks


def _fills_the_window(prompts: Prompts) -> bool:
    window, cut_at = prompts.tokenizer.window, PROTOCOLS[prompts.cell.protocol].cut_left_at
    if not window or (cut_at and window >= cut_at):
        return False
    return renewed_keys.would_use(prompts, SPARE_TOKENS - 1)
