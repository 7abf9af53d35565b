"""The report on a user's own file."""

from typing import Any

import pandas as pd

from icl import plot
from icl.analysis.intervals import Estimate
from icl.analysis.metrics import METRIC
from icl.analysis.predictions import predict
from icl.check.verdict import VARIANTS, Answer, answers
from icl.common.words import number, short_names
from icl.pages.html import export_summary, figure, show, table, tag
from icl.pages.live import cell_of, prompt_html
from icl.pages.words import interval, provenance
from icl.reading.task import Reading
from icl.runs.published import published
from icl.runs.sources import Sources


def _cell(found: Estimate, signed: bool = False) -> Any:
    return interval(found._asdict(), "value", signed)


def _names(results: list[Answer]) -> list[str]:
    models = short_names(answer.model for answer in results)
    return [f"{models[a.model]}, {a.method}" if len(models) > 1 else a.method for a in results]


def report(reading: Reading, scores: pd.DataFrame, margin: float) -> None:
    task = reading.task
    results = answers(scores, len(task.train), len(task.test), margin)
    names = _names(results)
    show(
        tag("p", reading),
        *(
            tag("p", tag("strong", f"With {n} scoring: {a.verdict}. "), a.reason)
            for n, a in zip(names, results, strict=True)
        ),
    )
    summary = pd.DataFrame(
        {"setting": name, "variant": variant, "metric": METRIC[task.kind], "score": found.value}
        | {"low": found.low, "high": found.high, **answer.baselines, "verdict": answer.verdict}
        for name, answer in zip(names, results, strict=True)
        for variant, found in answer.scores.items()
    )
    summary = summary.assign(task=task.name)
    export_summary(summary)
    drawn = plot.bars(summary.assign(method=summary["setting"], kind=task.kind))
    caption = provenance(scores).replace("over seeds", "over seeds and over the draw of the file's rows")
    rows = [
        ["Gold − random", *(_cell(a.gap, True) for a in results)],
        ["Gold − none", *(_cell(a.gain, True) for a in results)],
        *([variant.capitalize(), *(_cell(a.scores[variant]) for a in results)] for variant in VARIANTS),
        *(
            [f"{name.capitalize()} baseline", *(number(a.baselines[name]) for a in results)]
            for name in ("chance", "majority")
        ),
    ]
    show(
        figure("scores", drawn, caption),
        table(
            [METRIC[task.kind], *names], rows, "In points, with 95% intervals. Differences are paired by seed and item."
        ),
    )


def predicted_labels(scores: pd.DataFrame) -> None:
    items = predict(scores[scores["model"] == scores["model"].iloc[0]])
    if items["kind"].iloc[0] == "multi-choice":
        items = items.assign(**{f"{c}_label": "option " + (items[c] + 1).astype(str) for c in ("gold", "predicted")})
    runs = dict(iter(items.groupby(["method", "variant"], sort=False)))
    columns = {"True": next(iter(runs.values()))["gold_label"].value_counts()}
    columns |= {" ".join(key): rows["predicted_label"].value_counts() for key, rows in runs.items()}
    counts = pd.DataFrame(columns).fillna(0).astype(int).sort_index()
    caption = "How often each answer was right, and how often it was given, over all seeds."
    show(table(["Answer", *counts.columns], [[label, *row] for label, row in counts.iterrows()], caption))


def one_prompt(reading: Reading, scores: pd.DataFrame) -> None:
    rows, sources = scores[scores["variant"] == "random"], Sources(published())
    sources.add(reading.task)
    cell = cell_of(rows)
    caption = (
        f"Random labels, {cell.method} scoring, seed {cell.seed}. Marked labels are wrong. Underlined text is scored."
    )
    prompt = prompt_html(
        sources.prompts(cell), int(rows["item"].iloc[0]), sources.prompts(cell._replace(variant="gold"))
    )
    show(prompt, tag("p", caption, class_="icl-caption"))
