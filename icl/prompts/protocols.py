"""Every difference between the authors' published code and this book's default."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from icl.prompts import variants
from icl.prompts.variants import VARIANTS, Variant
from icl.tasks import catalogue
from icl.tasks.task import Task

Streams = Callable[[str], np.random.RandomState]


def _one_stream(task: Task, seed: int) -> Streams:
    """Every task starts from the same numbers, so all binary tasks get the same "random" labels."""
    stream = np.random.RandomState(seed)
    return lambda purpose: stream


def _stream_per_purpose(task: Task, seed: int) -> Streams:
    return cache(partial(task.stream, seed))


@dataclass(frozen=True)
class Protocol:
    streams: Callable[[Task, int], Streams]
    independent_tasks: bool  # follows from the streams; an interval over tasks depends on it
    cut_left_at: int | None  # None: keep whole demonstrations, as many as the model's own window holds
    keeps_long: bool  # whether an example of a user's own task may be longer than 254 tokens
    own_variants: Mapping[str, Variant]
    corrects_labels: bool  # of medical_questions_pairs

    def variant(self, name: str) -> Variant:
        return self.own_variants.get(name) or variants.variant(name)

    def repair(self, task: Task) -> Task:
        return catalogue.swap_if_inverted(task) if self.corrects_labels else task


PROTOCOLS = {
    "authors": Protocol(
        streams=_one_stream,
        independent_tasks=False,
        cut_left_at=1024,
        keeps_long=False,
        own_variants={"ood": replace(VARIANTS["ood"], vary=variants.random, per_item=variants.ood_for_each_item)},
        corrects_labels=False,
    ),
    "revised": Protocol(
        streams=_stream_per_purpose,
        independent_tasks=True,
        cut_left_at=None,
        keeps_long=True,
        own_variants={},
        corrects_labels=True,
    ),
}


def protocol_for(name: str, variant: str) -> Protocol:
    """The protocol of this name, as it applies to one variant."""
    if variant in VARIANTS and VARIANTS[variant].authors_draw:
        return replace(PROTOCOLS[name], streams=_one_stream, independent_tasks=False)
    return PROTOCOLS[name]
