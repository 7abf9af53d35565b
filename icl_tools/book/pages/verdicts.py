"""The result of `judge` as tables."""

from math import inf, isnan
from typing import Any

import pandas as pd
from markupsafe import Markup

from icl.analysis.claims import CLAIMS, Claim, is_like_metaicl
from icl.analysis.pairing import AVERAGE
from icl.analysis.verdicts import DISAGREES, NOT_MEASURED, VERDICTS
from icl.common.words import count, in_words, listing, number, short_names, side
from icl_tools.book.pages.html import FIGURE, NUMBERS, SHORT, as_csv, folded, link_to, show, table, tag
from icl_tools.book.pages.words import interval

_CAPTION = (
    "Ours is in points unless it is a share, with its 95% interval. A verdict needs the whole interval on one side of "
    "the stated bound. “No gain to lose” means that gold labels do not clearly beat no demonstrations there. “Below "
    "guessing” means that even gold labels score less than chance."
)
_WIDENED = (
    " † One task is picked out of many, so its interval is widened for their number. Other "
    "tables give that task's plain interval."
)
_SETTINGS = "A claim is judged in up to four settings: direct or channel scoring, of classification or multi-choice."


def _anchor(claim: Claim) -> str:
    return f"claim-{CLAIMS.index(claim) + 1}"


def _quantity(claim: Claim) -> str:
    if len(claim.sides) == 1:
        return f"the share of the gain that is kept with {side(claim.sides[0])}"
    return in_words(" − ".join(map(str, claim.sides)))


def _heading(claim: Claim) -> Markup:
    unit, (low, high) = "%" if len(claim.sides) == 1 else "", claim.holds
    bounds = f"above {low}{unit}" if high == inf else f"below {high}" if low == -inf else f"within ±{high}"
    detail = f"Paper, {claim.section}: {claim.paper}. It holds if {_quantity(claim)} is {bounds}."
    return tag("strong", claim.finding, id=_anchor(claim)) + tag("small", detail)


def _badge(verdict: str, text: str = "") -> Markup:
    return tag("span", text or verdict, class_=f"icl-verdict icl-{verdict.replace(' ', '-')}")


def _scope(task: str, tasks: float, seeds: float) -> str:
    """What follows a setting's name: how many tasks its average has, or its one task, and how many seeds."""
    draws = count(int(seeds), "seed")
    if task == AVERAGE:
        return f" ({count(int(tasks), 'task')}, {draws})"
    return f": {short_names([task])[task]} ({draws})"


def _measured(claim: Claim, row: dict[str, Any], names: dict[str, str]) -> list[Any]:
    setting = f"{names[row['model']]}, {row['method']} {row['kind']}"
    if not row["as_in_paper"]:
        setting += "*"
    setting += _scope(row["task"], row["tasks"], row["seeds"])
    unit = "%" if len(claim.sides) == 1 else ""
    flag = tag("div", tag("small", "below guessing")) if row["below_guessing"] else ""
    ours = interval(row, "value", signed=not unit, unit=unit)
    if claim.over == "any task" and row["verdict"] != DISAGREES:
        ours += tag("small", "widened†")
    return [setting, ours, _badge(row["verdict"]) + flag]


def _unmeasured(claim: Claim, rows: pd.DataFrame, names: dict[str, str]) -> str:
    if claim.only_metaicl:
        rows = rows[rows["model"].map(is_like_metaicl)]
    parts = []
    for model, own in rows.groupby("model", sort=False):
        absent = own[own["verdict"] == NOT_MEASURED]
        if len(absent):
            settings = "" if len(absent) == len(own) else f", {listing(absent['method'] + ' ' + absent['kind'])}"
            parts.append(names[model] + settings)
    return "; ".join(parts) or "MetaICL itself"


def tally(judged: pd.DataFrame) -> pd.DataFrame:
    """How often each model got each verdict."""
    counted = judged[judged["counted"]]
    counts = pd.crosstab(counted["model"], counted["verdict"])
    return counts.reindex(index=counted["model"].unique(), columns=VERDICTS, fill_value=0)


def _overview(judged: pd.DataFrame, with_links: bool = False) -> Markup:
    """One row for each claim, with how many settings got each verdict."""
    names = short_names(judged["model"].unique())

    def badges(rows: pd.DataFrame) -> Markup:
        counts = rows["verdict"].value_counts()
        found = [_badge(verdict, f"{verdict} ×{counts[verdict]}") for verdict in VERDICTS if verdict in counts]
        return tag("span", *found or [_badge(NOT_MEASURED)], class_="icl-tally")

    lines = []
    for claim in (claim for claim in CLAIMS if claim.finding in set(judged["claim"])):
        links = link_to(claim.chapter, "chapter") + " · " + tag("a", "numbers", href=f"#{_anchor(claim)}")
        finding = tag("span", claim.finding, " ", tag("small", links) if with_links else "")
        rows = judged[judged["claim"] == claim.finding]
        lines.append([finding, *(badges(rows[rows["model"] == model]) for model in names)])
    return table(["The paper's finding", *names.values()], lines, _SETTINGS)


def _measurements(judged: pd.DataFrame, claims: list[Claim]) -> Markup:
    names = short_names(judged["model"].unique())
    lines: list[Any] = []
    for claim in claims:
        rows = judged[judged["claim"] == claim.finding]
        absent = rows["verdict"] == NOT_MEASURED
        lines.append(_heading(claim))
        lines += [_measured(claim, row, names) for row in rows[~absent].to_dict("records")]
        if absent.any():
            lines.append([_unmeasured(claim, rows, names), "", _badge(NOT_MEASURED)])
    caption = _CAPTION
    if not judged.loc[judged["verdict"] != NOT_MEASURED, "as_in_paper"].all():
        caption += " * The paper used the other method for this kind of task."
    if any(claim.over == "any task" for claim in claims):
        caption += _WIDENED
    return table(["Setting", "Ours", "Verdict"], lines, caption)


def verdict_overview(judged: pd.DataFrame) -> None:
    """One row for each claim. It stands for the page's figure, and the verdicts are its numbers."""
    show(_overview(judged, with_links=True), metadata={FIGURE: "verdicts", NUMBERS: as_csv(judged.round(2))})


def verdict_table(judged: pd.DataFrame, chapter: str | None = None) -> None:
    """The paper's findings of one chapter, or a tally and then all of them, each beside ours and a verdict."""
    if not judged["counted"].any():
        show(tag("p", "This run has no verdict: it lacks the cells, or the tasks are not the paper's."))
        return
    if not chapter:
        names = short_names(judged["model"].unique())
        counts = [[names[model], *row] for model, row in tally(judged).iterrows()]
        show(table(["Model", *map(_badge, VERDICTS)], counts, "Each measurement counts once."))
    claims = [claim for claim in CLAIMS if chapter in (None, claim.chapter)]
    own = judged[judged["claim"].isin([claim.finding for claim in claims])]
    measurements, measured = _measurements(own, claims), (own["verdict"] != NOT_MEASURED).sum()
    if chapter and measured > SHORT:
        show(_overview(own), folded(f"The {measured} measurements", measurements))
    else:
        show(measurements)


def verdicts_as_text(judged: pd.DataFrame) -> str:
    """For a terminal."""
    measured = judged[judged["verdict"] != NOT_MEASURED]
    if measured.empty:
        return "No verdict: the run lacks the cells, or the tasks are not the paper's."
    lines = []
    for claim, rows in measured.groupby("claim", sort=False):
        lines.append(f"{claim} ({rows['quantity'].iloc[0]})")
        for row in rows.itertuples():
            figures = f"{number(row.value)} ({number(row.low)} to {number(row.high)})"
            figures = "no share" if isnan(row.value) else figures
            scope = _scope(row.task, row.tasks, row.seeds)
            lines.append(f"  {row.verdict:16} {figures:26} {row.model}, {row.method} {row.kind}{scope}")
    counts = tally(judged).rename_axis(index=None, columns=None).to_string()
    return "\n".join([*lines, "", counts]).replace("−", "-").replace("–", "?")
