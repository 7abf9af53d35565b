"""What the notebooks call to show a run: figures, tables and sentences that follow the scores. Private to the book."""

from icl.pages.findings import answer, claims, say, say_gain_kept, say_more_demonstrations, say_slope
from icl.pages.live import prompts
from icl.pages.plots import bars, by_task, dose, k_curves
from icl.pages.runs import classification_among, correct_variants, notes, on_classes, run
from icl.pages.tables import aspects, differences, kept, scores

__all__ = [
    "answer",
    "aspects",
    "bars",
    "by_task",
    "claims",
    "classification_among",
    "correct_variants",
    "differences",
    "dose",
    "k_curves",
    "kept",
    "notes",
    "on_classes",
    "prompts",
    "run",
    "say",
    "say_gain_kept",
    "say_more_demonstrations",
    "say_slope",
    "scores",
]
