"""Tidy frames to figures, in one theme. Each function draws one panel, narrow enough for a phone."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from icl.analysis.summaries import AVERAGE

# Okabe and Ito's colours and Paul Tol's, which stay apart for colour-blind readers.
COLOURS = {
    "none": "#999999",
    "gold": "#E69F00",
    "random": "#0072B2",
    "ood": "#CC79A7",
    "english-words": "#009E73",
    "labels-only": "#882255",
    "no-labels": "#56B4E9",
    "constant-label": "#D55E00",
    "repeated-input": "#332288",
    "true-distribution": "#44AA99",
    "permuted": "#AA4499",
    "english-words-gold": "#999933",
}
INK = "#222222"
_THEME: Any = sns.axes_style("whitegrid") | {
    "font.family": "DejaVu Sans",
    "font.size": 10,
    "axes.titlesize": 11,
    "grid.color": "#E6E6E6",
    "text.parse_math": False,  # names come from users, and a dollar sign is not mathematics
}


@contextmanager
def _panel(title: str, width: float = 4.2, height: float = 3.6) -> Iterator[tuple[Figure, Axes]]:
    with mpl.rc_context(_THEME):
        figure = Figure(figsize=(width, height), layout="constrained")
        axes = figure.subplots()
        figure.suptitle(textwrap.fill(title, int(width * 11)), fontsize=11)
        yield figure, axes
        sns.despine(ax=axes, left=True)
        handles, labels = axes.get_legend_handles_labels()
        entries = dict(zip(labels, handles, strict=True))
        if entries:
            columns = 4 if max(map(len, entries)) < 8 else 3 if max(map(len, entries)) < 14 else 2
            figure.legend(
                list(entries.values()),
                list(entries),
                loc="outside lower center",
                ncols=columns,
                frameon=False,
                fontsize=9,
                columnspacing=1.2,
                handlelength=1.4,
                handletextpad=0.5,
            )


def _errors(rows: pd.DataFrame, value: str) -> Any:
    return np.array([rows[value] - rows["low"], rows["high"] - rows[value]], dtype=float).clip(0)


def _metric(rows: pd.DataFrame) -> str:
    metric = str(rows["metric"].iloc[0])
    return metric[0].upper() + metric[1:]


def bars(summary: pd.DataFrame, variants: Sequence[str], title: str) -> Figure:
    """Scores as bars: a group for each value of the column `setting`, and in it a bar for each variant."""
    settings = list(summary["setting"].unique())
    variants = [variant for variant in variants if variant in set(summary["variant"])]
    step = 0.84 / len(variants)
    with _panel(title, width=max(4.2, 1.05 * len(settings)), height=3.6 + 0.1 * len(variants)) as (figure, axes):
        for i, variant in enumerate(variants):
            rows = summary[summary["variant"] == variant]
            x = rows["setting"].map(settings.index) - 0.42 + (i + 0.5) * step
            axes.bar(x, rows["score"], step, color=COLOURS.get(variant, INK), label=variant)
            axes.errorbar(x, rows["score"], _errors(rows, "score"), fmt="none", ecolor=INK, elinewidth=1)
        for i, (_, rows) in enumerate(summary.groupby("setting", sort=False)):
            axes.hlines(rows["chance"].mean(), i - 0.46, i + 0.46, INK, ":", label="chance", linewidth=1.3)
        axes.set_xticks(range(len(settings)), settings, fontsize=9)
        axes.set(ylabel=f"{_metric(summary)} (%)", ylim=(0, min(axes.get_ylim()[1], 105)))
        axes.grid(axis="x", visible=False)
    return figure


def lines(summary: pd.DataFrame, x_label: str, title: str) -> Figure:
    """Scores against the column `x`: a line for each value of `line`. `tick` labels x. `none` is drawn as a level."""
    none, rest = summary[summary["variant"] == "none"], summary[summary["variant"] != "none"]
    with _panel(title) as (figure, axes):
        span, count = np.ptp(rest["x"].to_numpy()) or 1, rest["line"].nunique()
        for i, (line, rows) in enumerate(rest.sort_values("x", kind="stable").groupby("line", sort=False)):
            x = rows["x"] + (i - (count - 1) / 2) * span / 40
            colour = COLOURS.get(str(line), INK)
            axes.errorbar(x, rows["score"], _errors(rows, "score"), color=colour, marker="osD"[i % 3], label=line)
        if len(none):
            axes.axhline(none["score"].mean(), color=COLOURS["none"], linewidth=2, label="none")
        axes.axhline(summary["chance"].mean(), color=INK, linestyle=":", linewidth=1.3, label="chance")
        ticks = rest.drop_duplicates("x")
        axes.set_xticks(ticks["x"], ticks["tick"])
        axes.set(xlabel=x_label, ylabel=f"{_metric(summary)} (%)")
        axes.grid(axis="x", visible=False)
    return figure


def forest(differences: pd.DataFrame, x_label: str, title: str) -> Figure:
    """A difference and its interval for each task, with the average last."""
    is_average = differences["task"] == AVERAGE
    rows = pd.concat([differences[~is_average].sort_values("difference", ascending=False), differences[is_average]])
    with _panel(title, height=1.3 + 0.22 * len(rows)) as (figure, axes):
        y = -np.arange(len(rows))
        axes.axvline(0, color=INK, linewidth=1)
        axes.errorbar(rows["difference"], y, xerr=_errors(rows, "difference"), fmt="o", color="#555555", markersize=4)
        axes.plot(rows["difference"].iloc[-1], y[-1], "D", color=INK, markersize=7)
        axes.set_yticks(y, [name if len(name) < 28 else f"…{name[-26:]}" for name in rows["task"]], fontsize=8.5)
        axes.set(xlabel=f"{x_label}\n({rows['metric'].iloc[0]}, points)", ylim=(y[-1] - 0.7, 0.7))
        axes.xaxis.set_major_locator(MaxNLocator(5))
    return figure


def token_tree(tokens: Sequence[str], depth: Sequence[int], scored: Sequence[bool], title: str) -> Figure:
    """A tree given depth first, drawn downwards. Each branch starts a new column."""
    columns = np.cumsum([0, *(np.diff(depth) <= 0)])
    size = max(4.2, 0.75 * (columns[-1] + 1)), 0.6 + 0.34 * (max(depth) + 1)
    with _panel(title, *size) as (figure, axes):
        last_at: dict[int, int] = {}
        for token, y, x, is_scored in zip(tokens, depth, columns, scored, strict=True):
            if y:
                axes.plot([last_at[y - 1], last_at[y - 1], x, x], [y - 1, y - 0.5, y - 0.5, y], color=COLOURS["none"])
            box = {"boxstyle": "round,pad=0.2", "fc": "#FCE3AE" if is_scored else "#EEEEEE", "ec": "none"}
            axes.text(
                x, y, token, ha="center", va="center", fontsize=8.5, bbox=box, weight="bold" if is_scored else None
            )
            last_at[y] = x
        axes.set(xlim=(-0.7, columns[-1] + 0.7), ylim=(max(depth) + 0.5, -0.5))
        axes.set_axis_off()
    return figure


def png(figure: Figure) -> bytes:
    """On white, so that it reads the same in the dark theme."""
    file = io.BytesIO()
    with mpl.rc_context(_THEME):
        figure.savefig(file, format="png", dpi=200, facecolor="white", metadata={"Software": None})
    return file.getvalue()
