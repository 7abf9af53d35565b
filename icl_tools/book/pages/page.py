"""A chapter's furniture: notes, captioned figures, and the code that it explains."""

import inspect
import os
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from IPython import get_ipython
from IPython.display import Markdown, display
from matplotlib.figure import Figure

from icl import variants
from icl.analysis.summaries import summarise
from icl.common.errors import IclWarning
from icl.common.parameters import as_list
from icl.experiment import Experiment
from icl.models.in_memory import Model
from icl.store.published import published
from icl_tools.book.pages import html
from icl_tools.book.pages.html import show, tag
from icl_tools.book.pages.tables import summary
from icl_tools.book.pages.words import provenance

SMALL_MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"]
_DRAWN = [
    *("model", "method", "kind", "task", "template", "k", "variant", "comparison", "metric", "calibrated"),
    *("score", "difference", "low", "high", "chance"),
]
_show_in_terminal = warnings.showwarning


def _show_notes() -> None:
    """From here on, each of the package's warnings appears once, as a note on the page."""
    seen: set[str] = set()

    def show_warning(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is not IclWarning:
            _show_in_terminal(message, category, *where, **more)
        elif str(message) not in seen:
            seen.add(str(message))
            show(tag("p", message, class_="icl-note"), metadata={html.NOTE: str(message)})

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


def figure(drawn: Figure, scores: pd.DataFrame, lead: str, name: str = "scores") -> None:
    """Show a figure, with a caption that says what it rests on."""
    caption = f"{lead} {provenance(scores)}"
    if getattr(drawn, "cites_paper", False):
        caption += " Hatched or hollow marks are the paper's, read from its figure: whole splits, and no intervals."
    with_its_numbers(drawn, caption, name)


def with_its_numbers(drawn: Figure, caption: str, name: str) -> None:
    """Show a figure, and offer what it draws as CSV."""
    metadata = {}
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


def record_run(scores: pd.DataFrame) -> None:
    """Save the run's summary beside the page. A run at k = 0 alone ends the chapter here."""
    if os.environ.get(html.OUT):
        html.export_summary(summarise(scores))
    if set(scores["variant"]) == {"none"}:
        show(tag("p", "This run has no demonstrations, so there is nothing to compare.", class_="icl-note"))
        summary(summarise(scores))
        raise SystemExit(0)  # which papermill takes for the notebook's end


def numbers(given: Any) -> list[int]:
    return [int(number) for number in as_list(given)]


def example_model(experiment: Experiment) -> str | Model:
    """The experiment's first model, unless that is a large one whose published scores spare the reader its weights."""
    model = experiment.models[0]
    is_published = isinstance(model, str) and published().name_of(model) in published().manifest["models"]
    return SMALL_MODELS[0] if is_published and model not in SMALL_MODELS else model


def source(*functions: Any) -> None:
    """The code that really runs, so that the page cannot drift from it."""
    code = "\n\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
    display(Markdown(f"```python\n{code}```"))


def variant_source(*names: str) -> None:
    """The functions of these names among the variants."""
    source(*(getattr(variants, name) for name in names))
