"""What is timed: one cell of each of three tasks, under both methods."""

from typing import NamedTuple, Self

import icl
from icl.scoring import Request

TASKS = ["poem_sentiment", "commonsense_qa", "sick"]


class Workload(NamedTuple):
    requests: list[Request]
    options: int  # requests for each item

    def first(self, items: int) -> Self:
        return self._replace(requests=self.requests[: items * self.options])


def workloads(model: str, items: int) -> dict[str, Workload]:
    prompts = icl.Experiment(models=model, tasks=TASKS, variants="gold", seeds=100, n_eval=items).prompts()
    found = {}
    for (task, method), rows in prompts.groupby(["task", "method"], sort=False):
        pairs = zip(rows["ids"], rows["target_tokens"], strict=True)
        requests = [Request(tuple(ids[:-n]), tuple(ids[-n:])) for ids, n in pairs]
        found[f"{task}, {method}"] = Workload(requests, rows["option"].nunique())
    return found
