"""Many differences at a glance: each on one line, as its average or as a dot for each task."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from icl.analysis.pairing import AVERAGE
from icl.common.errors import IclError
from icl.common.words import in_words, number, short_names, side
from icl.plot import frames, theme
from icl.plot import paper as the_paper
from icl.plot.theme import COLOURS, INK

Panel = tuple[Axes, pd.DataFrame]


def by_comparison(*differences: pd.DataFrame, paper: pd.DataFrame | None = None) -> Figure:
    """Draw each average difference on a line of its own, with its 95% interval.

    Each method and kind of task has a panel. A line is named by whatever sets it apart: its comparison, model or k.

    Args:
        *differences: What `icl.compare` or `icl.slope` returned.
        paper: What `paper_scores` returned. Where it has both sides of a line, its difference is marked there.

    Returns:
        The figure.

    Example:
        >>> scores = icl.Experiment(tasks="paper", methods="channel").run()
        >>> gains = [icl.compare(scores, variant, "none") for variant in ("gold", "random")]
        >>> figure = plot.by_comparison(*gains, paper=plot.paper_scores(3, "GPT-2 Large"))
        >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
        ['correct labels', 'random labels']
    """
    rows = _lines(differences)
    paper = the_paper.comparable(paper, rows)
    if paper is not None:
        paper = the_paper.by_its_own_draw(paper, rows["comparison"])
    with _panels(rows[rows["task"] == AVERAGE]) as (figure, panels):
        for axes, own in panels:
            for i in range(len(own)):
                line = own.iloc[[i]]
                draw_line(axes, line.iloc[0].to_dict())
                for cited in _cited(paper, line, rows):
                    [model] = cited["model"]
                    style = the_paper.styles(paper)[model]
                    label = f"{model} (paper)"
                    axes.plot(cited["difference"], line["y"] - 0.25, color=INK, linestyle="", label=label, **style)
                    figure.rows += (cited.assign(task=AVERAGE, **line.filter(["comparison", "k", "template"]).iloc[0]),)
                    figure.cites_paper = True
    return figure


def across_tasks(*differences: pd.DataFrame) -> Figure:
    """Draw a dot for each task's difference, beside their average, and name the largest.

    The panels and lines are those of `by_comparison`. `by_task` has each task's name and interval.

    Args:
        *differences: What `icl.compare` or `icl.slope` returned.

    Returns:
        The figure.

    Example:
        >>> scores = icl.Experiment(tasks="paper", methods="channel").run()
        >>> len(plot.across_tasks(icl.compare(scores, "gold", "random")).axes)
        2
    """
    with _panels(_lines(differences)) as (figure, panels):
        for axes, own in panels:
            single, averages = own[own["task"] != AVERAGE], own[own["task"] == AVERAGE]
            axes.plot(single["difference"], single["y"], "o", color=COLOURS["none"], alpha=0.6, label="one task")
            axes.plot(averages["difference"], averages["y"], "D", color=INK, label="their average")
            for largest in single.sort_values("difference").drop_duplicates("y", keep="last").itertuples():
                name = short_names([largest.task])[largest.task][-26:]
                is_far_right = largest.difference > sum(axes.get_xlim()) / 2
                _write_above(axes, name, largest.difference, largest.y, "right" if is_far_right else "left")
    return figure


def _lines(differences: tuple[pd.DataFrame, ...]) -> pd.DataFrame:
    """One frame, with each row's `label` and `colour`, and the words for the `axis`."""
    if not differences:
        raise IclError("There is nothing to draw. Pass one or more frames that icl.compare returned.")
    rows = pd.concat([frames.checked(one, "difference", "compare") for one in differences], ignore_index=True)
    rows = frames.with_settings(rows, on_axis="method")
    frames.one_each(
        rows, [name for name in ("kind", "method", "metric", "comparison", "variant", "task") if name in rows]
    )

    # Where the comparisons have a side in common, the axis names it, and each line the other.
    first, _, second = (rows["comparison"].str.partition(" − ")[i] for i in range(3))
    if rows["comparison"].nunique() == 1:
        told, axis = pd.Series("", index=rows.index), in_words(rows["comparison"].iloc[0])
    elif second.nunique() == 1 and second.iloc[0]:
        told, axis = first, f"gain over {side(second.iloc[0])}"
    elif first.nunique() == 1:
        told, axis = second, f"loss against {side(first.iloc[0])}"
    else:
        told, axis = rows["comparison"], "difference"
    variants = rows["variant"].fillna("") if "variant" in rows else [""] * len(rows)
    names = zip(rows["setting"], told.map(in_words), map(side, variants), strict=True)
    labels = [", ".join(filter(None, [*setting, *others])) or "average" for setting, *others in names]
    colours = told.map(COLOURS).fillna(second.map(COLOURS)).fillna(INK)
    return rows.assign(label=labels, colour=colours, axis=axis)


def _in_lines(label: str) -> str:
    return "\n".join(textwrap.fill(part, 25) for part in label.split(", "))


@contextmanager
def _panels(rows: pd.DataFrame) -> Iterator[tuple[theme.BookFigure, list[Panel]]]:
    """A panel for each method, kind and metric, with its rows. Their `y` is the place of their label."""
    if not (rows["task"] == AVERAGE).any():
        raise IclError("This figure needs the averages over tasks. Keep their rows, or draw single tasks with by_task.")
    parts, titles = [], []
    rows = rows.sort_values("kind", kind="stable")
    for _, own in rows.groupby([name for name in ("kind", "method", "metric") if name in rows], sort=False):
        places = {label: -i for i, label in enumerate(own["label"].unique())}
        parts.append(own.assign(y=own["label"].map(places)))
        method = f",\n{own['method'].iloc[0]} scoring" if "method" in own else ""
        metric = " (skill)" if own["metric"].iloc[0] == "skill" else ""
        titles.append(f"{own['kind'].iloc[0].capitalize()}{metric}{method}")
    lines = max(own["label"].nunique() for own in parts)
    tallest = max(len(_in_lines(label).splitlines()) for label in rows["label"])
    with theme.panels(titles, height=1.2 + max(0.42, 0.18 * tallest) * lines) as (figure, panels):
        for axes, title, own in zip(panels, titles, parts, strict=True):
            averages = own[own["task"] == AVERAGE]
            axes.axvline(0, color=INK, linewidth=1)
            axes.set_yticks(averages["y"], averages["label"].map(_in_lines), fontsize=9)
            unit = f"{frames.metric_name(own)}, in points"
            axes.set(xlabel=f"{textwrap.fill(own['axis'].iloc[0], 34)}\n{unit}", ylim=(own["y"].min() - 0.6, 0.7))
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            axes.grid(axis="y", visible=False)
            if axes is not panels[0]:
                axes.sharex(panels[0])
            figure.rows += (own,)
            figure.description += f"Dot plot. {frames.readings(title, averages['label'], averages['difference'])} "
        yield figure, list(zip(panels, parts, strict=True))


def _cited(paper: pd.DataFrame | None, line: pd.DataFrame, rows: pd.DataFrame) -> list[pd.DataFrame]:
    """The paper's differences for one line. A model that we ran too is marked on its own line alone."""
    ours = short_names(rows["model"].unique()) if "model" in rows else {}
    elsewhere = {name for model, name in ours.items() if model != line["model"].iloc[0]}
    return [cited for cited in the_paper.differences(paper, line) if cited["model"].iloc[0] not in elsewhere]


def draw_line(axes: Axes, line: dict[str, Any]) -> None:
    """A difference at the height `y`, with its interval and its number."""
    axes.plot([line["low"], line["high"]], [line["y"]] * 2, color=line["colour"], linewidth=2)
    axes.plot(line["difference"], line["y"], "o", color=line["colour"], markersize=7)
    _write_above(axes, number(line["difference"]), line["difference"], line["y"], "center")


def _write_above(axes: Axes, text: str, x: float, y: float, align: str) -> None:
    on_white = {"facecolor": "white", "edgecolor": "none", "pad": 0.4}
    axes.annotate(text, (x, y), (0, 7), textcoords="offset points", ha=align, fontsize=8.5, color=INK, bbox=on_white)
