"""Running a notebook's experiments, with whatever the package has to say shown as notes on the page."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from icl.analysis.summaries import summarise
from icl.cells import CELL
from icl.errors import IclError, IclWarning
from icl.experiment import Experiment
from icl.pages.html import export, show, tag
from icl.parameters import as_list
from icl.published import published
from icl.scoring.options import RunOptions
from icl.sources import Sources

PerModel = Mapping[str, Mapping[str, Any]]


@contextmanager
def notes() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", IclWarning)
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught if warning.category is IclWarning):
        show(tag("p", message, class_="icl-note"))
    for other in (warning for warning in caught if warning.category is not IclWarning):
        warnings.showwarning(other.message, other.category, other.filename, other.lineno)


def by_model(experiments: Sequence[Experiment], per_model: PerModel | None) -> list[Experiment]:
    """One experiment for each model, with that model's own arguments, such as fewer tasks for the largest."""
    if not all(isinstance(own, Mapping) for own in (per_model or {}).values()):
        raise IclError("per_model should give each model its arguments. Write it as {gpt-j: {tasks: six}}.")
    return [
        e._but(**{"models": [model], **(per_model or {}).get(model, {})}) for e in experiments for model in e.models
    ]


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
    return [experiment._but(tasks=chosen, variants=variants)] if chosen else []


def run(
    *experiments: Experiment, per_model: PerModel | None = None, device: str = "auto", dtype: str = "float32"
) -> pd.DataFrame:
    """The scores of all the experiments. Any but the first may turn out to apply to none of its tasks."""
    options, sources = RunOptions(device=device, dtype=dtype), Sources(published())
    with notes():
        plans = (e._plan(options, sources, may_be_empty=i > 0) for i, e in enumerate(by_model(experiments, per_model)))
        scores = pd.concat(plan.run() for plan in plans if plan.jobs)
    scores = scores.drop_duplicates([*CELL, "item", "option"], ignore_index=True)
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
