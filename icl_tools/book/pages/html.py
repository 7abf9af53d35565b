"""HTML for notebook outputs. Every text is escaped unless it is already `Markup`, so a user's words stay words."""

import base64
import os
from collections.abc import Iterable, Sequence
from copy import deepcopy
from pathlib import Path

import pandas as pd
from IPython.display import HTML, display
from markupsafe import Markup
from matplotlib.figure import Figure

from icl.common.errors import IclError
from icl.common.files import replacing
from icl.plot.theme import LEGEND_HEIGHT, BookFigure, png

SHORT = 12  # a chapter folds a table of more rows away
LONG = 30  # a table of more rows scrolls under its headings
OUT = "ICL_OUT"  # `icl run` sets this to DIR/SECTION, and DIR then receives figures and tables
NOTE = "icl_note"  # in the metadata of an output, a note that `icl run` also prints
TERMINAL = "icl_terminal"  # likewise, text that only `icl run` prints
NUMBERS = "icl_numbers"  # likewise, a figure's numbers as CSV, which the book offers as a file
FIGURE = "icl_figure"  # likewise, a figure's name. A page shows its first figure below its answer.
ANSWER = "icl_answer"  # likewise, the chapter's answer, which a page shows at its top


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    pairs = Markup("").join(Markup(' {}="{}"').format(key.rstrip("_"), value) for key, value in attributes.items())
    return Markup("<{0}{1}>{2}</{0}>").format(name, pairs, Markup("").join(children))  # type: ignore[arg-type]


def show(*children: object, metadata: dict[str, str] | None = None) -> None:
    display(HTML(str(tag("div", *children, class_="icl tex2jax_ignore mathjax_ignore"))), metadata=metadata)


def show_in_terminal(text: str) -> None:
    show(metadata={TERMINAL: text})


def table(head: Sequence[object], rows: Iterable[Sequence[object] | Markup], caption: object = "") -> Markup:
    """A row is its cells, or the markup of a heading that spans the table."""
    body = [
        tag("tr", tag("th", row, colspan=len(head)), class_="icl-heading")
        if isinstance(row, Markup)
        else tag("tr", *(tag("td", cell) for cell in row))
        for row in rows
    ]
    grid = tag("table", tag("thead", tag("tr", *(tag("th", cell) for cell in head))), tag("tbody", *body))
    box = tag("div", grid, class_="icl-table", tabindex=0)
    if len(body) > LONG:
        box = tag("div", grid, class_="icl-table icl-long", tabindex=0)
        box += tag("p", f"Scroll within the table for all {len(body)} rows.", class_="icl-caption icl-scroll")
    return box + (tag("p", caption, class_="icl-caption") if caption else "")


def link_to(chapter: str, text: object) -> Markup:
    """The book points this at the chapter's page, and a page that stands alone keeps only the text."""
    return tag("a", text, href=f"{chapter}.ipynb", class_="icl-chapter")


def folded(summary: str, *children: object) -> Markup:
    return tag("details", tag("summary", summary), *children)


def _stacked(drawn: Figure, keep: Sequence[int]) -> Figure:
    """A copy with some of its panels, one under another."""
    copy = deepcopy(drawn)
    panels = copy.axes
    rows, columns = panels[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    grid = copy.add_gridspec(len(keep), 1)
    for i, axes in enumerate(panels):
        if i in keep:
            axes.set_subplotspec(grid[keep.index(i)])
        else:
            axes.remove()
    height = (drawn.get_figheight() - LEGEND_HEIGHT) / rows * len(keep) + LEGEND_HEIGHT
    copy.set_size_inches(drawn.get_figwidth() / columns, height)
    return copy


def _address(content: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def figure(name: str, drawn: Figure, caption: str) -> Markup:
    """A figure with its alt text and caption. `icl run` also saves it as files: whole, and panel by panel."""
    content = png(drawn)
    panels = range(len(drawn.axes) if isinstance(drawn, BookFigure) else 0)
    if os.environ.get(OUT):
        _save(f"figures/{{section}}-{name}.png", content)
        for i in panels:
            _save(f"figures/{{section}}-{name}-{i + 1}.png", png(_stacked(drawn, [i])))
    alt = getattr(drawn, "description", "").strip() or caption
    image = Markup('<img src="{}" alt="{}" width="{}">').format(_address(content), alt, int(80 * drawn.get_figwidth()))
    if len(panels) > 1:
        for_phones = _address(png(_stacked(drawn, panels)))
        narrow = Markup('<source media="(max-width: 34rem)" srcset="{}">').format(for_phones)
        image = tag("picture", narrow, image)
    return tag("figure", tag("div", image, class_="icl-panels"), tag("figcaption", caption, class_="icl-caption"))


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    return str(frame.map(inert).to_csv(index=False))


def export(frame: pd.DataFrame, name: str) -> None:
    """Save a table beside the page."""
    _save(name, as_csv(frame).encode())


def export_summary(summary: pd.DataFrame) -> None:
    """Each section keeps its own, and `summary.csv` is the latest run's."""
    for name in ("{section}-summary.csv", "summary.csv"):
        export(summary, name)


def _save(name: str, content: bytes) -> None:
    if out := os.environ.get(OUT):
        path = Path(out).parent / name.format(section=Path(out).name)
        try:
            with replacing(path) as file:
                file.write(content)
        except OSError as error:
            raise IclError(
                f"Cannot write {path} ({error.strerror}). Free some space, or choose another --out."
            ) from error
