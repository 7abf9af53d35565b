"""Scores as bars."""

import textwrap
from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from icl.common.words import side
from icl.plot import frames, theme
from icl.plot import paper as the_paper
from icl.plot.theme import INK

MOST_GROUPS = 4  # in one panel, unless they all have one method


def bars(summary: pd.DataFrame, paper: pd.DataFrame | None = None) -> Figure:
    """Draw a bar for each variant, with its 95% interval and the level of chance.

    Each kind of task has a panel. Each model, method, template, k or other setting has its own group of bars.
    So have averages over different tasks, and their labels say so.

    Args:
        summary: What `icl.summarise` returned. Its averages are drawn; filter those out to draw single tasks.
        paper: What `paper_scores` returned. Its bars are hatched, and are drawn only beside the paper's own tasks.
            If the summary has `random-authors`, the paper's random labels in classification are drawn as those.

    Returns:
        The figure.

    Example:
        >>> summary = icl.summarise(icl.Experiment(tasks="paper").run())
        >>> figure = plot.bars(summary, paper=plot.paper_scores(3, "GPT-2 Large"))
        >>> title = figure.suptitle("Do labels matter?")
        >>> figure.savefig("labels.pdf")
    """
    ours = frames.averages(summary)
    paper = the_paper.comparable(paper, summary)
    ours = frames.with_settings(ours, always=["model", "method"] if paper is not None else ["method"])
    ours = frames.apart_by_tasks(ours)
    frames.one_each(ours, ["kind", "metric", "task", "variant"])
    colours = theme.colours(ours["variant"].unique())
    parts = list(_parts(ours, paper))
    most = max(len({*rows["setting"], *theirs["setting"]}) for _, rows, theirs in parts)
    width = max(theme.PANEL_WIDTH, 0.95 * most)
    with theme.panels([title for title, _, _ in parts], width, height=3.3) as (figure, panels):
        for axes, (title, rows, theirs) in zip(panels, parts, strict=True):
            drawn = _draw(axes, rows, theirs, colours)
            figure.rows += (drawn,)
            labels = drawn["setting"].map(", ".join) + ", " + drawn["variant"]
            figure.description += f"Bar chart. {frames.readings(title, labels, drawn['score'])} "
        top = min(max(axes.get_ylim()[1] for axes in panels), 105)
        bottom = min(axes.get_ylim()[0] for axes in panels) if (ours["metric"] == "skill").any() else 0
        for axes in panels:
            axes.set_ylim(bottom, top)
        figure.cites_paper = any(len(theirs) for _, _, theirs in parts)
        if figure.cites_paper:
            panels[-1].fill([], [], facecolor="white", edgecolor=INK, hatch="////", label="read from the paper")
    return figure


def _parts(ours: pd.DataFrame, paper: pd.DataFrame | None) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each panel's title, our rows and the paper's."""
    if paper is not None:
        paper = the_paper.by_its_own_draw(paper, ours["variant"])
        paper = paper[paper["variant"].isin(ours["variant"]) & paper["k"].isin([0, *ours["k"]])]
        if paper.loc[paper["k"] > 0, "k"].nunique() > 1:
            paper = paper[paper["k"].isin([0, 16])]  # `by_k` draws the others
    kinds = [(title, rows, the_paper.beside(paper, rows)) for title, rows in frames.by_kind(ours)]
    if all(len({*rows["setting"], *theirs["setting"]}) <= MOST_GROUPS for _, rows, theirs in kinds):
        yield from kinds
        return
    for title, rows, _ in kinds:
        for method, own in rows.groupby("method", sort=False):
            settings = [tuple(name for name in setting if name != method) for setting in own["setting"]]
            yield f"{title}, {method}", own.assign(setting=settings), the_paper.beside(paper, own)


def _draw(axes: Axes, ours: pd.DataFrame, theirs: pd.DataFrame, colours: dict[str, str]) -> pd.DataFrame:
    """Returns the rows that were drawn."""
    rows = pd.concat([ours, theirs]) if len(theirs) else ours
    methods = list(ours["method"].unique())
    settings = list(
        rows.sort_values("method", key=lambda own: own.map(methods.index), kind="stable")["setting"].unique()
    )
    variants = [variant for variant in colours if variant in set(ours["variant"])]
    present = set(zip(rows["setting"], rows["variant"], strict=True))
    step = 0.84 / len(variants)

    def x(part: pd.DataFrame) -> list[float]:
        """A group's bars stand side by side, with no hole for a variant that it lacks."""
        places = []
        for setting, variant in zip(part["setting"], part["variant"], strict=True):
            group = [name for name in variants if (setting, name) in present]
            places.append(settings.index(setting) + (group.index(variant) - (len(group) - 1) / 2) * step)
        return places

    for variant in variants:
        own, cited = ours[ours["variant"] == variant], theirs[theirs["variant"] == variant]
        axes.bar(x(own), own["score"], step, color=colours[variant], label=side(variant))
        axes.errorbar(x(own), own["score"], frames.errors(own, "score"), fmt="none", ecolor=INK, elinewidth=1)
        axes.bar(x(cited), cited["score"], 0.9 * step, color="white", edgecolor=colours[variant], hatch="////")
    for setting, own in ours.groupby("setting", sort=False):
        middle = settings.index(setting)
        axes.hlines(own["chance"].mean(), middle - 0.46, middle + 0.46, INK, ":", label="chance", linewidth=1.3)

    letters = max(11, 44 // len(settings))
    ticks = ["\n".join(textwrap.fill(name, letters) for name in setting) for setting in settings]
    axes.set_xticks(range(len(settings)), ticks, fontsize=8.5)
    axes.set_ylabel(frames.axis_label(ours))
    axes.grid(axis="x", visible=False)
    return rows
