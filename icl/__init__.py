"""Rerun "Rethinking the Role of Demonstrations" (Min et al. 2022). Whatever `__all__` does not list is private."""

from icl.analysis.summaries import compare, summarise
from icl.errors import IclError, IclWarning
from icl.experiment import Experiment

__all__ = ["Experiment", "IclError", "IclWarning", "compare", "summarise"]
