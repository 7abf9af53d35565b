"""The paper's own scores, as read from the bars of its figures."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import pandas as pd

from icl import tasks
from icl.analysis.metrics import METRIC
from icl.analysis.pairing import AVERAGE
from icl.common.errors import IclError, unknown, warn
from icl.common.files import HOME
from icl.common.parameters import as_list

_DRAWN_IN = {8: 10, 9: 10}  # Figure 10 holds their bars too


def paper_scores(figure: int, models: Sequence[str] | str | None = None) -> pd.DataFrame:
    """Get the bars of one of the paper's figures, for the `paper` argument of the functions that draw.

    The paper prints no table of them. A program measured them from the figures' images, to about 0.2 points.

    Args:
        figure: 3, 4, 5, 6, 8, 9 or 10. The last three give the same bars.
        models: Which of the figure's models, as the paper names them. Default: all.

    Returns:
        A row for each bar, with `figure`, `model`, `tasks` (the group), `method`, `kind`, `template`, `variant`, `k`
        and `score`.

    Example:
        >>> plot.paper_scores(3, "GPT-2 Large")["score"].head(3).tolist()
        [30.0, 35.6, 33.9]
    """
    bars = pd.read_csv(HOME / "results" / "paper-figures.csv")
    known = sorted({*bars["figure"], *_DRAWN_IN})
    if figure not in known:
        raise IclError(f"The bars of Figure {figure!r} were not read. Choose from {', '.join(map(str, known))}.")
    bars = bars[bars["figure"] == _DRAWN_IN.get(figure, figure)]
    chosen = bars["model"].unique() if models is None else as_list(models)
    for model in set(chosen) - set(bars["model"]):
        raise unknown(f"model of Figure {figure}", model, bars["model"].unique())
    return bars[bars["model"].isin(chosen)].reset_index(drop=True)


def comparable(paper: pd.DataFrame | None, ours: pd.DataFrame) -> pd.DataFrame | None:
    """The paper's rows, unless `ours` are of tasks or a measure that they cannot stand beside."""
    if paper is None:
        return None
    if not isinstance(paper, pd.DataFrame) or not {"figure", "tasks", "score"} <= set(paper):
        raise IclError("paper should be what plot.paper_scores returned, as in paper=plot.paper_scores(3).")
    covered = {name for names in ours.get("task_names", ours["task"]).dropna() for name in str(names).split(", ")}
    if not covered | set(ours["task"]) <= {AVERAGE, *tasks.GROUPS["paper"]}:
        warn("These tasks are not the paper's, so its scores are not drawn beside them.")
        return None
    if not _by_its_measure(ours).all():
        warn(
            "The paper has only uncalibrated macro-F1 and multi-choice accuracy, so it is drawn beside no other score."
        )
    return paper


def _by_its_measure(ours: pd.DataFrame) -> pd.Series:
    is_calibrated = (ours["kind"] == "classification") & ours.get("calibrated", False)
    return (ours["metric"] == ours["kind"].map(METRIC)) & ~is_calibrated


def by_its_own_draw(paper: pd.DataFrame, ours: pd.Series) -> pd.DataFrame:
    """In classification all the paper's tasks share the luck of its random labels, as under our `random-authors`.

    So its bars take that name wherever one of `ours`, which are variants or comparisons, has it.
    """
    if "random-authors" not in set(ours.str.split(" − ").explode()):
        return paper
    is_shared = (paper["variant"] == "random") & (paper["kind"] == "classification")
    return paper.assign(variant=paper["variant"].mask(is_shared, "random-authors"))


def beside(paper: pd.DataFrame | None, ours: pd.DataFrame) -> pd.DataFrame:
    """Those of the paper's rows that belong in one panel, each with a `setting`."""
    is_alike = (ours["task"] == AVERAGE) & _by_its_measure(ours) & (ours.get("selection", "sampled") == "sampled")
    if paper is None or "method" not in ours or not is_alike.any():
        return pd.DataFrame(columns=["setting", "variant", "model", "k", "score"])
    columns = [name for name in ("kind", "method", "template") if name in ours]
    rows = paper.merge(ours[columns].drop_duplicates())
    telling = [name for name in columns if ours[name].nunique() > 1]
    settings = []
    for row in rows.to_dict("records"):
        size = sum(tasks.CATALOGUE[name].kind == row["kind"] for name in tasks.GROUPS[row["tasks"]])
        as_many = "tasks" in ours and (ours.loc[ours["task"] == AVERAGE, "tasks"] == size).all()
        settings.append(
            (row["model"], *(row[name] for name in telling), "(paper)" if as_many else f"(paper, {size} tasks)")
        )
    return rows.assign(setting=settings)


def differences(paper: pd.DataFrame | None, ours: pd.DataFrame) -> list[pd.DataFrame]:
    """For each of the paper's models that has both variants of our comparison, a row with their difference."""
    theirs = beside(paper, ours)
    if "k" in ours:
        theirs = theirs[theirs["k"].isin([0, *ours["k"]])]
    sides = str(ours["comparison"].iloc[0]).split(" − ") if "comparison" in ours else []
    found = []
    for model, own in theirs.groupby("model", sort=False):
        scores = own.set_index("variant")["score"]
        if len(sides) == 2 and set(sides) <= set(scores.index) and scores.index.is_unique:
            gap = scores[sides[0]] - scores[sides[1]]
            about = own[["figure", "model", "method", "kind"]].head(1)
            found.append(about.assign(task=f"{model} (paper)", difference=gap, is_ours=False))
    return found


def styles(paper: pd.DataFrame | None) -> dict[str, dict[str, Any]]:
    """A hollow marker for each of the paper's models, the same in every panel."""
    models = [] if paper is None else paper["model"].unique()
    return {model: {"marker": marker, "markerfacecolor": "white"} for model, marker in zip(models, cycle("D^vsPXh"))}
