"""Colours, fonts, and the grid of panels that every figure is drawn in."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from icl.common.errors import warn

# seaborn's palette for colour-blind readers, and Paul Tol's colours where it runs out.
_BLUE, _ORANGE, _GREEN, _RED, _PINK, _BROWN, _ROSE, _GREY, _YELLOW, _SKY = sns.color_palette("colorblind").as_hex()
_WRONG_TO_RIGHT = sns.blend_palette(["#661100", _ORANGE], 101).as_hex()
COLOURS: dict[str, str] = {
    "none": _GREY,
    "gold": _ORANGE,
    "random": _BLUE,
    "ood": _PINK,
    "english-words": _GREEN,
    "no-labels": _SKY,
    "constant-label": _RED,
    "random-authors": "#88CCEE",
    "shuffled": "#117733",
    "flipped": "#CC6677",
    "labels-only": "#882255",
    "repeated-input": "#332288",
    "true-distribution": "#44AA99",
    "permuted": "#AA4499",
    "english-words-gold": "#999933",
    **{f"correct-{percent}": colour for percent, colour in enumerate(_WRONG_TO_RIGHT)},
}
_SPARE = [_BROWN, "#004488", _ROSE, _YELLOW, "#444444", "#99DDFF"]  # for a user's own variants
INK = "#222222"
PANEL_WIDTH = 4.2  # inches, which are legible on a phone
LEGEND_HEIGHT = 0.6
# Users name their tasks in any script. Matplotlib takes a letter from the first font that has it.
_WIDER_FONTS = {"Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei", "WenQuanYi Zen Hei"}
THEME: Any = sns.axes_style("whitegrid") | {
    "font.family": ["DejaVu Sans", *sorted(_WIDER_FONTS & set(get_font_names()))],
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "figure.constrained_layout.h_pad": 0.1,  # inches, so that a title is nearer its own panel than the one above
    "grid.color": "#E6E6E6",
    "text.parse_math": False,  # names come from users, and a dollar sign is not mathematics
}


@contextmanager
def _one_note_for_missing_glyphs() -> Iterator[None]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for one in caught:
        if not str(one.message).startswith("Glyph "):
            warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
    if any(str(one.message).startswith("Glyph ") for one in caught):
        warn("No installed font has all the letters of a name in this figure. Install Noto Sans CJK, or rename it.")


class BookFigure(Figure):
    """Shows itself in a notebook without pyplot, and embeds TrueType fonts, since publishers refuse Type 3."""

    description = ""  # the figure's numbers in words, for those who cannot see it
    cites_paper = False
    rows: tuple[pd.DataFrame, ...] = ()  # what is drawn: ours, and the paper's

    def savefig(self, fname: Any, **options: Any) -> None:
        # PdfPages embeds its fonts when it is closed, by the settings of that moment, so they must not differ now.
        fonts = {} if isinstance(fname, PdfPages) else {"pdf.fonttype": 42, "ps.fonttype": 42}
        with mpl.rc_context(THEME | fonts), _one_note_for_missing_glyphs():
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        return png(self, dpi=100)


def png(figure: Figure, dpi: int = 160) -> bytes:
    """On white, so that it reads the same in the dark theme."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi, facecolor="white", metadata={"Software": None})
    return file.getvalue()


def colours(variants: Iterable[str]) -> dict[str, str]:
    """Make a palette for seaborn that covers your own variants too. The built-in ones keep their `COLOURS`.

    Args:
        variants: Their names, such as a frame's column `variant`.

    Returns:
        A colour for each name. No two of your own variants share one.

    Example:
        >>> palette = plot.colours(["gold", "loud", "quiet"])
        >>> palette["gold"] == plot.COLOURS["gold"], len(set(palette.values()))
        (True, 3)
    """
    names = list(dict.fromkeys(variants))
    own = [name for name in names if name not in COLOURS]
    spare = _SPARE if len(own) <= len(_SPARE) else sns.color_palette("husl", len(own)).as_hex()
    palette = COLOURS | dict(zip(own, spare, strict=False))
    return {name: palette[name] for name in names}


@contextmanager
def panels(
    titles: Sequence[str], width: float = PANEL_WIDTH, height: float = 3.1
) -> Iterator[tuple[BookFigure, list[Axes]]]:
    """A figure with a panel of this size for each title, two abreast if narrow, and one legend below them all."""
    columns = min(2, len(titles)) if width <= PANEL_WIDTH else 1
    rows = -(-len(titles) // columns)
    with mpl.rc_context(THEME):
        figure = BookFigure(figsize=(width * columns, height * rows + LEGEND_HEIGHT), layout="constrained")
        grid = figure.add_gridspec(rows, columns)
        axes = [figure.add_subplot(grid[i]) for i in range(len(titles))]
        for one, title in zip(axes, titles, strict=True):
            one.set_title("\n".join(textwrap.fill(line, int(width * 9)) for line in title.splitlines()))
        yield figure, axes
        _legend(figure)


def _legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if not entries:
        return
    longest = max(map(len, entries))
    figure.legend(
        list(entries.values()),
        list(entries),
        loc="outside lower center",
        ncols=4 if longest < 8 else 3 if longest < 15 else 2,  # never wider than one panel
        frameon=False,
        fontsize=9,
        columnspacing=1.2,
        handlelength=1.6,
        handletextpad=0.5,
    )
