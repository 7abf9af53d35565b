"""Real prompts from a bundled task, with what a variant changed marked, and scored while the page is built."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy.special import softmax

from icl.analysis.predictions import predict
from icl.common.words import count, percentage, short_names
from icl.experiment import Experiment
from icl.pages.html import show, tag
from icl.pages.page import example_model, notes
from icl.prompts.cell import CELL, Cell, CellPrompts
from icl.runs.published import published
from icl.runs.sources import Sources
from icl.tasks.task import Example


def prompt_html(prompts: CellPrompts, item: int, unchanged: CellPrompts | None = None) -> Markup:
    """The prompt that ends in the right answer. Each pair has a line, and pieces unlike `unchanged`'s are marked."""
    inside, between, _ = prompts.layout.separators
    k_kept = prompts.build([item])[0][0]["k_kept"]
    examples = [*prompts.demos_for(item)[:k_kept], prompts.items[item]]
    originals = examples
    if unchanged:  # a user's variant may have more demonstrations than it was given
        added = [Example("", "", ())] * k_kept
        originals = [*[*unchanged.demos, *added][:k_kept], unchanged.items[item]]
    lines = []
    for i, (example, original) in enumerate(zip(examples, originals, strict=True)):
        pieces = [
            tag("mark", new or "∅") if new != old else tag("span", new)
            for new, old in [(example.input, original.input), (example.output, original.output)]
        ]
        first, second = pieces if prompts.layout.method == "direct" else pieces[::-1]
        second = tag("span", tag("span", inside.replace("\n", "↵"), class_="icl-separator"), second)
        end = tag("span", between.replace("\n", "↵"), class_="icl-separator")
        lines.append(tag("div", first, tag("u", second)) if i == k_kept else tag("div", first, second, end))
    return tag("div", *lines, class_="icl-prompt")


def cell_of(rows: pd.DataFrame) -> Cell:
    return Cell(**rows[CELL].head(1).to_dict("records")[0])


def sources_of(experiment: Experiment | None) -> Sources:
    """Sources that know the experiment's own variants and tasks, which scores only name."""
    sources = Sources(published())
    for task in experiment.tasks if experiment else ():
        sources.add(task)
    for variant in experiment.variants if experiment else ():
        sources.add_variant(variant)
    return sources


def prompts(
    like: Experiment,
    variants: Sequence[Any],
    *,
    task: str = "bundled-topic",
    ks: Sequence[int] = (6,),
    templates: Sequence[Any] = ("minimal",),
    n_eval: int = 12,
    device: str = "auto",
    dtype: str = "float32",
) -> None:
    """One card for each variant, with the first model, method and seed of `like`."""
    experiment = like.replace(
        models=example_model(like),
        methods=like.methods[0],
        seeds=like.seeds[0],
        tasks=task,
        variants=variants,
        ks=ks,
        templates=templates,
        n_eval=n_eval,
        items=None,
        kinds=["classification", "multi-choice"],
    )
    with notes():
        scores = experiment.run(device=device, dtype=dtype)
    sources, cards = sources_of(experiment), []
    for _, rows in scores.groupby(CELL, sort=False):
        cell, item = cell_of(rows), int(rows["item"].iloc[0])
        plain = sources.prompts(cell._replace(variant="gold", template="minimal", corpus=""))
        first = rows[rows["item"] == item]
        probability = softmax(-first["nll"].to_numpy())[np.argmax(first["is_gold"])]
        title = cell.variant + f", k = {cell.k}" * (len(ks) > 1) + f", {cell.template} template" * (len(templates) > 1)
        aid = "With these demonstrations" if cell.k else "Unaided,"
        outcome = (
            f"The right answer gets {percentage(probability)} of the probability here. {aid} the model gets "
            f"{predict(rows)['correct'].sum()} of {count(n_eval, 'item')} right."
        )
        cards.append(
            tag("div", tag("strong", title), prompt_html(sources.prompts(cell), item, plain), tag("p", outcome))
        )
    caption = (
        f"{short_names([cell.model])[cell.model]}, {cell.method} scoring, on {task}, which is model-labelled. The "
        "underlined text is scored, and marked text differs from the plain gold prompt. Each pair is shown on a "
        "line of its own, but the model sees a line break only at ↵. So few items illustrate; they do not measure."
    )
    show(tag("div", *cards, class_="icl-cards"), tag("p", caption, class_="icl-caption"))
