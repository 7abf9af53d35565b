"""Rerun "Rethinking the Role of Demonstrations" (Min et al. 2022). Whatever `__all__` does not list is private."""

from icl.analysis.summaries import compare, summarise
from icl.common.errors import IclError, IclWarning
from icl.experiment import Experiment, run
from icl.reading.task import read_task
from icl.tasks.task import Example

__all__ = ["Example", "Experiment", "IclError", "IclWarning", "compare", "read_task", "run", "summarise"]
