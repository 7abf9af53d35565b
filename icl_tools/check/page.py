"""A report as HTML. The chapter shows these parts one by one, and `icl check` joins them into one page."""

from collections.abc import Iterable

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from icl import plot
from icl.analysis.intervals import Estimate
from icl.analysis.summaries import summarise
from icl.common.files import HOME
from icl.common.words import listing, number
from icl.experiment import Experiment, jobs_of
from icl.tasks import Task
from icl_tools.book.pages import html
from icl_tools.book.pages.html import table, tag
from icl_tools.book.pages.live import line_breaks, prompt_html, with_gold_labels
from icl_tools.book.pages.page import with_its_numbers
from icl_tools.book.pages.words import interval, provenance
from icl_tools.check.report import TERMS, WITHIN_EACH_METHOD, Report, differences, preview
from icl_tools.check.verdict import METHODS

TITLE = "Do my labels matter?"


def _paragraphs(texts: Iterable[object], **attributes: str) -> Markup:
    return Markup("").join(tag("p", text, **attributes) for text in texts)


def _recommendation(report: Report) -> Markup:
    parts = []
    for advised in report.recommendations:
        parts.append(_paragraphs([tag("strong", advised.headline), *advised.opening()]))
        if advised.command:
            parts.append(tag("pre", advised.command))
        parts.append(_paragraphs(advised.closing()))
    return Markup("").join(parts)


def _caption(report: Report) -> str:
    return (
        f"{provenance(report.scores)} Here they also cover the draw of the file's rows. A seed is one draw of test "
        "items and of k demonstrations, the labelled examples in the prompt. The model is never trained."
    )


def _table(report: Report) -> Markup:
    def explained(term: str) -> Markup:
        return tag("span", tag("strong", term), f": {TERMS[term]}")

    def cell(found: Estimate, signed: bool = False) -> Markup:
        return interval(found._asdict(), "value", signed)

    columns = list(report.results.values())
    rows: list[list[object]] = []
    for variant in columns[0].scores:
        rows.append([explained(variant), *(cell(result.scores[variant]) for result in columns)])
    for name in columns[0].baselines:
        rows.append([explained(name), *(number(result.baselines[name]) for result in columns)])
    for name in differences(columns[0]):
        rows.append([name, *(cell(differences(result)[name], signed=True) for result in columns)])
    metric = report.metric
    caption = f"Scores are {metric}: {TERMS[metric]}. The true value very likely (95%) lies in the range below each."
    return table([metric, *report.results], rows, caption)


def _verdicts(report: Report) -> Markup:
    """The table of scores, and for each method whether random labels cost it more than the margin."""
    methods = listing(METHODS[method] for method in report.scores["method"].unique())
    verdicts = [tag("li", f"{name}: {result.verdict}. {result.reason}") for name, result in report.results.items()]
    return _table(report) + tag("p", f"{WITHIN_EACH_METHOD} This was tried with {methods}.") + tag("ul", *verdicts)


def _exactly(read: str, scored: str) -> Markup:
    return tag("div", read, tag("u", scored), class_="icl-prompt")


def _what_was_read(task: Task, experiment: Experiment) -> Markup:
    seen = preview(experiment)
    caption = (
        f"One example as the model sees it. The underlined answer is scored, against these: {seen.listed_options()}"
    )
    example = _exactly(seen.read, seen.scored) + tag("p", caption, class_="icl-caption")
    return tag("p", task) + example + tag("p", seen.fit())


def _answers(report: Report) -> Markup:
    items = report.items[report.items["model"] == report.evidence[0].model].copy()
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
    caption = (
        "How often each answer was the true one, and how often it was given, over all seeds. A model that gives one "
        "answer to nearly everything has not understood the task, whatever its score."
    )
    return table(["", *frame.columns], rows, caption)


def _one_prompt(experiment: Experiment) -> Markup:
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
    return prompt + tag("p", caption, class_="icl-caption")


def whole(report: Report, notes: Iterable[str]) -> str:
    """One page, which needs no other file and no network."""
    drawn = plot.bars(report.widened(summarise(report.scores)))
    sections = {
        "The recommendation": _recommendation(report),
        "The scores": html.figure("scores", drawn, _caption(report)) + _verdicts(report),
        "What was read": _what_was_read(report.task, report.experiment) + _paragraphs(notes, class_="icl-note"),
        "What the model answered": _answers(report),
        "One whole prompt": _one_prompt(report.experiment),
    }
    parts = [tag("h2", heading) + tag("div", content, class_="icl") for heading, content in sections.items()]
    head = [
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", TITLE),
        tag("style", Markup((HOME / "book/_static/book.css").read_text(encoding="utf-8"))),
    ]
    body = tag("body", tag("h1", TITLE), *parts, class_="icl-alone")
    return "<!doctype html>\n" + str(tag("html", tag("head", *head), body, lang="en"))


# For the chapter.


def show_reading(task: Task, experiment: Experiment) -> None:
    html.show(_what_was_read(task, experiment))


def show_recommendation(report: Report) -> None:
    html.show(_recommendation(report), metadata={html.ANSWER: report.recommendations[0].headline})


def show_scores(drawn: Figure, report: Report) -> None:
    with_its_numbers(drawn, _caption(report), "scores")
    html.export_summary(report.as_frame())
    html.show(_verdicts(report))


def show_answers(report: Report) -> None:
    html.show(_answers(report))


def show_prompt(experiment: Experiment) -> None:
    html.show(_one_prompt(experiment))
