"""Rerun "Rethinking the Role of Demonstrations" (Min et al. 2022). Public are `icl.__all__` and `icl.plot`."""

from importlib import import_module
from types import ModuleType

from icl.analysis.summaries import compare, share_of_gain, slope, summarise
from icl.analysis.verdicts import judge
from icl.common.errors import IclError, IclWarning
from icl.experiment import Experiment, run
from icl.prompts.templates import Template
from icl.reading.task import read_task
from icl.tasks.task import Example

__all__ = [
    "Example",
    "Experiment",
    "IclError",
    "IclWarning",
    "Template",
    "compare",
    "judge",
    "read_task",
    "run",
    "share_of_gain",
    "slope",
    "summarise",
]


def __getattr__(name: str) -> ModuleType:
    """`icl.plot` is imported when it is first used, since Matplotlib takes a second."""
    if name == "plot":
        return import_module("icl.plot")
    raise AttributeError(f"module 'icl' has no attribute {name!r}")
