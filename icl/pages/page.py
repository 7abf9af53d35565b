"""A chapter's furniture: notes, captioned figures, and the code that it explains."""

import inspect
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from IPython import get_ipython
from IPython.display import Markdown, display
from matplotlib.figure import Figure

from icl.common.errors import IclWarning
from icl.pages import html
from icl.pages.html import show, tag
from icl.pages.words import provenance
from icl.prompts import variants
from icl.prompts.own_variants import name_of

_show_in_terminal = warnings.showwarning


def _show_notes() -> None:
    """From here on, each of the package's warnings appears once, as a note on the page."""
    seen: set[str] = set()

    def show_warning(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is not IclWarning:
            _show_in_terminal(message, category, *where, **more)
        elif str(message) not in seen:
            seen.add(str(message))
            show(tag("p", message, class_="icl-note"))

    warnings.simplefilter("always", IclWarning)
    warnings.showwarning = show_warning


def begin() -> None:
    """Call this at the top of a notebook. Outside one it does nothing."""
    if get_ipython():
        _show_notes()


@contextmanager
def notes() -> Iterator[None]:
    with warnings.catch_warnings():
        _show_notes()
        yield


def lacks(scores: pd.DataFrame, values: Sequence[Any], on: str = "variant") -> bool:
    """Whether the run has no scores for one of `values`, in which case the page says so."""
    absent = [str(value) for value in map(name_of, values) if not (scores[on] == value).any()]
    if absent:
        show(tag("p", f"This run has no scores for {', '.join(absent)}.", class_="icl-note"))
    return bool(absent)


def figure(drawn: Figure, scores: pd.DataFrame, lead: str, name: str = "scores") -> None:
    """Show a figure, with a caption that says what it rests on."""
    caption = f"{lead} {provenance(scores)}"
    if getattr(drawn, "cites_paper", False):
        caption += " Hatched or hollow marks are the paper's, read from its figure: whole splits, and no intervals."
    show(html.figure(name, drawn, caption))


def source(*functions: Any) -> None:
    """The code that really runs, so that the page cannot drift from it."""
    code = "\n\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
    display(Markdown(f"```python\n{code}```"))


def variant_source(*names: str) -> None:
    """The functions of these names among the variants."""
    source(*(getattr(variants, name) for name in names))
