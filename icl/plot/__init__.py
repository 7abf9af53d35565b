"""Tidy frames to Matplotlib figures, in seaborn's theme. A figure is returned, and neither shown nor closed."""

from icl.plot.bar_chart import bars
from icl.plot.curves import by_k, by_share
from icl.plot.forest import by_model, by_task
from icl.plot.overview import across_tasks, by_comparison
from icl.plot.paper import paper_scores
from icl.plot.theme import COLOURS, colours
from icl.plot.tree import token_tree

__all__ = [
    "COLOURS",
    "across_tasks",
    "bars",
    "by_comparison",
    "by_k",
    "by_model",
    "by_share",
    "by_task",
    "colours",
    "paper_scores",
    "token_tree",
]
