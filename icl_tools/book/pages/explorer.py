"""Every variant of a run in one interactive figure, which carries its own scripts."""

from typing import Any

import altair as alt
import pandas as pd
import vl_convert
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from icl import tasks
from icl.analysis.pairing import AVERAGE
from icl.analysis.summaries import summarise
from icl.common.words import count, short_names
from icl.plot.theme import INK, colours
from icl.variants import VARIANTS
from icl_tools.book.pages import html
from icl_tools.book.pages.html import show, tag
from icl_tools.book.pages.words import provenance

MEASURES: dict[str, dict[str, Any]] = {
    "as in the paper": {},
    "calibrated": {"calibrate": True},
    "AUC": {"metric": "auc"},
}
MENUS = ["model", "task", "method", "measure"]
# Vega measures its place only when the window changes, and the book's sidebar goes on moving after that.
REFIT = Markup(
    "new ResizeObserver(() => dispatchEvent(new Event('resize'))).observe(document.getElementById('icl-explorer'));"
)


def _complete_averages(summary: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Those that have every task of their kind, so that the variants beside each other rest on the same tasks."""
    sizes = scores.groupby("kind")["task"].nunique()
    rows = summary[(summary["task"] == AVERAGE) & (summary["tasks"] == summary["kind"].map(sizes))]
    names = {kind: f"average of {count(size, f'{kind} task')}" for kind, size in sizes.items()}
    rows = rows.sort_values("kind", kind="stable")  # the page opens on classification, where the measures differ
    return rows.assign(task=rows["kind"].map(names))


def _measured(scores: pd.DataFrame, measure: str) -> pd.DataFrame:
    summary = summarise(scores, **MEASURES[measure])
    parts = [_complete_averages(summary, scores)]
    nine = scores[scores["task"].isin(tasks.GROUPS["ablation"])]
    if 0 < len(nine) < len(scores):  # the page opens on these, which every published model has
        parts.insert(0, _complete_averages(summarise(nine, **MEASURES[measure]), nine))
    single = summary[summary["task"] != AVERAGE]
    parts.append(single.assign(task=single["task"].map(short_names(single["task"].unique()))))
    return pd.concat(parts).assign(measure=measure)


def _label(row: dict[str, Any]) -> str:
    more = [f"k = {row['k']}"] if row["k"] not in (0, 16) else []
    more += [row["template"]] if row["template"] != "minimal" else []
    return ", ".join([row["variant"], *more])


def rows_of(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each mark that the figure can show."""
    rows = pd.concat((_measured(scores, measure) for measure in MEASURES), ignore_index=True)
    rows["model"] = rows["model"].map(short_names(rows["model"].unique()))
    rows["prompt"] = [_label(row) for row in rows.to_dict("records")]
    figures = ["score", "low", "high", "chance"]
    return rows[[*MENUS, "prompt", "variant", "metric", "seeds", *figures]].drop_duplicates().round(1)


def _chart(rows: pd.DataFrame) -> alt.LayerChart:
    menus, is_chosen = [], []
    for name in MENUS:
        options = rows[name].unique().tolist()
        menu = alt.binding_select(options=options, name=name.capitalize())
        menus.append(alt.param(name=name, value=rows[name].iloc[0], bind=menu))
        is_chosen.append(f"datum.{name} === {name}")
    everything = alt.Chart().transform_calculate(chosen=f"{' && '.join(is_chosen)} ? 1 : 0")

    place = {variant: i for i, variant in enumerate(VARIANTS)}
    order = rows.sort_values("variant", key=lambda own: own.map(place), kind="stable")["prompt"].unique().tolist()
    hues = colours(rows["variant"].unique())
    chosen = everything.transform_filter("datum.chosen")
    lines = chosen.encode(alt.Y("prompt:N", title=None, sort=order))
    scale = alt.Scale(zero=False, padding=12)
    whiskers = lines.mark_rule(color=INK, aria=False).encode(alt.X("low:Q", scale=scale), alt.X2("high:Q"))
    dots = lines.mark_circle(size=110, opacity=1).encode(
        alt.X("score:Q", title="Score (%)"),
        alt.Color("variant:N", legend=None).scale(domain=list(hues), range=list(hues.values())),
        tooltip=["prompt:N", "metric:N", "score:Q", "low:Q", "high:Q", "seeds:Q"],
    )
    figures = lines.mark_text(align="left", dx=6, color=INK, aria=False).encode(
        x=alt.value("width"), text=alt.Text("score:Q", format=".1f")
    )
    chance = chosen.mark_rule(color=INK, strokeDash=[2, 3]).encode(alt.X("mean(chance):Q"))
    nothing = (
        everything.transform_aggregate(found="sum(chosen)")
        .transform_filter("datum.found === 0")
        .mark_text(text="This choice was not scored.", color=INK, size=13, dy=-14)
    )
    layers = alt.layer(chance, whiskers, dots, figures, nothing, data=alt.Data(name="rows"))
    sized = layers.properties(width="container", height=alt.Step(24), background="white", padding=10)
    chart: alt.LayerChart = sized.add_params(*menus).configure_axis(labelFontSize=11).configure_view(stroke=None)
    return chart


def explorer(scores: pd.DataFrame) -> None:
    caption = f"{provenance(scores)} The dotted line is chance. Not every prompt has every seed: the CSV says."
    rows = rows_of(scores)
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    specification = _chart(rows).to_dict() | {"datasets": {"rows": records}}
    options = {"renderer": "svg", "actions": False, "bind": "#icl-menus"}
    start = Markup("vegaEmbed('#icl-explorer', {}, {});").format(*map(htmlsafe_json_dumps, (specification, options)))
    library = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    html.export(rows, "figures/{section}-scores.csv")
    show(
        tag("div", id="icl-menus"),
        tag("div", id="icl-explorer"),
        tag("p", caption, class_="icl-caption"),
        tag("script", Markup(f"(() => {{ {library} }})();")),  # in a function, or its names clash with the page's
        tag("script", start + REFIT),
        metadata={html.NUMBERS: html.as_csv(rows)},
    )
