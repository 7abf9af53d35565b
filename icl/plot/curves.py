"""Scores against the share of correct labels, or against the number of demonstrations."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from icl.common.errors import IclError
from icl.common.words import side
from icl.plot import frames, theme
from icl.plot import paper as the_paper
from icl.plot.theme import COLOURS, INK
from icl.variants import percent_correct

Place = Callable[[pd.DataFrame], pd.DataFrame]  # adds `x` and `line`


def by_share(summary: pd.DataFrame, paper: pd.DataFrame | None = None) -> Figure:
    """Draw the score against the share of correct labels, with a panel for each setting and kind of task.

    Args:
        summary: What `icl.summarise` returned for `gold` and variants such as `correct-50`. Any other variant, such as
            `none`, is drawn as a level.
        paper: What `paper_scores(4)` returned. It is drawn in the panels whose method the paper used.

    Returns:
        The figure.

    Example:
        >>> variants = ["none", "gold", "correct-50", "correct-0"]
        >>> scores = icl.Experiment(tasks="ablation", variants=variants, methods="channel", seeds=[100, 13, 21]).run()
        >>> len(plot.by_share(icl.summarise(scores), paper=plot.paper_scores(4)).axes)
        2
    """

    def place(rows: pd.DataFrame) -> pd.DataFrame:
        x = rows["variant"].map(percent_correct).astype(float)
        return rows.assign(x=x, line="ours", tick=x.map("{:.0f}".format))

    return _curves(summary, paper, place, "", "Correct labels (%)")


def by_k(summary: pd.DataFrame, paper: pd.DataFrame | None = None) -> Figure:
    """Draw each variant's score against k, with a panel for each setting and kind of task.

    Where not all k demonstrations fitted the model's window, the mean number that did stands below.

    Args:
        summary: What `icl.summarise` returned. `none` is drawn as a level.
        paper: What `paper_scores(5)` returned. It is drawn in the panels whose method the paper used.

    Returns:
        The figure.

    Example:
        >>> scores = icl.Experiment(tasks="ablation", ks=[4, 8, 16], methods="channel", seeds=[100, 13, 21]).run()
        >>> len(plot.by_k(icl.summarise(scores), paper=plot.paper_scores(5, "MetaICL")).axes)
        2
    """

    def place(rows: pd.DataFrame) -> pd.DataFrame:
        k = rows["k"].astype(float)
        kept = rows.get("k_kept", k)
        fewer = kept.map("\n({:.1f} fit)".format).where(kept < k, "")
        return rows.assign(x=np.log2(k.where(k > 0)), line=rows["variant"], tick=rows["k"].astype(str) + fewer)

    return _curves(summary, paper, place, "k", "Demonstrations (k)")


def _curves(summary: pd.DataFrame, paper: pd.DataFrame | None, place: Place, on_axis: str, x_label: str) -> Figure:
    ours = frames.with_settings(frames.averages(summary), on_axis, always=["model", "method"])
    ours = place(frames.apart_by_tasks(ours))
    if ours["x"].isna().all():
        raise IclError(f"No row of this summary has a place on the axis “{x_label}”. Run more variants or ks.")
    frames.one_each(ours, ["kind", "metric", "task", "variant", "k"])
    paper = the_paper.comparable(paper, summary)
    colours = theme.colours(ours["variant"].unique()) | {"ours": INK}
    parts = {
        f"{title}\n{', '.join(setting)}": own
        for title, rows in frames.by_kind(ours)
        for setting, own in rows.groupby("setting", sort=False)
    }
    with theme.panels(list(parts)) as (figure, panels):
        for axes, (title, rows) in zip(panels, parts.items(), strict=True):
            _draw(axes, rows, colours)
            figure.rows += (rows,)
            if len(theirs := the_paper.beside(paper, rows)):
                theirs = place(theirs).dropna(subset="x")
                _cite(axes, theirs, colours, the_paper.styles(paper))
                figure.rows += (theirs[theirs["line"].isin(colours)],)
                figure.cites_paper = True
            axes.set(xlabel=x_label, ylabel=frames.axis_label(rows))
            labels = rows["variant"] + " at k = " + rows["k"].astype(str) + ","
            figure.description += f"Line chart. {frames.readings(title, labels, rows['score'])} "
    return figure


def _draw(axes: Axes, rows: pd.DataFrame, colours: dict[str, str]) -> None:
    points, levels = rows.dropna(subset="x").sort_values("x", kind="stable"), rows[rows["x"].isna()]
    span, lines = points["x"].max() - points["x"].min() or 1, points["line"].nunique()
    for i, (line, own) in enumerate(points.groupby("line", sort=False)):
        nudge = (i - (lines - 1) / 2) * span / 40  # so that whiskers do not hide each other
        whiskers = frames.errors(own, "score")
        axes.errorbar(
            own["x"] + nudge, own["score"], whiskers, color=colours[line], marker="os*"[i % 3], label=side(line)
        )
    for level in levels.itertuples():
        axes.axhline(level.score, color=colours[level.variant], linewidth=2, label=side(level.variant))
    axes.axhline(rows["chance"].mean(), color=INK, linestyle=":", linewidth=1.3, label="chance")
    ticks = points.drop_duplicates("x")
    axes.set_xticks(ticks["x"], ticks["tick"])
    axes.grid(axis="x", visible=False)


def _cite(axes: Axes, theirs: pd.DataFrame, colours: dict[str, str], styles: dict[str, dict[str, Any]]) -> None:
    """The paper's curves are dashed and hollow, with a marker for each of its models."""
    for model, rows in theirs.sort_values("x", kind="stable").groupby("model"):
        style = {"linestyle": "--", "linewidth": 1, **styles[model]}
        for line, own in rows[rows["line"].isin(colours)].groupby("line"):
            axes.plot(own["x"], own["score"], color=colours[line], **style)
        axes.plot([], [], color=COLOURS["none"], label=f"{model} (paper)", **style)
