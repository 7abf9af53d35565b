"""Sentences that are made from a run. They say "inconclusive" when the interval does."""

from math import isnan
from typing import Any

import pandas as pd

from icl.analysis.intervals import Estimate
from icl.analysis.pairing import AVERAGE
from icl.analysis.summaries import compare, summarise
from icl.common.words import listing, number, short_names, side
from icl.pages.html import folded, show, tag
from icl.pages.words import with_settings


def _averages(rows: pd.DataFrame) -> list[Any]:
    """The rows that average over tasks, each with a `setting` that also names its kind of task."""
    rows = rows[rows["task"] == AVERAGE]
    return list(with_settings(rows.assign(method=rows["method"] + " " + rows["kind"])).itertuples())


def _reading(value: float, low: float, high: float, digits: int = 1, unit: str = "") -> str:
    ends = "no interval" if isnan(low) else f"{number(low, digits)} to {number(high, digits)}"
    return f"{number(value, digits, signed=not unit)}{unit}, {ends}"


def _tell(lead: str, rows: pd.DataFrame, up: str, down: str, column: str) -> None:
    """Sorts the averages by the side of zero that their interval is on. Many inconclusive ones are folded away."""
    prefix, digits = ("logprob_", 2) if column == "logprob" else ("", 1)
    found: dict[int, list[str]] = {1: [], -1: [], 0: []}
    for row in _averages(rows):
        value = Estimate(*(getattr(row, name) for name in (column, f"{prefix}low", f"{prefix}high")))
        found[value.sign].append(f"{row.setting} ({_reading(*value, digits)})")
    rest = []
    if len(found[0]) > 4:
        rest = [folded("The inconclusive settings", tag("ul", *(tag("li", place) for place in found[0])))]
        found[0] = [f"{'the other' if found[1] or found[-1] else 'all'} {len(found[0])} settings"]
    openings = {1: up, -1: down, 0: "The run is inconclusive"}
    text = " ".join(
        f"{openings[sign]} in {listing(places, '; ' if len(places) > 2 else ', ')}."
        for sign, places in found.items()
        if places
    )
    show(tag("p", tag("strong", f"{lead} "), text), *rest)


def difference(differences: pd.DataFrame, logprob: bool = False) -> None:
    """From a result of `compare`: where the first side beats the second, where it loses, and where it is unclear."""
    first, second = map(side, differences["comparison"].iloc[0].split(" − ", 1))
    first = first[0].upper() + first[1:]
    if logprob:
        up, down = (f"{first} make the right answer {how} likely than {second} do" for how in ("more", "less"))
    else:
        up, down = (f"{first} score {how} {second}" for how in ("above", "below"))
    lead = f"{first} against {second}, in {'nats' if logprob else 'points'}."
    _tell(lead, differences, up, down, "logprob" if logprob else "difference")


def gain_kept(shares: pd.DataFrame, variant: str) -> None:
    """From a result of `share_of_gain`."""
    rows = _averages(shares)
    clear = [f"{r.setting} ({_reading(r.share, r.low, r.high, 0, '%')})" for r in rows if not isnan(r.share)]
    unclear = [r.setting for r in rows if isnan(r.share)]
    text = f"It can be measured in {listing(clear)}. " if clear else ""
    if unclear:
        text += f"Gold labels do not clearly beat no demonstrations in {listing(unclear)}, so no share is given there."
    show(tag("p", tag("strong", f"The share of the gain that {side(variant)} keep. "), text))


def slope(slopes: pd.DataFrame) -> None:
    """From a result of `slope`."""
    for column, name in {"difference": "The score", "logprob": "The log-probability of the right answer"}.items():
        lead = f"{name}, from no label right to all right."
        _tell(lead, slopes, "It rises with correct labels", "It falls with correct labels", column)


def answer(scores: pd.DataFrame) -> None:
    """The main result in brief: for each setting, what demonstrations gain and what random labels lose."""
    gains, gaps = (_averages(compare(scores, "gold", other)) for other in ("none", "random"))
    helped, unhelped = [], []
    for gain, gap in zip(gains, gaps, strict=True):
        if Estimate(gain.difference, gain.low, gain.high).sign > 0:
            size = f"{number(abs(gap.difference))} {'below' if gap.difference > 0 else 'above'} gold ones"
            size += "" if Estimate(gap.difference, gap.low, gap.high).sign else ", which is within the noise"
            helped.append(
                f"In {gain.setting}, demonstrations add {number(gain.difference)} points, and random labels score "
                f"{size}."
            )
        else:
            unhelped.append(gain.setting)
    rest = [f"In {listing(unhelped)}, demonstrations do not clearly help."] if unhelped else []
    gold = _averages(summarise(scores[scores["variant"] == "gold"]))
    if guessing := [row.setting for row in gold if row.low <= row.chance]:
        rest.append(f"In {listing(guessing)}, even gold labels do not clearly beat guessing.")
    models = listing(short_names(scores["model"].unique()).values())
    show(tag("p", tag("strong", f"Rerun here with {models}. "), " ".join(helped + rest)))
