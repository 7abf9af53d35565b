"""What a check found, worked out once, and its wording for a terminal and for a program."""

import textwrap
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import pandas as pd

from icl import tasks
from icl.analysis.intervals import Estimate
from icl.analysis.metrics import METRIC
from icl.analysis.predictions import predict
from icl.common.words import count, number, short_names
from icl.experiment import Experiment, jobs_of
from icl.reading.task import Reading
from icl.tasks import Task
from icl_tools.check.budget import K
from icl_tools.check.verdict import Evidence, Result, check_margin, recommend, result_of, with_a_pool

SAMPLE = Path(tasks.__file__).parent / "bundled" / "sentiment.tsv"  # for the chapter
WIDTH, MOST_OPTIONS = 100, 8
TERMS = {
    "none": "no examples in the prompt",
    "gold": "examples with their correct labels",
    "random": "the same examples, each with a label drawn at random",
    "shuffled": "the same examples, with their labels dealt out again",
    "chance": "guessing at random",
    "majority": "always giving the commonest answer",
    "macro-F1": "how well each class is told from the rest, averaged over the classes, out of 100",
    "accuracy": "right answers out of 100",
}
# The recommendation may set one method against another, so it need not echo each of these.
WITHIN_EACH_METHOD = "Within each method alone, are random labels worse than correct ones?"


class Preview(NamedTuple):
    """What the model gets to see of a user's file: one example, how many demonstrations fit, and what is cut."""

    read: str  # an example with no demonstrations before it, decoded from the very tokens
    scored: str  # its right answer, under direct scoring
    options: tuple[str, ...]
    k: int
    train_rows: int
    kept: list[int]  # the demonstrations before each item of each seed
    items: int  # different ones
    cut: int

    def fit(self) -> str:
        least, most = min(self.kept), max(self.kept)
        if least == self.k:
            fit = f"All {self.k} demonstrations fit in the model's window."
        else:
            spread = f" (from {least} to {most}, by seed and item)" if least < most else ""
            fit = (
                f"The model sees only {median_low(self.kept)} of the {self.k} demonstrations{spread}, since no more "
                "fit in its window. Shorten the texts, or choose a model with a larger window."
            )
        if self.k == self.train_rows < K:
            fit += f" The file has too few rows for the usual {K}."
        if not self.cut:
            return f"{fit} No test item is cut."
        return f"{fit} Cut to fit, longest field first: {self.cut:,} of {count(self.items, 'test item')}."

    def listed_options(self) -> str:
        more = [f"and {len(self.options) - MOST_OPTIONS} more"] if self.options[MOST_OPTIONS:] else []
        return " | ".join([*self.options[:MOST_OPTIONS], *more])

    def as_text(self) -> str:
        example = textwrap.indent(f"{self.read}[{self.scored}]", "    ")
        return (
            f"One example as the model will see it, with the answer that is scored in brackets:\n{example}\n"
            f"Its options: {self.listed_options()}\n{wrapped(self.fit())}"
        )


def preview(experiment: Experiment) -> Preview:
    """For the experiment's first model. It needs the tokenizer, and no weights."""
    method = "direct" if "direct" in experiment.methods else experiment.methods[0]
    one = experiment.replace(models=experiment.models[:1], methods=method, variants="gold")
    kept, seen, cut = [], set(), set()
    for job in jobs_of([one]):
        for item in job.items:
            prompt = job.prompts.prompt(item)
            kept.append(prompt.k_kept)
            seen.add(item)
            if prompt.cut:
                cut.add(item)
    [alone] = jobs_of([one.replace(variants="none", methods="direct", seeds=one.seeds[0])])
    item = alone.items[0]
    read, scored = alone.prompts.text(item)
    options = alone.prompts.example(item).options
    return Preview(read, scored, options, one.ks[0], len(alone.task.train), kept, len(seen), len(cut))


class Report:
    """A recommendation for each model, and a result for each of its methods. `scores` are the experiment's.

    `retrieved` are the first model's scores with the nearest examples and correct labels.
    """

    def __init__(
        self,
        task: Task,
        experiment: Experiment,
        scores: pd.DataFrame,
        margin: float = 5,
        retrieved: pd.DataFrame | None = None,
    ) -> None:
        check_margin(margin)
        self.task, self.experiment, self.scores = task, experiment, scores
        self.metric = METRIC[task.kind]
        self.items = predict(scores)
        is_split = isinstance(task, Reading) and task.is_split
        by_model = self.items.groupby("model", sort=False)
        self.evidence = [Evidence(items, len(task.train), len(task.test), is_split) for _, items in by_model]
        self.recommendations = [recommend(evidence, margin) for evidence in self.evidence]
        if retrieved is not None:
            nearest = Evidence(predict(retrieved), len(task.train), len(task.test), is_split)
            self.recommendations[0] = with_a_pool(self.recommendations[0], self.evidence[0], nearest, margin)
        models = short_names(scores["model"].unique())
        self.results: dict[str, Result] = {}  # by the name of the method, and of the model if there are several
        for evidence in self.evidence:
            for method in evidence.methods:
                name = f"{models[evidence.model]}, {method}" if len(models) > 1 else method
                self.results[name] = result_of(evidence, method, margin)

    def widened(self, summary: pd.DataFrame) -> pd.DataFrame:
        """What `icl.summarise` gave, with intervals that also cover the draw of the file's rows."""
        summary = summary.copy()
        for result in self.results.values():
            is_setting = (summary["model"] == result.model) & (summary["method"] == result.method)
            for variant, found in result.scores.items():
                summary.loc[is_setting & (summary["variant"] == variant), ["low", "high"]] = found.low, found.high
        return summary

    def as_frame(self) -> pd.DataFrame:
        rows = []
        for name, result in self.results.items():
            for variant, found in result.scores.items():
                setting = {"setting": name, "variant": variant, "metric": self.metric}
                score = {"score": found.value, "low": found.low, "high": found.high}
                rows.append(setting | score | result.baselines | {"verdict": result.verdict, "task": self.task.name})
        return pd.DataFrame(rows)

    def as_json(self) -> dict[str, Any]:
        """For the first model, which is the command's only one."""
        return {
            "recommendation": self.recommendations[0]._asdict(),
            "results": [_as_json(result) for result in self.results.values()],
            "seeds": len(self.experiment.seeds),
            "demonstrations": self.evidence[0].demonstrations,
        }

    def as_text(self) -> str:
        advised, results = self.recommendations[0], list(self.results.values())
        terms = [self.metric, *results[0].baselines, *results[0].scores]
        verdicts = [f"{result.method}: {result.verdict}. {result.reason}" for result in results]
        paragraphs = [
            *map(wrapped, [advised.headline, *advised.opening()]),
            textwrap.indent(advised.command, "    "),
            *map(wrapped, advised.closing()),
            _table(results, self.metric),
            wrapped(" ".join(f"{term}: {TERMS[term]}." for term in terms) + " In brackets: 95% intervals."),
            "\n".join(map(wrapped, [WITHIN_EACH_METHOD, *verdicts])),
        ]
        return "\n\n".join(filter(None, paragraphs))


def differences(result: Result) -> dict[str, Estimate]:
    found = {
        "gold − none": result.gain,
        "gold − random": result.gap,
        "gold − shuffled": result.mapping,
        "shuffled − random": result.frequencies,
    }
    return {name: estimate for name, estimate in found.items() if estimate is not None}


def _as_json(result: Result) -> dict[str, Any]:
    estimates = result.scores | {name.replace(" − ", "_minus_"): found for name, found in differences(result).items()}
    described = {"method": result.method, "verdict": result.verdict, "reason": result.reason}
    return described | result.baselines | {name: found._asdict() for name, found in estimates.items()}


def wrapped(text: str) -> str:
    """In characters that every terminal has."""
    return textwrap.fill(text.replace("−", "-"), WIDTH, break_long_words=False, break_on_hyphens=False)


def _table(results: list[Result], metric: str) -> str:
    def difference(found: Estimate) -> str:
        return f"{number(found.value, signed=True)} ({number(found.low)} to {number(found.high)})"

    first = results[0]
    rows = [[metric, *first.baselines, *first.scores, "gold − none", "gold − random"]]
    for result in results:
        values = [*result.baselines.values(), *(found.value for found in result.scores.values())]
        rows.append([result.method, *map(number, values), difference(result.gain), difference(result.gap)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows).replace("−", "-")
