"""Every difference between the authors' published code and this book's default."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from icl import demonstrations
from icl.demonstrations import VARIANTS, Variant
from icl.tasks.task import Example, Task

Streams = Callable[[str], np.random.RandomState]


def _one_stream(task: Task, seed: int) -> Streams:
    """Every task starts from the same numbers, so all binary tasks get the same "random" labels."""
    stream = np.random.RandomState(seed)
    return lambda purpose: stream


def _stream_per_purpose(task: Task, seed: int) -> Streams:
    return cache(partial(task.stream, seed))


def _swap_labels(example: Example) -> Example:
    return replace(example, output=example.options[1 - example.options.index(example.output)])


@dataclass(frozen=True)
class Protocol:
    streams: Callable[[Task, int], Streams]
    independent_tasks: bool  # follows from the streams; an interval over tasks depends on it
    cut_left_at: int | None  # None: keep whole demonstrations, as many as the model's own window holds
    own_variants: Mapping[str, Variant]
    repairs: Mapping[str, Callable[[Example], Example]]

    def variant(self, name: str) -> Variant:
        return self.own_variants.get(name) or demonstrations.variant(name)

    def repair(self, task: Task) -> Task:
        if mend := self.repairs.get(task.name):
            return replace(task, train=tuple(map(mend, task.train)), test=tuple(map(mend, task.test)))
        return task


PROTOCOLS = {
    "authors": Protocol(
        streams=_one_stream,
        independent_tasks=False,
        cut_left_at=1024,
        own_variants={
            "ood": replace(VARIANTS["ood"], vary=demonstrations.random, per_item=demonstrations.ood_for_each_item)
        },
        repairs={},
    ),
    "revised": Protocol(
        streams=_stream_per_purpose,
        independent_tasks=True,
        cut_left_at=None,
        own_variants={},
        repairs={"medical_questions_pairs": _swap_labels},
    ),
}
