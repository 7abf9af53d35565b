"""The book's tables. A few averages are shown. Many are folded away, as are the rows for single tasks."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup

from icl import variants
from icl.analysis.pairing import AVERAGE
from icl.common.words import count, in_words, number, short_names, side
from icl_tools.book.pages.html import SHORT, folded, show, table, tag
from icl_tools.book.pages.words import interval, with_settings


def show_rows(rows: pd.DataFrame, head: Sequence[str], cells: Callable[[Any], Sequence[object]], caption: str) -> None:
    """`cells` gives a row's cells. Rows are grouped by kind of task, or by task. Seeds are counted if they differ."""
    rows = with_settings(rows)
    seeds_differ = rows["seeds"].nunique() > 1
    names = short_names(rows["task"].unique())

    def body(part: pd.DataFrame, by: str) -> list[Any]:
        lines: list[Any] = []
        for (name, metric), group in part.groupby([by, "metric"], sort=by == "kind"):
            lines.append(tag("span", f"{names.get(name, name.capitalize())} ({metric})"))
            for setting, same in group.groupby("setting", sort=False):
                for i, row in enumerate(same.to_dict("records")):
                    line = ["" if i else setting, *cells(row)]
                    lines.append([*line, row["seeds"]] if seeds_differ else line)
        return lines

    head = ["Setting", *head, "Seeds"] if seeds_differ else ["Setting", *head]
    average = rows["task"] == AVERAGE
    averages = table(head, body(rows[average], "kind"), caption)
    if average.sum() > SHORT:
        averages = folded(f"The {average.sum()} averages over tasks", averages)
    show(averages, folded("Each task", table(head, body(rows[~average], "task"))))


def _collapsed(row: Any) -> str:
    return f"{row['collapsed']} of {row['runs']}" if row["collapsed"] else ""


def summary(summary: pd.DataFrame) -> None:
    def cells(row: Any) -> list[object]:
        baselines = number(row["chance"]), number(row["majority"])
        return [side(row["variant"]), interval(row, "score"), *baselines, _collapsed(row)]

    show_rows(
        summary,
        ["Prompt", "Score", "Chance", "Majority", "Collapsed"],
        cells,
        "Scores are in points, with 95% intervals; the option with the lowest mean loss per token is the prediction. "
        "Majority always gives the commonest answer. A collapsed run predicted one label for every item.",
    )


def comparisons(*differences: pd.DataFrame) -> None:
    """Results of `compare`, in one table."""
    if not differences:
        return
    rows = pd.concat(differences)
    rows["what"] = rows["comparison"].map(in_words)
    if "variant" in rows:
        rows["what"] += ", with " + rows["variant"].map(side)
    rows["what"] += rows["calibrated"].map({True: ", calibrated", False: ""})
    show_rows(
        rows,
        ["Difference", "Points", "Collapsed"],
        lambda row: [row["what"], interval(row, "difference", True), _collapsed(row)],
        "Differences are paired by seed and item, with 95% intervals. A collapsed run predicted one label for every "
        "item, so little could change its score.",
    )


def in_classification(*differences: pd.DataFrame) -> None:
    """As `comparisons`, without the multi-choice tasks. Calibration and skill change no difference there."""
    parts = [rows[rows["kind"] == "classification"] for rows in differences]
    comparisons(*(part for part in parts if len(part)))


def kept(scores: pd.DataFrame) -> None:
    """How many demonstrations fit, for the tasks in which some do not."""
    gold = scores[scores["variant"] == "gold"]
    means = gold.pivot_table(index=["model", "task"], columns="k", values="k_kept", sort=False).sort_index(axis=1)
    short = means[(means < means.columns).any(axis=1)]
    if short.empty:
        show(tag("p", f"No whole demonstration was dropped in these {count(gold['task'].nunique(), 'task')}."))
        return
    models, names = short_names(gold["model"].unique()), short_names(gold["task"].unique())
    rows = [[models[model], names[task], *map(number, row)] for (model, task), row in short.iterrows()]
    caption = "Demonstrations kept, averaged over seeds. Every other task keeps all k."
    show(table(["Model", "Task", *(f"k = {k}" for k in means.columns)], rows, caption))


def aspects() -> None:
    """What each variant keeps, from the table that the code itself runs on."""

    def row(name: str) -> list[Markup | str]:
        variant = variants.variant_named(name)
        return [tag("code", name), *("✓" if letter in variant.keeps else "" for letter in "FLIM"), variant.summary]

    show(
        table(
            ["Variant", "Format", "Labels", "Inputs", "Mapping", "The demonstrations hold"],
            map(row, [*variants.VARIANTS, "correct-50"]),
            "✓: kept. Format is the pairing of an input with a label; labels, the task's own label words; inputs, the "
            "task's own training inputs; mapping, labels that follow the same rule as the test's answers.",
        )
    )
