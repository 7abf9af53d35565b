"""The answer, for a terminal and for a program."""

import textwrap
from typing import Any

from icl.analysis.intervals import Estimate
from icl.analysis.metrics import METRIC
from icl.common.words import number
from icl.tasks import Task
from icl_tools.check.preview import Preview
from icl_tools.check.recommendation import Recommendation
from icl_tools.check.verdict import Answer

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


def differences(answer: Answer) -> dict[str, Estimate]:
    found = {
        "gold − none": answer.gain,
        "gold − random": answer.gap,
        "gold − shuffled": answer.mapping,
        "shuffled − random": answer.frequencies,
    }
    return {name: estimate for name, estimate in found.items() if estimate is not None}


def as_json(answer: Answer) -> dict[str, Any]:
    estimates = answer.scores | {name.replace(" − ", "_minus_"): found for name, found in differences(answer).items()}
    described = {"method": answer.method, "verdict": answer.verdict, "reason": answer.reason}
    return described | answer.baselines | {name: found._asdict() for name, found in estimates.items()}


def wrapped(text: str) -> str:
    """In characters that every terminal has."""
    return textwrap.fill(text.replace("−", "-"), WIDTH, break_long_words=False, break_on_hyphens=False)


def options_of(preview: Preview) -> str:
    shown = " | ".join(preview.options[:MOST_OPTIONS])
    return shown + (f" | and {len(preview.options) - MOST_OPTIONS} more" if preview.options[MOST_OPTIONS:] else "")


def preview_as_text(preview: Preview) -> str:
    example = textwrap.indent(f"{preview.read}[{preview.scored}]", "    ")
    return (
        f"One example as the model will see it, with the answer that is scored in brackets:\n{example}\n"
        f"Its options: {options_of(preview)}\n{wrapped(preview.fit())}"
    )


def _table(results: list[Answer], metric: str) -> str:
    def difference(found: Estimate) -> str:
        return f"{number(found.value, signed=True)} ({number(found.low)} to {number(found.high)})"

    first = results[0]
    rows = [[metric, *first.baselines, *first.scores, "gold − none", "gold − random"]]
    for answer in results:
        values = [*answer.baselines.values(), *(found.value for found in answer.scores.values())]
        rows.append([answer.method, *map(number, values), difference(answer.gain), difference(answer.gap)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows).replace("−", "-")


def as_text(advised: Recommendation, results: list[Answer], task: Task) -> str:
    metric = METRIC[task.kind]
    terms = " ".join(f"{term}: {TERMS[term]}." for term in [metric, *results[0].baselines, *results[0].scores])
    paragraphs = [
        wrapped(advised.headline),
        *map(wrapped, advised.paragraphs()),
        _table(results, metric),
        wrapped(f"{terms} In brackets: 95% intervals."),
        "\n".join(wrapped(f"{answer.method}: {answer.verdict}. {answer.reason}") for answer in results),
    ]
    return "\n\n".join(paragraphs)
