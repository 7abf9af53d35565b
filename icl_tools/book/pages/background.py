"""What the chapter on GPT-1 to GPT-3 shows. Everything is computed while the page is built."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import binomtest

from icl import tasks
from icl.common.errors import IclError
from icl.common.parameters import as_list
from icl.common.words import count, number, percentage, short_names
from icl.experiment import Experiment, jobs_of
from icl.models.checkpoint import Checkpoint
from icl.models.loading import load_model
from icl.models.names import source
from icl.models.options import RunOptions
from icl.models.tokenizer import Tokenizer
from icl.scoring import PlainScorer, Request
from icl.tasks import load as load_task
from icl_tools.book.pages import finetune, probes
from icl_tools.book.pages.html import folded, show, table, tag
from icl_tools.book.pages.live import rows_of
from icl_tools.book.pages.words import interval


@lru_cache(maxsize=3)
def _load(name: str, device: str) -> tuple[Any, Any]:
    checkpoint = Checkpoint(source(name, "direct"))
    return load_model(checkpoint, RunOptions(device=device)), checkpoint.tokenizer


def unload() -> None:
    """Free this chapter's models, since the kernel may go on to other notebooks."""
    _load.cache_clear()


def surprise(model: str, text: str, device: str = "auto") -> None:
    """Each token's loss, given the ones before it."""
    network, tokenizer = _load(model, device)
    ids = tokenizer.encode(text)
    losses = PlainScorer(network).score(
        [Request(tokenizer.begin + ids[:t], ids[t : t + 1]) for t in range(1, len(ids))]
    )
    rows = [
        [tag("code", tokenizer.backend.decode(token)), percentage(np.exp(-loss), 2), number(loss, 2)]
        for token, loss in zip(ids[1:], losses, strict=True)
    ]
    caption = (
        f"{short_names([model])[model]} reading “{text}” The first token has nothing before it, and is not scored."
    )
    show(table(["Token", "Probability", "Loss (nats)"], rows, caption))


def _perplexity(network: Any, tokenizer: Tokenizer, words: list[str]) -> float:
    """For each word after the first, of as many as fit the window."""

    def ids_of(n: int) -> tuple[int, ...]:
        return tokenizer.begin + tokenizer.encode(" ".join(words[:n]))

    fitting = bisect_right(range(1, len(words) + 1), tokenizer.window or inf, key=lambda n: len(ids_of(n)))
    context = ids_of(1)
    [loss] = PlainScorer(network).score([Request(context, ids_of(fitting)[len(context) :])])
    return float(np.exp(loss / (fitting - 1)))


def perplexity(models: Sequence[str], seed: int, sentences: int = 20, device: str = "auto") -> None:
    chance = np.random.RandomState(seed)
    texts = chance.choice(tasks.load_corpus(tasks.BUNDLED_CORPUS).sentences, sentences, replace=False).tolist()
    words = " ".join(texts).split()
    rows = []
    for model, name in short_names(as_list(models)).items():
        network, tokenizer = _load(model, device)
        orders = words, np.random.RandomState(seed).permutation(words).tolist()
        values = [f"{_perplexity(network, tokenizer, order):,.0f}" for order in orders]
        rows.append([name, f"{network.num_parameters() / 1e6:,.0f}M", *values])
    caption = f"Perplexity per word on {sentences} invented news sentences."
    show(table(["Model", "Parameters", "As written", "Words shuffled"], rows, caption))


def transformations(model: str, device: str = "auto") -> None:
    network, tokenizer = _load(model, device)
    review, question = load_task("bundled-sentiment").train[0], load_task("bundled-questions").train[0]
    examples: dict[str, tuple[str, Sequence[str], str]] = {
        "classification": (review.input, [], "the vector"),
        "entailment": ("The ferry left at noon.", ["A boat set off."], "the vector"),
        "similarity": ("Prices fell.", ["Goods got cheaper."], "the sum of the two"),
        "multiple choice": (question.input, question.options, "each, then a softmax over them"),
    }
    rows = []
    for kind, (first, others, use) in examples.items():
        sequences = finetune.transform(kind, first, others)
        with torch.no_grad():
            n, size = finetune.read(network, [tokenizer.begin + tokenizer.encode(s) for s in sequences])[0].shape
        lines = tag("div", *(tag("div", sequence) for sequence in sequences), class_="icl-prompt")
        rows.append([kind.capitalize(), lines, f"{count(n, 'vector')} of {size}; the head reads {use}"])
    show(table(["Task", "The model reads", "It gives"], rows, "Here < starts a sequence, $ delimits, and > ends it."))


def fine_tuned(in_context: pd.DataFrame, experiment: Experiment, device: str = "auto") -> pd.DataFrame:
    """Scores of a model trained on the very examples that each cell of `in_context` showed, and tested on its items."""
    frames, fits = [], []
    jobs = jobs_of([experiment])
    for job in (job for job in jobs if job.cell.k and job.cell.method == jobs[0].cell.method):
        cell, prompts, rows = job.cell, job.prompts, rows_of(job, in_context)
        network, tokenizer = _load(cell.model, device)
        demos = prompts.shared.varied
        examples = [*demos, *map(prompts.example, job.items)]
        ids = [
            tokenizer.begin + tokenizer.encode(*finetune.transform("classification", e.input))[-254:] for e in examples
        ]
        k, labels = len(demos), [demo.options.index(demo.output) for demo in demos]
        losses, fitted = finetune.fine_tune(network, ids[:k], labels, ids[k:], len(prompts.task.classes), cell.seed)
        frames.append(rows.assign(method="fine-tuned", nll=np.ravel(losses), target_tokens=1))
        fits.append(fitted)
    show(
        tag(
            "p",
            f"After {finetune.EPOCHS} epochs, the {len(fits)} models fit {np.mean(fits):.0%} of their training labels.",
        )
    )
    return pd.concat(frames, ignore_index=True)


def shots(models: Sequence[str], few: int, seed: int, device: str = "auto") -> None:
    if not 1 < few <= probes.MAX_SHOTS:
        raise IclError(f"few = {few} will not do. Choose from 2 to {probes.MAX_SHOTS} examples.")
    rows: list[Any] = []
    cards = []
    for model, name in short_names(as_list(models)).items():
        network, tokenizer = _load(model, device)
        if tokenizer.encode("a\nb") == tokenizer.encode("a b"):
            rows.append(tag("span", f"{name} is left out: its tokenizer has no line break to end an example with."))
            continue
        rows.append(tag("span", name))
        for title, probe in probes.PROBES.items():
            rows.append([title.capitalize()])
            for n in (0, 1, few):
                prompts, answers = probe.prompts(n, seed)
                written = probes.complete(network, tokenizer, prompts)
                right = sum(map(probes.is_right, written, answers))
                low, high = binomtest(right, len(answers)).proportion_ci(method="wilson")
                share = {"share": 100 * right / len(answers), "low": 100 * low, "high": 100 * high}
                rows[-1].append(interval(share, "share", unit="%"))
                text = tag("div", prompts[0], " ", tag("mark", written[0] or "∅"), class_="icl-prompt")
                cards.append(tag("div", tag("strong", f"{name}, {count(n, 'example')}"), text))
    caption = (
        f"Share of {probes.QUESTIONS} questions for which the first word written is right, with 95% Wilson "
        "intervals over the questions. The probes are model-labelled, and one draw of examples is used."
    )
    show(
        table(["Probe", "Zero-shot", "One-shot", f"{few}-shot"], rows, caption),
        folded("The first prompt of each, and what the model wrote", tag("div", *cards, class_="icl-cards")),
    )
