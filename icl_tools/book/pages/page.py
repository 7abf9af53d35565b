"""A chapter's furniture: notes, captioned figures, and the code that it explains."""

import ast
import inspect
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import Markdown, display
from matplotlib.figure import Figure

from icl import variants
from icl.common.errors import IclWarning
from icl.common.words import number, short_names
from icl.models.names import ADAPTERS
from icl.plot import theme
from icl.store.scores import Store
from icl_tools.book.pages import html
from icl_tools.book.pages.html import show, tag
from icl_tools.book.pages.words import provenance
from icl_tools.terminal import show_each_note_once

_DRAWN = [
    *("model", "method", "kind", "task", "template", "selection", "k", "variant", "comparison", "metric"),
    *("calibrated", "score", "difference", "low", "high", "chance"),
]
_show_in_terminal = warnings.showwarning


def _show_note(note: str) -> None:
    show(tag("p", note, class_="icl-note"), metadata={html.NOTE: note})


def _show_notes() -> None:
    """From here on, each of the package's warnings appears once, as a note on the page."""
    warnings.simplefilter("always", IclWarning)
    show_each_note_once(_show_note, _show_in_terminal)


def begin() -> None:
    """The runner calls this before a notebook's first cell. Outside a kernel it does nothing."""
    if get_ipython():
        _show_notes()


@contextmanager
def notes() -> Iterator[None]:
    with warnings.catch_warnings():
        _show_notes()
        yield


def figure(drawn: Figure, scores: pd.DataFrame, lead: str, name: str = "scores", marks: str = "Whiskers") -> None:
    """Show a figure, with a caption that says what it rests on. `marks` are what shows its intervals, if anything."""
    caption = f"{lead} {provenance(scores, marks)}"
    if getattr(drawn, "cites_paper", False):
        caption += " Hatched or hollow marks are the paper's, read from its figure: whole splits, and no intervals."
    with_its_numbers(drawn, caption, name)


def with_its_numbers(drawn: Figure, caption: str, name: str) -> None:
    """Show a figure, and offer what it draws as CSV."""
    metadata = {html.FIGURE: name}
    if rows := getattr(drawn, "rows", ()):
        drawn_numbers = _as_one_table(rows)
        html.export(drawn_numbers, f"figures/{{section}}-{name}.csv")
        metadata[html.NUMBERS] = html.as_csv(drawn_numbers)
    show(html.figure(name, drawn, caption), metadata=metadata)


def _as_one_table(rows: Sequence[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(rows).reindex(columns=["figure", *_DRAWN]).round(2)
    origins = table.pop("figure").map("the paper's Figure {:.0f}".format, na_action="ignore")
    table.insert(0, "source", origins.astype(object).fillna("this run"))
    return table.dropna(axis="columns", how="all").drop_duplicates()


def losses(models: Sequence[str]) -> None:
    """The loss of those models that `meta_training` trained, smoothed over the tasks and methods that take turns."""
    adapters = [one for one in models if one in ADAPTERS or Path(one).is_relative_to(Store().root / "adapters")]
    if not adapters:
        return
    with theme.panels(["Loss during training"]) as (drawn, [axes]):
        for model, name in short_names(adapters).items():
            steps = pd.read_csv(Path(ADAPTERS.get(model, model), "losses.csv"))
            axes.plot(steps["loss"].rolling(100, min_periods=1).mean(), label=name)
        axes.set(xlabel="Step", ylabel="Nats a target token")
    with_its_numbers(drawn, "The mean loss of the last 100 steps.", "losses")


def table(frame: pd.DataFrame, caption: str, digits: int = 1) -> None:
    """Show a frame's columns. A cell that holds a list gets a line for each entry."""

    def cell(value: object) -> object:
        if isinstance(value, list):
            return tag("div", *(tag("div", line) for line in value), class_="icl-prompt")
        return number(float(value), digits) if isinstance(value, float | np.floating) else value

    head = [column[:1].upper() + column[1:] for column in map(str, frame.columns)]
    show(html.table(head, ([cell(value) for value in row] for row in frame.to_numpy(object)), caption))


def _without_annotations(code: str) -> str:
    """A function's code as a reader can paste it, since the annotations name types that the reader has not imported."""
    [function] = ast.parse(code).body
    assert isinstance(function, ast.FunctionDef)
    plain = f"def {function.name}({', '.join(argument.arg for argument in function.args.args)}):\n"
    return re.sub(r"def .*?:\n", plain, code, count=1, flags=re.DOTALL)


def _show_code(*functions: str) -> None:
    code = "\n\n".join(map(_without_annotations, functions))
    display(Markdown(f"```python\n{code}```"))


def source(*functions: Any) -> None:
    """The code that really runs, so that the page cannot drift from it."""
    _show_code(*(textwrap.dedent(inspect.getsource(function)) for function in functions))


def source_in(file: str, name: str) -> None:
    """The same, for a function in a file of this package that takes seconds to import."""
    text = files("icl_tools").joinpath(file).read_text("utf-8")
    [function] = [node for node in ast.parse(text).body if getattr(node, "name", "") == name]
    _show_code(f"{ast.get_source_segment(text, function)}\n")


def variant_source(*names: str) -> None:
    """The functions of these names among the variants."""
    source(*(getattr(variants, name) for name in names))
