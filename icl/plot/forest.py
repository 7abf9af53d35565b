"""A difference and its interval for each task, or for each model."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from icl.analysis.pairing import AVERAGE
from icl.common.errors import IclError
from icl.common.words import in_words, short_names
from icl.plot import frames, theme
from icl.plot import paper as the_paper
from icl.plot.theme import INK


def by_task(differences: pd.DataFrame, paper: pd.DataFrame | None = None) -> Figure:
    """Draw each task's difference with its 95% interval, and their average last.

    Each comparison, setting and kind of task has its own panel.

    Args:
        differences: What `icl.compare` or `icl.slope` returned.
        paper: What `paper_scores` returned. Where it has both sides, its average difference is drawn below ours.

    Returns:
        The figure.

    Example:
        >>> scores = icl.Experiment(tasks="paper", methods="channel").run()
        >>> figure = plot.by_task(icl.compare(scores, "gold", "random"), paper=plot.paper_scores(3, "GPT-2 Large"))
        >>> figure.axes[0].get_title()
        'Classification\\nGPT-2 124M, channel'
    """
    differences = frames.checked(differences, "difference", "compare")
    paper = the_paper.comparable(paper, differences)
    rows = frames.with_settings(differences, always=["model", "method"])
    parts = _by_panel(rows, "task")
    titles = [_title(own) for own in parts]
    tables = [pd.concat([_in_order(own), *the_paper.differences(paper, own)], ignore_index=True) for own in parts]
    return _forest(titles, tables)


def by_model(differences: pd.DataFrame, paper: pd.DataFrame | None = None) -> Figure:
    """Draw each model's average difference with its 95% interval.

    Each comparison, setting and kind of task has its own panel. If the models' tasks differ, their labels say so.

    Args:
        differences: What `icl.compare` or `icl.slope` returned.
        paper: What `paper_scores` returned. Each of its models that has both sides is drawn below ours.

    Returns:
        The figure.

    Example:
        >>> models = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"]
        >>> scores = icl.Experiment(models=models, tasks="ablation", methods="channel", seeds=[100, 13, 21]).run()
        >>> figure = plot.by_model(icl.compare(scores, "gold", "random"), paper=plot.paper_scores(3, "GPT-J"))
        >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
        ['GPT-2 124M', 'SmolLM2-135M', 'GPT-J (paper)']
    """
    differences = frames.checked(differences, "difference", "compare")
    paper = the_paper.comparable(paper, differences)
    rows = differences[differences["task"] == AVERAGE]
    if rows.empty or "model" not in rows:
        raise IclError("This figure needs each model's average. Compare variants, and keep the rows of the averages.")
    rows = rows.drop(columns=["separators", "dtype"], errors="ignore")  # a model may have its own
    rows = frames.with_settings(rows, on_axis="model", always=["method"])
    names = rows["model"].map(short_names(rows["model"].unique()))
    scopes = frames.scopes(rows)
    rows["task"] = names.where(scopes == "", names + ", " + scopes)
    parts = _by_panel(rows, "model")
    tables = []
    for own in parts:
        cited = the_paper.differences(paper, own.assign(task=AVERAGE))
        tables.append(pd.concat([own.assign(is_ours=True), *cited], ignore_index=True))
    return _forest([_title(own) for own in parts], tables)


def _by_panel(rows: pd.DataFrame, on_axis: str) -> list[pd.DataFrame]:
    apart = [name for name in ("kind", "metric", "comparison", "variant") if name in rows]
    frames.one_each(rows, [*apart, on_axis])
    return [own for _, own in rows.sort_values("kind", kind="stable").groupby([*apart, "setting"], sort=False)]


def _forest(titles: list[str], tables: list[pd.DataFrame]) -> Figure:
    """A panel for each table, and in it a line for each row, which `task` names."""
    with theme.panels(titles, height=1.1 + 0.2 * max(map(len, tables))) as (figure, panels):
        for axes, title, table in zip(panels, titles, tables, strict=True):
            _draw(axes, table)
            figure.rows += (table,)
            figure.cites_paper |= not table["is_ours"].all()
            figure.description += f"Dot plot. {frames.readings(title, table['task'], table['difference'])} "
        first_of_metric: dict[str, Axes] = {}
        for axes, table in zip(panels, tables, strict=True):  # panels of one metric are compared, so share a scale
            first = first_of_metric.setdefault(frames.metric_name(table[table["is_ours"]]), axes)
            if first is not axes:
                axes.sharex(first)
        for axes in panels:
            axes.autoscale(axis="x")
    return figure


def _title(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    names = [*first["setting"], *([first["variant"]] if "variant" in rows else [])]
    return f"{first['kind'].capitalize()}\n{textwrap.fill(', '.join(names), 26)}".strip()  # beside long task names


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    is_average = rows["task"] == AVERAGE
    rows = pd.concat([rows[~is_average].sort_values("difference", ascending=False), rows[is_average]])
    names = rows["task"].astype(str)
    return rows.assign(task=names.map(short_names(names)), is_ours=True)


def _draw(axes: Axes, table: pd.DataFrame) -> None:
    y, x = -np.arange(len(table)), table["difference"].to_numpy()
    is_ours, is_average = table["is_ours"].to_numpy(bool), (table["task"] == AVERAGE).to_numpy()
    axes.axvline(0, color=INK, linewidth=1)
    whiskers = frames.errors(table[is_ours], "difference")
    axes.errorbar(x[is_ours], y[is_ours], xerr=whiskers, fmt="o", color="#555555", markersize=4)
    axes.plot(x[is_average], y[is_average], "D", color=INK, markersize=7)
    axes.plot(x[~is_ours], y[~is_ours], "D", color=INK, markersize=6, markerfacecolor="white")
    axes.set_yticks(y, [name if len(name) < 28 else f"…{name[-26:]}" for name in table["task"]], fontsize=8.5)
    comparison = textwrap.fill(in_words(table["comparison"].iloc[0]), 34) if "comparison" in table else "Difference"
    unit = f"{frames.metric_name(table[is_ours])}, in points"
    axes.set(xlabel=f"{comparison}\n{unit}", ylim=(y[-1] - 0.7, 0.7))
    axes.xaxis.set_major_locator(MaxNLocator(5))
