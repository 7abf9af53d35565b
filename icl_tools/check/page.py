"""The report on a user's own file."""

import warnings
from typing import Any

import pandas as pd
from IPython import get_ipython
from markupsafe import Markup
from matplotlib.figure import Figure

from icl.analysis.intervals import Estimate
from icl.analysis.metrics import METRIC
from icl.analysis.predictions import predict
from icl.common.errors import IclWarning
from icl.common.words import listing, number, short_names
from icl.experiment import Experiment, jobs_of
from icl.reading.task import Reading
from icl_tools.book.pages.html import export_summary, show, table, tag
from icl_tools.book.pages.live import line_breaks, prompt_html, with_gold_labels
from icl_tools.book.pages.page import begin, with_its_numbers
from icl_tools.book.pages.words import interval, provenance
from icl_tools.check.preview import preview
from icl_tools.check.recommendation import METHODS, recommend
from icl_tools.check.report import TERMS, differences, options_of
from icl_tools.check.verdict import Answer, Evidence, answers, evidence_of


def _evidence(task: Reading, scores: pd.DataFrame) -> list[Evidence]:
    return evidence_of(scores, len(task.train), len(task.test), task.is_split)


def _answers(task: Reading, scores: pd.DataFrame, margin: float = 5) -> dict[str, Answer]:
    """By the name of their method, and of their model if there are several."""
    models = short_names(scores["model"].unique())
    named = {}
    for evidence in _evidence(task, scores):
        for answer in answers(evidence, margin):
            name = f"{models[answer.model]}, {answer.method}" if len(models) > 1 else answer.method
            named[name] = answer
    return named


def hold_notes() -> list[str]:
    """Keep the package's notes in a list until `what_was_read`, so that the page opens with its answer."""
    held: list[str] = []
    show_other = warnings.showwarning

    def hold(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is not IclWarning:
            show_other(message, category, *where, **more)
        elif str(message) not in held:
            held.append(str(message))

    if get_ipython():
        warnings.simplefilter("always", IclWarning)
        warnings.showwarning = hold
    return held


def recommendation(task: Reading, scores: pd.DataFrame, margin: float) -> None:
    for evidence in _evidence(task, scores):
        advised = recommend(evidence, margin)
        paragraphs = [tag("p", paragraph) for paragraph in advised.paragraphs()]
        show(tag("p", tag("strong", advised.headline)), *paragraphs)


def widened(summary: pd.DataFrame, task: Reading, scores: pd.DataFrame) -> pd.DataFrame:
    """The summary with intervals that also cover the draw of the file's rows."""
    summary = summary.copy()
    for answer in _answers(task, scores).values():
        is_setting = (summary["model"] == answer.model) & (summary["method"] == answer.method)
        for variant, found in answer.scores.items():
            summary.loc[is_setting & (summary["variant"] == variant), ["low", "high"]] = found.low, found.high
    return summary


def figure(drawn: Figure, scores: pd.DataFrame) -> None:
    caption = provenance(scores).replace("over seeds", "over seeds and over the draw of the file's rows")
    with_its_numbers(drawn, f"{caption} A seed is one draw of k demonstrations and of test items.", "scores")


def _export(task: Reading, results: dict[str, Answer]) -> None:
    rows = []
    for name, answer in results.items():
        for variant, found in answer.scores.items():
            setting = {"setting": name, "variant": variant, "metric": METRIC[task.kind]}
            score = {"score": found.value, "low": found.low, "high": found.high}
            rows.append(setting | score | answer.baselines | {"verdict": answer.verdict, "task": task.name})
    export_summary(pd.DataFrame(rows))


def _table(task: Reading, results: dict[str, Answer]) -> Markup:
    def explained(term: str) -> Markup:
        return tag("span", tag("strong", term), f": {TERMS[term]}")

    def cell(found: Estimate, signed: bool = False) -> Markup:
        return interval(found._asdict(), "value", signed)

    columns = list(results.values())
    rows: list[list[object]] = []
    for variant in columns[0].scores:
        rows.append([explained(variant), *(cell(answer.scores[variant]) for answer in columns)])
    for name in columns[0].baselines:
        rows.append([explained(name), *(number(answer.baselines[name]) for answer in columns)])
    for name in differences(columns[0]):
        rows.append([name, *(cell(differences(answer)[name], signed=True) for answer in columns)])
    metric = METRIC[task.kind]
    caption = f"Scores are {metric}: {TERMS[metric]}. The true value very likely (95%) lies in the range below each."
    return table([metric, *results], rows, caption)


def verdicts(task: Reading, scores: pd.DataFrame, margin: float) -> None:
    """The table of scores, and for each method whether random labels cost it more than the margin."""
    results = _answers(task, scores, margin)
    _export(task, results)
    paragraphs = []
    for name, answer in results.items():
        verdict = tag("strong", f"With {name} scoring: {answer.verdict}. ")
        paragraphs.append(tag("p", verdict, answer.reason))
    methods = listing(METHODS[method] for method in scores["method"].unique())
    show(_table(task, results), tag("p", f"Are random labels worse than correct ones? This was tried with {methods}."))
    show(*paragraphs)


def _exactly(read: str, scored: str) -> Markup:
    return tag("div", read, tag("u", scored), class_="icl-prompt")


def what_was_read(task: Reading, experiment: Experiment, notes: list[str]) -> None:
    seen = preview(experiment)
    example = _exactly(seen.read, seen.scored)
    caption = f"One example as the model sees it. The underlined answer is scored, against these: {options_of(seen)}"
    show(tag("p", task), example, tag("p", caption, class_="icl-caption"), tag("p", seen.fit()))
    begin()
    for note in notes:
        warnings.warn(note, IclWarning, stacklevel=1)


def predicted_labels(scores: pd.DataFrame) -> None:
    first_model = scores[scores["model"] == scores["model"].iloc[0]]
    items = predict(first_model)
    if items["kind"].iloc[0] == "multi-choice":
        for column in ("gold", "predicted"):
            items[f"{column}_label"] = "option " + (items[column] + 1).astype(str)
    counts = {}
    for (method, variant), run in items.groupby(["method", "variant"], sort=False):
        counts["True"] = run["gold_label"].value_counts()  # the same in every run
        counts[f"{method} {variant}"] = run["predicted_label"].value_counts()
    frame = pd.DataFrame(counts).fillna(0).astype(int).sort_index()
    if len(frame) < len(frame.columns):  # the longer side runs down the page
        frame = frame.T
    rows = [[label, *row] for label, row in frame.iterrows()]
    caption = "How often each answer was the true one, and how often it was given, over all seeds."
    show(table(["", *frame.columns], rows, caption))


def one_prompt(experiment: Experiment) -> None:
    job = jobs_of([experiment.replace(variants="random", seeds=experiment.seeds[0])])[0]
    cell, item, prompts = job.cell, job.items[0], job.prompts
    examples = [*prompts.shared.varied, *prompts.shared.items]
    might_be_cut = any(prompts.layout.full_length(example) > prompts.layout.demo_limit for example in examples)
    caption = f"Random labels, {cell.method} scoring, seed {cell.seed}. Underlined text is scored."
    if not might_be_cut:
        prompt = prompt_html(prompts, item, with_gold_labels(job, job.template))
        caption += f" Marked labels are wrong. {line_breaks(prompt)}"
    else:
        prompt = _exactly(*prompts.text(item))
    show(prompt, tag("p", caption, class_="icl-caption"))
