"""The book's figures, each with a caption and alt text made from the run."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from icl.analysis.summaries import AVERAGE, compare, summarise
from icl.common.words import count, number, short_names, side
from icl.pages.html import figure, show
from icl.pages.runs import lacks
from icl.pages.words import provenance, with_settings
from icl.plot import figures


def _averages(scores: pd.DataFrame) -> pd.DataFrame:
    summary = summarise(scores)
    return summary[summary["task"] == AVERAGE]


def _panels(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """One panel for each model, method and kind of task."""
    names = short_names(table["model"].unique())
    for (model, method, kind), rows in table.groupby(["model", "method", "kind"], sort=False):
        yield f"{kind.capitalize()}: {names[model]}, {method}", rows


def _alt(title: str, labels: pd.Series, values: pd.Series) -> str:
    readings = (f"{' '.join(label.split())} {number(value)}" for label, value in zip(labels, values, strict=True))
    return f"{title}. {'; '.join(readings)}."


def bars(scores: pd.DataFrame, variants: Sequence[str], lead: str, name: str = "scores") -> None:
    """Average scores of `variants`, on the tasks that all of them were scored on."""
    if lacks(scores, variants):
        return
    scores = scores[scores["variant"].isin(variants)]
    conditions = scores.groupby(["variant", "template"]).ngroup()
    scores = scores[conditions.groupby([scores["model"], scores["task"]]).transform("nunique") == conditions.nunique()]
    averages = _averages(scores)
    ks = sorted(set(averages["k"]) - {0}) or [0]
    none = averages["variant"] == "none"  # stands beside every k
    averages = pd.concat([*(averages[none].assign(k=k) for k in ks), averages[~none]])
    panels = []
    for kind, rows in averages.groupby("kind"):
        rows, title = with_settings(rows, "\n"), f"{kind.capitalize()} ({count(rows['tasks'].max(), 'task')})"
        rows["setting"] = rows["setting"].str.replace(r"(?<=\w{4})[- ](?=\w)", "\n", regex=True)
        alt = _alt(f"Bar chart. {title}", rows["setting"] + " " + rows["variant"], rows["score"])
        panels.append((figures.bars(rows, variants, title), alt))
    show(figure(name, panels, f"{lead} Bars are averages over tasks. {provenance(scores)}"))


def percent_correct(variants: pd.Series) -> pd.Series:
    return variants.replace({"gold": "correct-100"}).str.extract(r"^correct-(\d+)$")[0].astype(float)


def dose(scores: pd.DataFrame, lead: str) -> None:
    """Average scores against the share of correct labels."""
    averages = _averages(scores).assign(x=lambda t: percent_correct(t["variant"]), line="with demonstrations")
    averages["tick"] = averages["x"].map("{:.0f}".format)
    panels = [
        (figures.lines(rows, "Correct labels (%)", title), _alt(f"Line chart. {title}", rows["variant"], rows["score"]))
        for title, rows in _panels(averages)
    ]
    show(figure("scores", panels, f"{lead} Points are averages over tasks. {provenance(scores)}"))


def k_curves(scores: pd.DataFrame, lead: str) -> None:
    """Average scores against k. Under each k stands the mean number of demonstrations that fit."""
    panels = []
    for title, rows in _panels(_averages(scores)):
        tick = [f"{k}\n({kept:.1f})" for k, kept in zip(rows["k"], rows["k_kept"], strict=True)]
        rows = rows.assign(x=np.log2(rows["k"].clip(lower=1)), line=rows["variant"], tick=tick)
        alt = _alt(f"Line chart. {title}", rows["variant"] + " at k = " + rows["k"].astype(str) + ":", rows["score"])
        panels.append((figures.lines(rows, "k asked for (and kept, on average)", title), alt))
    show(figure("scores", panels, f"{lead} Points are averages over tasks. {provenance(scores)}"))


def by_task(scores: pd.DataFrame, a: str, b: str, lead: str) -> None:
    differences = compare(scores, a, b)
    differences["task"] = differences["task"].map(short_names(differences["task"].unique()))
    label = f"{side(a)} − {side(b)}"
    panels = [
        (figures.forest(rows, label, title), _alt(f"Dot plot of {label}. {title}", rows["task"], rows["difference"]))
        for title, rows in _panels(differences.sort_values("kind", kind="stable"))
    ]
    warning = "With many tasks, about one interval in twenty misses its true value by chance."
    show(figure("by-task", panels, f"{lead} {provenance(scores[scores['variant'].isin([a, b])])} {warning}"))
