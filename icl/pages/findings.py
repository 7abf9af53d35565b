"""Sentences and verdicts that are made from a run. They say "inconclusive" when the interval does."""

from math import inf, isnan
from typing import Any

import pandas as pd
from markupsafe import Markup

from icl import tasks
from icl.analysis.claims import CLAIMS, Claim
from icl.analysis.intervals import Estimate
from icl.analysis.summaries import AVERAGE, compare, share_of_gain, slope, summarise
from icl.analysis.verdicts import NOT_MEASURED, judge
from icl.common.words import count, listing, number, short_names, side
from icl.pages.html import folded, show, table, tag
from icl.pages.plots import percent_correct
from icl.pages.runs import lacks
from icl.pages.words import interval, with_settings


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


def say(scores: pd.DataFrame, a: Any, b: Any, on: str = "variant", logprob: bool = False) -> None:
    """Where `a` beats `b`, where it loses, and where the run cannot tell."""
    if lacks(scores, [a, b], on):
        return
    first, second = side(a)[0].upper() + side(a)[1:], side(b)
    if logprob:
        up, down = (f"{first} make the right answer {how} likely than {second} do" for how in ("more", "less"))
    else:
        up, down = (f"{first} score {how} {second}" for how in ("above", "below"))
    lead = f"{first} against {second}, in {'nats' if logprob else 'points'}."
    _tell(lead, compare(scores, a, b, on), up, down, "logprob" if logprob else "difference")


def say_gain_kept(scores: pd.DataFrame, variant: str) -> None:
    if lacks(scores, [variant]):
        return
    rows = _averages(share_of_gain(scores, variant))
    clear = [f"{r.setting} ({_reading(r.share, r.low, r.high, 0, '%')})" for r in rows if not isnan(r.share)]
    unclear = [r.setting for r in rows if isnan(r.share)]
    text = f"It can be measured in {listing(clear)}. " if clear else ""
    if unclear:
        text += f"Gold labels do not clearly beat no demonstrations in {listing(unclear)}, so no share is given there."
    show(tag("p", tag("strong", f"The share of the gain that {side(variant)} keep. "), text))


def _heading(claim: Claim) -> Markup:
    share, (low, high) = len(claim.sides) == 1, claim.holds
    unit = "%" if share else ""
    quantity = f"the share of the gain kept by {claim.sides[0]}" if share else " − ".join(map(str, claim.sides))
    quantity = f"gold at k = {claim.sides[0]} − gold at k = {claim.sides[1]}" if claim.on == "k" else quantity
    bounds = f"above {low}{unit}" if high == inf else f"below {high}" if low == -inf else f"within ±{high}"
    detail = f"Paper, {claim.section}: {claim.paper}. It holds if {quantity} is {bounds}."
    return tag("strong", claim.finding) + tag("small", detail)


def claims(scores: pd.DataFrame, chapter: str | None = None) -> None:
    """The paper's findings of one chapter, or all of them, each beside ours and a verdict."""
    scores = scores[~scores["task"].isin(tasks.BUNDLED.keys())]
    if scores.empty:
        show(tag("p", "This run has only bundled tasks, which are never set beside the paper's figures."))
        return
    verdicts = judge(scores, [claim for claim in CLAIMS if chapter in (None, claim.chapter)])
    names = short_names(verdicts["model"].unique())
    gains = judge(scores, CLAIMS[:1]).set_index(["model", "method", "kind"])["verdict"]
    lines: list[Any] = []
    for claim in dict.fromkeys(verdicts["claim"]):
        rows = verdicts[verdicts["claim"] == claim]
        lines.append(_heading(claim))
        absent = rows["verdict"] == NOT_MEASURED
        unit = "%" if len(claim.sides) == 1 else ""
        for row in rows[~absent].to_dict("records"):
            no_gain = claim != CLAIMS[0] and gains[row["model"], row["method"], row["kind"]] != "agrees"
            setting = f"{names[row['model']]}, {row['method']} {row['kind']}{'' if row['as_in_paper'] else '*'}"
            setting += "" if row["task"] == AVERAGE else f": {short_names([row['task']])[row['task']]}"
            figures = (interval(row, column, not unit, unit) for column in ("value", "logprob"))
            lines.append([setting, *figures, _badge(row["verdict"]) + "†" * no_gain])
        if absent.any():
            lines.append([_unmeasured(claim, rows, names), "", "", _badge(NOT_MEASURED)])
    caption = (
        "Ours is in points unless it is a share, and the log-probability view is in nats; both have 95% intervals. A "
        "verdict needs the whole interval of the score on one side of the stated bound, and a share needs a clear "
        "gain. * The paper used the other method for this kind of task. † Gold labels do not clearly beat no "
        "demonstrations in this setting, so there is little for a variant to take away."
    )
    if not chapter:
        tally = verdicts["verdict"].value_counts().drop(NOT_MEASURED, errors="ignore")
        counts = (
            listing(f"“{verdict}” {count(n, 'time')}" for verdict, n in tally.items()) if len(tally) else "never given"
        )
        show(tag("p", f"Over all findings and settings that were measured, the verdict is {counts}."))
    show(table(["Setting", "Ours", "Log-prob.", "Verdict"], lines, caption))


def _badge(verdict: str) -> Markup:
    return tag("span", verdict, class_=f"icl-verdict icl-{verdict.replace(' ', '-')}")


def _unmeasured(claim: Claim, rows: pd.DataFrame, names: dict[str, str]) -> str:
    if claim.model:
        return short_names([claim.model])[claim.model]
    parts = []
    for model, own in rows.groupby("model", sort=False):
        absent = own[own["verdict"] == NOT_MEASURED]
        if len(absent):
            settings = "" if len(absent) == len(own) else f", {listing(absent['method'] + ' ' + absent['kind'])}"
            parts.append(names[model] + settings)
    return "; ".join(parts)


def say_slope(scores: pd.DataFrame) -> None:
    variants = pd.Series(scores["variant"].unique())
    shares = percent_correct(variants).set_axis(variants).dropna().drop_duplicates()
    if len(shares) < 2:
        show(tag("p", "A slope needs two different shares of correct labels."))
        return
    slopes = slope(scores, shares.to_dict())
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


def say_more_demonstrations(scores: pd.DataFrame) -> None:
    """Gold labels at the largest k against the smallest."""
    gold = scores[scores["variant"] == "gold"]
    if gold["k"].nunique() > 1:
        say(gold, int(gold["k"].max()), int(gold["k"].min()), on="k")
