"""Running a notebook's experiments, with whatever the package has to say shown as notes on the page."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

import icl
from icl.analysis.summaries import summarise
from icl.common.errors import IclError, IclWarning
from icl.common.parameters import as_list
from icl.experiment import Experiment, PerModel
from icl.pages.html import export, show, tag
from icl.runs.published import published
from icl.runs.sources import Sources


@contextmanager
def notes() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", IclWarning)
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught if warning.category is IclWarning):
        show(tag("p", message, class_="icl-note"))
    for other in (warning for warning in caught if warning.category is not IclWarning):
        warnings.showwarning(other.message, other.category, other.filename, other.lineno)


def _with_classes(experiment: Experiment) -> list[Any]:
    sources = Sources(published())
    return [task for task in experiment.tasks if sources.kind(sources.add(task)) == "classification"]


def classification_among(tasks: Any) -> list[Any]:
    if chosen := _with_classes(Experiment(tasks=tasks)):
        return chosen
    raise IclError("This section needs a classification task. Add one, such as bundled-topic.")


def on_classes(experiment: Experiment, variants: Sequence[str]) -> list[Experiment]:
    """The experiment with other variants, on its classification tasks alone. Empty if it has none."""
    chosen = _with_classes(experiment)
    return [experiment.replace(tasks=chosen, variants=variants)] if chosen else []


def run(
    *experiments: Experiment, per_model: PerModel | None = None, device: str = "auto", dtype: str = "float32"
) -> pd.DataFrame:
    """The scores of all the experiments. Any but the first may turn out to apply to none of its tasks."""
    with notes():
        scores = icl.run(*experiments, per_model=per_model, device=device, dtype=dtype)
    export(summarise(scores), "summary.csv")
    return scores


def lacks(scores: pd.DataFrame, values: Sequence[Any], on: str = "variant") -> bool:
    """Whether the run has no scores for one of `values`, in which case the page says so."""
    absent = [str(value) for value in values if not (scores[on] == value).any()]
    if absent:
        show(tag("p", f"This run has no scores for {', '.join(absent)}.", class_="icl-note"))
    return bool(absent)


def correct_variants(shares: Any) -> list[str]:
    """The variants for these shares of correct labels, from most to least. 100% is `gold`, and is left out."""
    names = Experiment(variants=[f"correct-{share}" for share in as_list(shares)]).variants
    return sorted(set(names) - {"correct-100"}, key=lambda name: -int(name.removeprefix("correct-")))
