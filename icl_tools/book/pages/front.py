"""The figure of the front page and the README: what random labels cost, where the paper looked and elsewhere."""

import textwrap

import pandas as pd
from matplotlib.figure import Figure

from icl import tasks
from icl.analysis.claims import LITTLE
from icl.analysis.pairing import AVERAGE
from icl.analysis.summaries import compare
from icl.common.words import count, listing, number, short_names
from icl.plot import frames, paper, theme
from icl.plot.overview import draw_line
from icl.plot.theme import COLOURS, INK
from icl_tools.book.pages.page import with_its_numbers
from icl_tools.book.pages.words import provenance

_WHITE = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}


def _gaps(scores: pd.DataFrame, against: str) -> pd.DataFrame:
    return compare(scores, "gold", against).query("task == @AVERAGE")


def _as_in_the_paper(scores: pd.DataFrame) -> pd.DataFrame:
    """In classification, with the authors' own random labels if the run has them."""
    gaps = _gaps(scores, "random")
    if "random-authors" in set(scores["variant"]):
        gaps = pd.concat([_gaps(scores, "random-authors"), gaps.query("kind != 'classification'")])
    gaps = frames.with_settings(gaps.sort_values("kind", kind="stable"), always=["method"])
    return gaps.assign(label=gaps["kind"] + ", " + gaps["setting"].map(", ".join))


def _elsewhere(scores: pd.DataFrame) -> pd.DataFrame:
    gaps = _gaps(scores, "random")
    names = gaps["model"].map(short_names(gaps["model"].unique()))
    return gaps.assign(label=names.where(gaps["selection"] == "sampled", names + ", examples like the question"))


def costs(scores: pd.DataFrame, classic: pd.DataFrame | None) -> Figure:
    """`scores` are on the paper's tasks, and their last model is drawn. `classic` are on the tasks of that name."""
    model = scores["model"].iloc[-1]
    ours = _as_in_the_paper(scores[scores["model"] == model])
    where = "the paper's tasks" if set(scores["task"]) <= tasks.PAPER.keys() else "the run's tasks"
    groups = {f"{short_names([model])[model]} on {where}": ours}
    if classic is not None:
        groups["Four tasks that models can learn (direct)"] = _elsewhere(classic)
    theirs = paper.comparable(paper.paper_scores(3, "GPT-2 Large"), ours)
    if theirs is not None:
        theirs = paper.by_its_own_draw(theirs, ours["comparison"])

    height = 0.9 + sum(0.45 * (len(rows) + 1) for rows in groups.values())
    with theme.panels(["What random labels cost"], width=5, height=height) as (figure, [axes]):
        _, bound = LITTLE
        axes.axvspan(0, bound, color="#EEEEEE", label=f"the paper's “0 to {bound}”")
        axes.axvline(0, color=INK, linewidth=1)
        labels: dict[int, str] = {}
        y = 0
        for heading, rows in groups.items():
            axes.annotate(heading, (0.02, y - 0.15), xycoords=("figure fraction", "data"), weight="bold", bbox=_WHITE)
            for i in range(len(rows)):
                y -= 1
                line = rows.iloc[[i]]
                labels[y] = textwrap.fill(line["label"].iloc[0], 24)
                draw_line(axes, line.iloc[0].to_dict() | {"y": y, "colour": COLOURS["random"]})
                for cited in paper.differences(theirs, line) if rows is ours else []:
                    axes.plot(
                        cited["difference"], y - 0.27, "D", color=INK, mfc="white", label="the paper's GPT-2 Large"
                    )
                    figure.rows += (cited.assign(task=AVERAGE),)
            y -= 1
            figure.rows += (rows,)
            figure.description += f"Dot plot. {frames.readings(heading, rows['label'], rows['difference'])} "
        axes.set_yticks(list(labels), list(labels.values()), fontsize=9.5)
        axes.set(xlabel="Points of score lost, out of 100", ylim=(y + 0.4, 0.5))
        axes.grid(axis="y", visible=False)
    return figure


def show_costs(scores: pd.DataFrame, classic: pd.DataFrame | None) -> None:
    caption = provenance(scores[scores["model"] == scores["model"].iloc[-1]], marks="Lines")
    if classic is not None:
        seeds = classic.groupby("selection", sort=False)["seed"].nunique()
        each = (f"{count(n, 'seed')} of {selection} examples" for selection, n in seeds.items())
        caption += f" The four tasks have {listing(each)}."
    if "random-authors" in set(scores["variant"]):
        own = scores[(scores["model"] == scores["model"].iloc[-1]) & (scores["kind"] == "classification")]
        fresh = listing(map(number, _gaps(own, "random")["difference"]))
        caption += f" In classification the random labels are the paper's own, and fresh ones cost {fresh}."
    caption += " The score is macro-F1 in classification, and accuracy in multi-choice."
    with_its_numbers(costs(scores, classic), caption, "scores")
