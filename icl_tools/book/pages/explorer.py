"""Every variant of a run in one interactive figure, which carries its own scripts."""

from pathlib import Path
from typing import Any

import altair as alt
import pandas as pd
import vl_convert
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from icl import tasks
from icl.analysis.pairing import AVERAGE
from icl.analysis.summaries import summarise
from icl.common.words import count, short_names, side
from icl.plot.frames import axis_label
from icl.plot.theme import INK, colours
from icl.variants import VARIANTS
from icl_tools.book.pages import html
from icl_tools.book.pages.html import show, tag
from icl_tools.book.pages.words import provenance

MEASURES: dict[str, dict[str, Any]] = {
    "as in the paper": {},
    "calibrated": {"calibrate": True},
    "skill": {"metric": "skill"},
    "AUC": {"metric": "auc"},
}
MENUS = ["model", "task", "method", "measure"]


def _complete_averages(summary: pd.DataFrame, scores: pd.DataFrame, adjective: str = "") -> pd.DataFrame:
    """Those that have every task of their kind, so that the variants beside each other rest on the same tasks."""
    sizes = scores.groupby("kind")["task"].nunique()
    rows = summary[(summary["task"] == AVERAGE) & (summary["tasks"] == summary["kind"].map(sizes))]
    names = {kind: f"average of {count(size, f'{adjective or kind} task')}" for kind, size in sizes.items()}
    rows = rows.sort_values("kind", kind="stable")  # the page opens on classification, where the measures differ
    return rows.assign(task=rows["kind"].map(names))


def _measured(scores: pd.DataFrame, measure: str) -> pd.DataFrame:
    is_classic = scores["task"].isin(tasks.GROUPS["classic"])
    averages, singles = [], []
    for adjective, part in {"": scores[~is_classic], "classic": scores[is_classic]}.items():
        nine = part[part["task"].isin(tasks.GROUPS["ablation"])]
        if 0 < len(nine) < len(part):  # the page opens on these, which every published model has
            averages.append(_complete_averages(summarise(nine, **MEASURES[measure]), nine))
        if len(part):
            summary = summarise(part, **MEASURES[measure])
            averages.append(_complete_averages(summary, part, adjective))
            singles.append(summary[summary["task"] != AVERAGE])
    single = pd.concat(singles)
    rows = pd.concat([*averages, single.assign(task=single["task"].map(short_names(single["task"].unique())))])
    axes = {kind: axis_label(own) for kind, own in rows.groupby("kind")}
    return rows.assign(measure=measure, axis=rows["kind"].map(axes))


def _label(row: dict[str, Any]) -> str:
    more = [f"k = {row['k']}"] if row["k"] not in (0, 16) else []
    more += [row["template"]] if row["template"] != "minimal" else []
    return ", ".join([side(row["variant"]), *more])


def rows_of(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each mark that the figure can show."""
    rows = pd.concat((_measured(scores, measure) for measure in MEASURES), ignore_index=True)
    rows["model"] = rows["model"].map(short_names(rows["model"].unique()))
    rows["prompt"] = [_label(row) for row in rows.to_dict("records")]
    place = {variant: i for i, variant in enumerate(VARIANTS)}
    rows = rows.sort_values("variant", key=lambda own: own.map(place), kind="stable")
    figures = ["score", "low", "high", "chance"]
    return rows[[*MENUS, "prompt", "variant", "metric", "axis", "seeds", *figures]].drop_duplicates().round(1)


def _chart(rows: pd.DataFrame) -> alt.LayerChart:
    """For the rows of one choice, which the script fills in, as it does the title of the last layer's axis."""
    hues = colours(rows["variant"].unique())
    with_seeds = "datum.prompt + '|' + datum.seeds + (datum.seeds > 1 ? ' seeds' : ' seed')"
    in_two_lines = alt.Axis(labelExpr="split(datum.label, '|')", labelLimit=150, labelOffset=-6, ticks=False)
    lines = alt.Chart().encode(alt.Y("line:N", title=None, sort=None, axis=in_two_lines))
    scale = alt.Scale(zero=False, padding=12)
    whiskers = lines.mark_rule(color=INK, aria=False).encode(alt.X("low:Q", scale=scale), alt.X2("high:Q"))
    dots = lines.mark_circle(size=110, opacity=1).encode(
        alt.X("score:Q"),
        alt.Color("variant:N", legend=None).scale(domain=list(hues), range=list(hues.values())),
        tooltip=["prompt:N", "metric:N", "score:Q", "low:Q", "high:Q", "seeds:Q"],
    )
    figures = lines.mark_text(align="left", dx=6, color=INK, aria=False).encode(
        x=alt.value("width"), text=alt.Text("score:Q", format=".1f")
    )
    chance = alt.Chart().mark_rule(color=INK, strokeDash=[2, 3]).encode(alt.X("mean(chance):Q"))
    layers = alt.layer(chance, whiskers, figures, dots, data=alt.Data(name="rows")).transform_calculate(line=with_seeds)
    sized = layers.properties(width="container", height=alt.Step(32), background="white", padding=10)
    chart: alt.LayerChart = sized.configure_axis(labelFontSize=11).configure_view(stroke=None)
    return chart


def explorer(scores: pd.DataFrame) -> None:
    caption = f"{provenance(scores)} The dotted line is chance."
    rows = rows_of(scores)
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    arguments = Markup(", ").join(map(htmlsafe_json_dumps, (MENUS, records, _chart(rows).to_dict())))
    script = Markup(Path(__file__).with_suffix(".js").read_text(encoding="utf-8"))
    library = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    html.export(rows, "figures/{section}-scores.csv")
    menus = [tag("label", name.capitalize(), tag("select", name=name, autocomplete="off")) for name in MENUS]
    show(
        tag("div", *menus, id="icl-menus"),
        tag("p", id="icl-choice", class_="icl-point", role="status"),
        tag("div", id="icl-explorer"),
        tag("p", caption, class_="icl-caption"),
        tag("script", Markup(f"(() => {{ {library} }})();")),  # in a function, or its names clash with the page's
        tag("script", script, Markup("explore({});").format(arguments)),
        metadata={html.NUMBERS: html.as_csv(rows)},
    )
