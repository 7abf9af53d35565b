"""Every difference between the authors' published code and this book's default."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from icl import tasks, variants
from icl.tasks import Task
from icl.variants import VARIANTS, Variant


@dataclass(frozen=True)
class Protocol:
    independent_tasks: bool  # whether each task has random numbers of its own. An interval over tasks depends on it.
    cut_left_at: int | None  # None: keep whole demonstrations, as many as the model's own window holds
    keeps_long: bool  # whether an example of a user's own task may be longer than 254 tokens
    own_variants: Mapping[str, Variant]
    corrects_labels: bool  # of medical_questions_pairs

    def seed_for(self, task: Task, seed: int, purpose: str) -> int | tuple[int, ...]:
        """The authors start every task from the same numbers, so all binary tasks get the same "random" labels."""
        return task.seed_for(seed, purpose) if self.independent_tasks else seed

    def variant(self, name: str) -> Variant:
        return self.own_variants.get(name) or variants.variant_named(name)

    def repair(self, task: Task) -> Task:
        return tasks.swap_if_inverted(task) if self.corrects_labels else task


PROTOCOLS = {
    "authors": Protocol(
        independent_tasks=False,
        cut_left_at=1024,
        keeps_long=False,
        own_variants={"ood": replace(VARIANTS["ood"], vary=variants.random, per_item=variants.ood_for_each_item)},
        corrects_labels=False,
    ),
    "revised": Protocol(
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
        return replace(PROTOCOLS[name], independent_tasks=False)
    return PROTOCOLS[name]
