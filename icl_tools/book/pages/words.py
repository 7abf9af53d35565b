"""Names, numbers and captions, worded the same way on every page."""

from math import isnan
from typing import Any

import pandas as pd
from markupsafe import Markup

from icl import tasks
from icl.analysis.intervals import MIN_SEEDS
from icl.cells import CELL
from icl.common.words import count, listing, number, short_names
from icl.store.published import published
from icl_tools.book.pages.html import tag


def with_settings(table: pd.DataFrame, joint: str = ", ") -> pd.DataFrame:
    """Adds `setting`: the method, and whatever else tells this table's rows apart."""
    models = table["model"].unique() if "model" in table else []  # a comparison between models has none
    parts = [table["model"].map(short_names(models))] if len(models) > 1 else []
    parts.append(table["method"])
    parts += [
        table[name] for name in ("template", "selection", "protocol") if name in table and table[name].nunique() > 1
    ]
    if "k" in table and table.loc[table["k"] > 0, "k"].nunique() > 1:
        parts.append(table["k"].map("k = {}".format))
    return table.assign(setting=[joint.join(values) for values in zip(*parts, strict=True)])


def interval(row: Any, column: str, signed: bool = False, unit: str = "") -> Markup:
    """A table cell: the value in `column`, and its interval in smaller type."""
    digits = 0 if unit == "%" else 1
    value, low, high = row[column], row["low"], row["high"]
    ends = "" if isnan(low) else tag("small", f"{number(low, digits)} to {number(high, digits)}")
    return tag("span", number(value, digits, signed), "" if isnan(value) else unit, " ", ends, class_="icl-number")


def _span(counts: pd.Series) -> str:
    return f"{counts.max():,}" if counts.min() == counts.max() else f"{counts.min():,} to {counts.max():,}"


def _seeds(scores: pd.DataFrame) -> str:
    """A few are named, if every prompt has them all."""
    seeds = scores["seed"].unique()
    each = scores.groupby([name for name in CELL if name != "seed" and name in scores])["seed"].nunique()
    if len(seeds) > 5 or each.min() < len(seeds):
        return f"{_span(each)} {'seeds' if each.max() > 1 else 'seed'}"
    return f"{'seeds' if len(seeds) > 1 else 'seed'} {listing(seeds)}"


def provenance(scores: pd.DataFrame, marks: str = "Whiskers") -> str:
    """What a figure rests on."""
    models, names, seeds = (scores[column].unique() for column in ("model", "task", "seed"))
    shown = listing(short_names(names).values()) if len(names) <= 3 else count(len(names), "task")
    items = scores.groupby(["task", "seed"])["item"].nunique()
    ks = listing(sorted(set(scores["k"]) - {0}) or [0])
    text = (
        f"{listing(short_names(models).values())} on {shown}; k = {ks}; {_seeds(scores)}; "
        f"{_span(items)} items for each task and seed; {listing(scores['protocol'].unique())} protocol."
    )
    if marks:
        text += f" {marks} are 95% intervals over seeds." if len(seeds) >= MIN_SEEDS else " Intervals need three seeds."
    if scores.groupby("model")["task"].nunique().nunique() > 1:
        text += " Not every model was run on every task."
    manifest = published().manifest
    if set(names) <= manifest["tasks"].keys():
        sampled = any(size < manifest["tasks"].get(task, {}).get("items", 0) for (task, _), size in items.items())
        if sampled:
            text += " The items are a sample, unlike the paper's."
    if set(names) & tasks.BUNDLED.keys():
        text += " The bundled tasks are model-labelled, and are not the paper's."
    return text
