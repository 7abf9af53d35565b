"""From an assignment's source to what a class is handed, and from what it hands in to a sheet of marks.

What is handed out outlives a release, so the two names that it uses never change: `icl_tools.course.rng_for` in the
checks, and `icl_tools.course.plugin.RunAll` in each autograder.zip.
"""

from collections.abc import Sequence

from icl import tasks
from icl.variants import Rng


def rng_for(examples: Sequence[tasks.Example], seed: int) -> Rng:
    """An `rng` such as an experiment gives to a variant, for a task that consists of these examples."""
    has_classes = len({example.options for example in examples}) == 1
    task = tasks.Task("check", "classification" if has_classes else "multi-choice", tuple(examples), tuple(examples))
    return Rng(task, lambda purpose: seed, lambda: tasks.load_corpus(tasks.BUNDLED_CORPUS))
