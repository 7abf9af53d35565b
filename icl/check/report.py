"""The answer, for a terminal and for a program."""

from typing import Any

from icl.analysis.intervals import Estimate
from icl.analysis.metrics import METRIC
from icl.check.verdict import Answer
from icl.common.words import number
from icl.tasks.task import Task


def as_json(answer: Answer) -> dict[str, Any]:
    estimates = answer.scores | {"gold_minus_none": answer.gain, "gold_minus_random": answer.gap}
    described = {"method": answer.method, "verdict": answer.verdict, "reason": answer.reason}
    return described | answer.baselines | {name: found._asdict() for name, found in estimates.items()}


def as_text(results: list[Answer], task: Task) -> str:
    def difference(found: Estimate) -> str:
        return f"{number(found.value, signed=True)} ({number(found.low)} to {number(found.high)})"

    rows = [[METRIC[task.kind], "chance", "majority", "none", "gold", "random", "gold − none", "gold − random"]]
    for a in results:
        values = [*a.baselines.values(), *(found.value for found in a.scores.values())]
        rows.append([a.method, *map(number, values), difference(a.gain), difference(a.gap)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, "", *(f"{a.method}: {a.verdict}. {a.reason}" for a in results)]).replace("−", "-")
