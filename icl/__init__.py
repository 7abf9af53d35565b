"""Rerun "Rethinking the Role of Demonstrations" (Min et al. 2022). Public are `icl.__all__` and `icl.plot`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from icl.common.errors import IclError, IclWarning
from icl.experiment import Experiment, run
from icl.models.in_memory import Model
from icl.tasks import Example
from icl.templates import Template

if TYPE_CHECKING:
    from icl.analysis.predictions import predictions
    from icl.analysis.summaries import compare, share_of_gain, slope, summarise
    from icl.analysis.verdicts import judge
    from icl.reading.task import read_task

__version__ = "0.2.0"
__all__ = [
    "Example",
    "Experiment",
    "IclError",
    "IclWarning",
    "Model",
    "Template",
    "compare",
    "judge",
    "predictions",
    "read_task",
    "run",
    "share_of_gain",
    "slope",
    "summarise",
]
# Reading, analysing and drawing each take a while to import, so that waits until they are first used.
_LATER = {
    "read_task": "icl.reading.task",
    "predictions": "icl.analysis.predictions",
    **dict.fromkeys(["summarise", "compare", "slope", "share_of_gain"], "icl.analysis.summaries"),
    "judge": "icl.analysis.verdicts",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("icl.plot")
    if name in _LATER:
        return getattr(import_module(_LATER[name]), name)
    raise AttributeError(f"module 'icl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "plot"})
