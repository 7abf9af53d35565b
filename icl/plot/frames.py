"""Readying a tidy frame for a figure, so that rows which differ are never drawn as one."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from icl.analysis.pairing import AVERAGE
from icl.analysis.tidy import as_text
from icl.cells import CELL
from icl.common.errors import IclError
from icl.common.words import count, number, short_names

SETTINGS = [
    *("model", "method", "template", "selection", "k", "protocol"),
    *("dtype", "separators", "corpus", "rule", "calibrated"),
]
_WORDING = {"k": "k = {}", "separators": "{} separators", "corpus": "corpus {}", "rule": "{} loss"}


def checked(frame: pd.DataFrame, column: str, maker: str) -> pd.DataFrame:
    """The frame with its names as text, if it is one that `maker` returned."""
    if not isinstance(frame, pd.DataFrame) or not {column, "task", "kind", "metric"} <= set(frame):
        raise IclError(f"This figure needs a frame with the column {column!r}. Pass what icl.{maker} returned.")
    if frame.empty:
        raise IclError("The frame has no rows, so there is nothing to draw. Check how it was filtered.")
    names = [name for name in [*CELL, "task_names"] if name in frame and name not in ("k", "seed")]
    return as_text(frame.reset_index(drop=True), names)


def averages(summary: pd.DataFrame) -> pd.DataFrame:
    """The averages over tasks. A summary that was filtered to single tasks is drawn task by task."""
    summary = checked(summary, "score", "summarise")
    is_average = summary["task"] == AVERAGE
    return summary[is_average] if is_average.any() else summary


def _beside_each(rows: pd.DataFrame, column: str, blank: object) -> pd.DataFrame:
    """Rows to which a column does not apply, such as k to `none`, are repeated for each value of it."""
    is_blank = rows[column] == blank
    values = rows.loc[~is_blank, column].unique()
    if not len(values):
        return rows
    copies = [rows[is_blank].assign(**{column: value}) for value in values]
    return pd.concat([*copies, rows[~is_blank]]).sort_index(kind="stable")


def _names(rows: pd.DataFrame, column: str) -> pd.Series:
    if column == "calibrated":
        return rows[column].map({True: "calibrated", False: "uncalibrated"})
    values = rows[column].astype(str)
    if column in ("model", "corpus"):
        values = values.map(short_names(values.unique()))
    return values.map(_WORDING.get(column, "{}").format)


def with_settings(rows: pd.DataFrame, on_axis: str = "", always: Sequence[str] = ()) -> pd.DataFrame:
    """Adds `setting`: a tuple of names for whatever tells rows apart, other than the column `on_axis`."""
    rows = rows.reset_index(drop=True)
    if "corpus" in rows:
        rows = _beside_each(rows, "corpus", "")
    if "k" in rows and on_axis != "k":
        rows = _beside_each(rows, "k", 0)
    rows = rows.reset_index(drop=True)
    if "selection" in rows and (rows["selection"] != "sampled").any():
        always = [*always, "selection"]
    telling: list[str] = []
    for column in (name for name in SETTINGS if name in rows and name != on_axis):
        # A column that only follows from those before it, as separators do from the model, says nothing more.
        alike = rows.groupby([*telling, "kind"])[column].nunique()
        if alike.max() > 1 or column in always:
            telling.append(column)
    names = [_names(rows, column) for column in telling]
    return rows.assign(setting=list(zip(*names, strict=True)) if names else [()] * len(rows))


def scopes(averages: pd.DataFrame) -> pd.Series:
    """For each average, words for its tasks if another of its kind covers other tasks, and else nothing."""
    words = pd.Series("", index=averages.index)
    if "task_names" not in averages:
        return words
    for _, rows in averages[averages["task"] == AVERAGE].groupby("kind"):
        sizes = rows.groupby("task_names", sort=False)["tasks"].first()
        if len(sizes) > 1:
            for i, (names, size) in enumerate(sizes.items(), 1):
                which = f" (set {i})" if (sizes == size).sum() > 1 else ""
                words.loc[rows.index[rows["task_names"] == names]] = count(size, "task") + which
    return words


def apart_by_tasks(averages: pd.DataFrame) -> pd.DataFrame:
    """Averages over different tasks are not alike, so their tasks become a part of their `setting`."""
    pairs = zip(averages["setting"], scopes(averages), strict=True)
    return averages.assign(setting=[(*setting, scope) if scope else setting for setting, scope in pairs])


def one_each(rows: pd.DataFrame, columns: list[str]) -> None:
    if rows.duplicated([*columns, "setting"]).any():
        raise IclError("The frame has two rows for one place in the figure. Filter it to one summary or comparison.")


def by_kind(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each kind of task, or of each single task, and of each metric, with a title for them."""
    names = short_names(map(str, rows["task"].unique()))
    for (kind, task, _), own in rows.groupby(["kind", "task", "metric"]):
        sizes = sorted(own["tasks"].unique()) if "tasks" in own else []
        tasks = (
            f"{sizes[0]} to {sizes[-1]} tasks" if len(sizes) > 1 else count(sizes[0], "task") if sizes else "average"
        )
        yield f"{kind.capitalize()} ({tasks})" if task == AVERAGE else names[str(task)], own


def errors(rows: pd.DataFrame, value: str) -> NDArray[np.float64]:
    """The whiskers' lengths below and above."""
    return np.array([rows[value] - rows["low"], rows["high"] - rows[value]], dtype=float).clip(0)


def metric_name(rows: pd.DataFrame) -> str:
    metric = str(rows["metric"].iloc[0])
    is_calibrated = "calibrated" in rows and rows["calibrated"].all() and rows["kind"].iloc[0] == "classification"
    return f"{metric[0].upper()}{metric[1:]}{', calibrated' if is_calibrated else ''}"


def axis_label(rows: pd.DataFrame) -> str:
    return f"{metric_name(rows)} ({'points' if rows['metric'].iloc[0] == 'skill' else '%'})"


def readings(title: str, labels: pd.Series, values: pd.Series) -> str:
    """One panel's numbers in words."""
    each = "; ".join(f"{label} {number(value)}" for label, value in zip(labels, values, strict=True))
    return f"{', '.join(title.splitlines())}: {each}."
