"""Real prompts from a bundled task, with what a variant changed marked, and scored while the page is built."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from markupsafe import Markup

from icl import plot, tasks
from icl.analysis.predictions import predict
from icl.cells import CELL
from icl.common.words import short_names, side
from icl.engines.trie import TokenTree
from icl.experiment import Experiment, Job, jobs_of, run
from icl.models.checkpoint import Checkpoint
from icl.models.in_memory import Model
from icl.models.names import source
from icl.models.options import RunOptions
from icl.models.tokenizer import Tokenizer
from icl.prompts import Prompts
from icl.store.published import published
from icl.tasks import Example
from icl.templates import TEMPLATES, Template
from icl.variants import VARIANTS
from icl_tools.book.pages.html import FIGURE, figure, folded, show, tag
from icl_tools.book.pages.page import notes

SMALL_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def example_model(experiment: Experiment, small: str) -> str | Model:
    """The experiment's first model, unless its published scores spare the reader its weights."""
    model = experiment.models[0]
    is_published = isinstance(model, str) and published().name_of(model) in published().manifest["models"]
    return small if is_published else model


def load(name: str, device: str = "auto") -> tuple[Any, Tokenizer]:
    """A model of transformers in float32, and its tokenizer. `name` is any that an `Experiment` takes."""
    from icl.models.loading import load_model  # it imports torch, which published scores do not need

    checkpoint = Checkpoint(source(name, "direct"))
    return load_model(checkpoint, RunOptions(device=device)), checkpoint.tokenizer


def prompt_html(prompts: Prompts, item: int, unchanged: Prompts | None = None) -> Markup:
    """The prompt that ends in the right answer. Each pair has a line, and pieces unlike `unchanged`'s are marked."""
    template = prompts.layout.template
    if template.chat:  # the model's own template sets out the turns
        read, scored = prompts.text(item)
        return tag("div", read, tag("u", scored), class_="icl-prompt")
    inside, between, _ = prompts.layout.separators
    end = tag("span", between.replace("\n", "↵"), class_="icl-separator")
    k_kept = prompts.prompt(item).k_kept
    examples = [*prompts.demos(item), prompts.example(item)]
    originals = examples
    if unchanged:  # a user's variant may have more demonstrations than it was given
        added = [Example("", "", ())] * k_kept
        originals = [*[*unchanged.demos(item), *added][:k_kept], unchanged.example(item)]
    lines = [tag("div", tag("mark", template.instruction), end)] if template.instruction else []
    plain_template = unchanged.layout.template if unchanged else template
    for i, (example, original) in enumerate(zip(examples, originals, strict=True)):
        texts = template.wrap(example.input, example.output)
        plain_texts = plain_template.wrap(original.input, original.output)
        pieces = [
            tag("mark", new or "∅") if new != old else tag("span", new)
            for new, old in zip(texts, plain_texts, strict=True)
        ]
        first, second = pieces if prompts.layout.method == "direct" else pieces[::-1]
        second = tag("span", tag("span", inside.replace("\n", "↵"), class_="icl-separator"), second)
        lines.append(tag("div", first, tag("u", second)) if i == k_kept else tag("div", first, second, end))
    return tag("div", *lines, class_="icl-prompt")


def line_breaks(shown: Markup) -> str:
    """What a caption must say of the lines of `prompt_html`."""
    seen = "a line break only at ↵" if "↵" in shown else "them run on, with no line break"
    return f"Each pair has a line of its own here, but the model sees {seen}."


def rows_of(job: Job, scores: pd.DataFrame) -> pd.DataFrame:
    return scores[(scores[CELL] == list(job.cell)).all(axis="columns")]


def with_gold_labels(job: Job, template: Template) -> Prompts:
    """What a variant's prompts are held against."""
    cell = job.cell._replace(variant="gold", template=template.name, corpus="")
    return replace(job, cell=cell, variant=VARIANTS["gold"], template=template).prompts


def _with_template(experiment: Experiment, template: Template | str, own_model: str | Model, task: str) -> Experiment:
    """A chat needs a chat model and the direct method, and a user's words may be meant for other tasks."""
    if isinstance(template, Template) and template.words:
        classes = [label.casefold() for label in tasks.load(task).classes]
        words = {label: word for label, word in template.words.items() if label.casefold() in classes}
        template = Template(**template.model_dump() | {"words": words})
    if not (TEMPLATES[template] if isinstance(template, str) else template).chat:
        return experiment.replace(templates=template)
    model = own_model if experiment.models == [own_model] else SMALL_CHAT_MODEL
    return experiment.replace(templates=template, methods="direct", models=model)


def _title(job: Job, experiment: Experiment) -> str:
    cell = job.cell
    parts = [side(cell.variant)]
    if len(experiment.selections) > 1:
        parts.append(side(cell.selection))
    if len(experiment.ks) > 1:
        parts.append(f"k = {cell.k}")
    if len(experiment.templates) > 1:
        parts.append(f"{cell.template} template")
    return ", ".join(parts)


def prompts(
    like: Experiment,
    variants: Sequence[Any],
    *,
    task: str = "bundled-sentiment",
    small_model: str = "openai-community/gpt2",
    selections: Sequence[str] = ("balanced",),
    ks: Sequence[int] = (8,),
    templates: Sequence[Any] = ("minimal",),
    n_eval: int = 12,
    device: str = "auto",
    dtype: str = "float32",
) -> None:
    """One card for each variant, with the first seed of `like`, and its first model unless that is a published one."""
    experiment = like.replace(
        models=example_model(like, small_model),
        methods="channel" if like.methods == ["channel"] else "direct",
        seeds=like.seeds[0],
        tasks=task,
        selections=selections,
        variants=variants,
        ks=ks,
        templates=templates,
        n_eval=n_eval,
        items=None,
        kinds=["classification", "multi-choice"],
    )
    parts = [_with_template(experiment, template, like.models[0], task) for template in experiment.templates]
    with notes():
        scores = run(*parts, device=device, dtype=dtype)
    names, cards = short_names(scores["model"].unique()), []
    settings: list[str] = []
    for job in jobs_of(parts, dtype):
        plain = None if job.template.chat else with_gold_labels(job, TEMPLATES["minimal"])
        setting = f"{names[job.cell.model]}, {job.cell.method} scoring"
        if setting not in settings:
            settings.append(f"in chat, {setting}" if job.template.chat and settings else setting)
        right = tag("b", f"{predict(rows_of(job, scores))['correct'].sum()} of {n_eval}")
        outcome = tag("p", "With such a prompt, the model gets ", right, " items right.")
        title = tag("strong", _title(job, experiment))
        cards.append(tag("div", title, prompt_html(job.prompts, job.items[0], plain), outcome))
    shown = tag("div", *cards, class_="icl-cards")
    caption = (
        f"An illustration, not a measurement: {'; '.join(dict.fromkeys(settings))}, on the model-labelled task {task}. "
        "The set-up was picked for what it shows in the published book; the draw is the first seed's, and the item its "
        f"first. Underlined text is scored, and marked text is changed. {line_breaks(shown)}"
    )
    if "turns" in scores["separators"].tolist():
        caption += " A chat is shown exactly as the model sees it."
    show(shown, tag("p", caption, class_="icl-caption"))


def one_prompt(job: Job, item: int) -> None:
    show(tag("p", tag("strong", job.cell.method.capitalize())), prompt_html(job.prompts, item))


def completions(summary: str, entries: Sequence[tuple[str, str, str]]) -> None:
    """Folded cards, each with a title, a prompt, and what a model wrote after it."""
    cards = [
        tag("div", tag("strong", title), tag("div", prompt, " ", tag("mark", written or "∅"), class_="icl-prompt"))
        for title, prompt, written in entries
    ]
    show(folded(summary, tag("div", *cards, class_="icl-cards")))


def token_tree(job: Job) -> None:
    """Draw the requests of a job's items as one tree, below their shared demonstrations."""
    _, requests = job.prompts.build(job.items)
    # One more token for each, so that the last ones are drawn too.
    tree = TokenTree.of([request._replace(target=(*request.target, 0)) for request in requests])
    targets = {request.context + request.target[:n] for request in requests for n in range(1, len(request.target) + 1)}
    words, depths, scored = [f"{tree.trunk} shared tokens"], [0], [False]
    path = tree.token[: tree.trunk].tolist()
    for token, depth in zip(tree.token[tree.trunk :].tolist(), tree.depth[tree.trunk :].tolist(), strict=True):
        path[depth:] = [token]
        words.append(job.prompts.tokenizer.decode([token]).replace("\n", "↵").strip() or "␣")
        depths.append(depth - tree.trunk + 1)
        scored.append(tuple(path) in targets)
    drawn = plot.token_tree(pd.DataFrame({"token": words, "depth": depths, "scored": scored}))
    drawn.suptitle(f"{len(requests)} requests as one tree")
    caption = (
        f"{job.cell.method.capitalize()} scoring of {len(job.items)} items. Bold tokens are scored. The model reads "
        f"{len(TokenTree.of(requests).token):,} tokens, where one request at a time takes "
        f"{sum(len(r.context) + len(r.target) - 1 for r in requests):,}."
    )
    show(figure("tree", drawn, caption), metadata={FIGURE: "tree"})
