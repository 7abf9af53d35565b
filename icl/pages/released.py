"""What notebooks that were copied from release 0.1 call, as forwards to the public interface."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

import icl
from icl import plot
from icl.common.errors import IclError
from icl.common.parameters import as_list
from icl.experiment import Experiment, PerModel
from icl.pages import findings, tables, verdicts
from icl.pages.html import export_summary, show, tag
from icl.pages.page import figure, notes
from icl.prompts.own_variants import name_of
from icl.prompts.variants import percent_correct
from icl.runs.published import published
from icl.runs.sources import Sources


def lacks(scores: pd.DataFrame, values: Sequence[Any], on: str = "variant") -> bool:
    """Whether the run has no scores for one of `values`, in which case the page says so."""
    absent = [str(value) for value in map(name_of, values) if not (scores[on] == value).any()]
    if absent:
        show(tag("p", f"This run has no scores for {', '.join(absent)}.", class_="icl-note"))
    return bool(absent)


def run(
    *experiments: Experiment, per_model: PerModel | None = None, device: str = "auto", dtype: str = "float32"
) -> pd.DataFrame:
    with notes():
        scores = icl.run(*experiments, per_model=per_model, device=device, dtype=dtype)
    export_summary(icl.summarise(scores))
    return scores


def _with_classes(experiment: Experiment) -> list[Any]:
    sources = Sources(published())
    return [task for task in experiment.tasks if sources.kind(sources.add(task)) == "classification"]


def classification_among(tasks: Any) -> list[Any]:
    if chosen := _with_classes(Experiment(tasks=tasks)):
        return chosen
    raise IclError("This section needs a classification task. Add one, such as bundled-topic.")


def on_classes(experiment: Experiment, variants: Sequence[str]) -> list[Experiment]:
    return [experiment.replace(variants=variants, kinds="classification")] if _with_classes(experiment) else []


def correct_variants(shares: Any) -> list[str]:
    names = Experiment(variants=[f"correct-{share}" for share in as_list(shares)]).variants
    return sorted(set(names) - {"correct-100"}, key=lambda name: -int(name.removeprefix("correct-")))


def bars(scores: pd.DataFrame, variants: Sequence[Any], lead: str, name: str = "scores") -> None:
    """Average scores of `variants`, on the tasks that all of them were scored on."""
    variants = list(map(name_of, variants))
    if lacks(scores, variants):
        return
    scores = pd.concat(scores[scores["variant"] == variant] for variant in variants).reset_index(drop=True)
    conditions = scores.groupby(["variant", "template"]).ngroup()
    per_task = conditions.groupby([scores["model"], scores["task"]]).transform("nunique")
    scores = scores[per_task == conditions.nunique()]
    figure(plot.bars(icl.summarise(scores)), scores, lead, name)


def dose(scores: pd.DataFrame, lead: str) -> None:
    figure(plot.by_share(icl.summarise(scores)), scores, lead)


def k_curves(scores: pd.DataFrame, lead: str) -> None:
    figure(plot.by_k(icl.summarise(scores)), scores, lead)


def by_task(scores: pd.DataFrame, a: str, b: str, lead: str) -> None:
    figure(plot.by_task(icl.compare(scores, a, b)), scores[scores["variant"].isin([a, b])], lead, "by-task")


def scores(scores: pd.DataFrame) -> None:
    tables.summary(icl.summarise(scores))


def differences(scores: pd.DataFrame, *pairs: tuple[Any, Any], on: str = "variant") -> None:
    tables.comparisons(*(icl.compare(scores, a, b, on) for a, b in pairs if not lacks(scores, (a, b), on)))


def say(scores: pd.DataFrame, a: Any, b: Any, on: str = "variant", logprob: bool = False) -> None:
    if not lacks(scores, [a, b], on):
        findings.difference(icl.compare(scores, a, b, on), logprob)


def say_gain_kept(scores: pd.DataFrame, variant: str) -> None:
    if not lacks(scores, [variant]):
        findings.gain_kept(icl.share_of_gain(scores, variant), variant)


def say_slope(scores: pd.DataFrame) -> None:
    if len(set(map(percent_correct, scores["variant"].unique())) - {None}) > 1:
        findings.slope(icl.slope(scores))


def say_more_demonstrations(scores: pd.DataFrame) -> None:
    gold = scores[scores["variant"] == "gold"]
    if gold["k"].nunique() > 1:
        say(gold, int(gold["k"].max()), int(gold["k"].min()), on="k")


def claims(scores: pd.DataFrame, chapter: str | None = None) -> None:
    with notes():
        judged = icl.judge(scores)
    verdicts.verdict_table(judged, chapter)
