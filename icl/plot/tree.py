"""Requests that share their beginnings, drawn as a tree of tokens."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from icl.common.errors import IclError
from icl.plot import theme


def token_tree(nodes: pd.DataFrame) -> Figure:
    """Draw a tree downwards. Each branch starts a new column.

    Args:
        nodes: A row for each node, depth first: `token` (its text), `depth` (0 for the root) and `scored`.

    Returns:
        The figure, with the scored tokens in bold.

    Example:
        >>> import pandas as pd
        >>> rows = [("It was", 0, False), ("good", 1, True), ("bad", 1, True)]
        >>> nodes = pd.DataFrame(rows, columns=["token", "depth", "scored"])
        >>> len(plot.token_tree(nodes).axes[0].texts)
        3
    """
    if not {"token", "depth", "scored"} <= set(nodes) or nodes.empty:
        raise IclError("A token tree needs rows with the columns token, depth and scored.")
    steps = np.diff(nodes["depth"], prepend=-1)
    if steps.max() > 1 or nodes["depth"].min() < 0:
        raise IclError("These nodes are not depth first. Start at depth 0, and go at most one deeper at each row.")
    columns, deepest = np.cumsum(steps <= 0), nodes["depth"].max()
    width = max(theme.PANEL_WIDTH, 0.75 * (columns[-1] + 1))
    with theme.panels([""], width, height=0.34 * (deepest + 1)) as (figure, [axes]):
        column_at: dict[int, int] = {}  # of the latest node of each depth
        for node, x in zip(nodes.itertuples(), columns, strict=True):
            y = node.depth
            if y:
                parent = column_at[y - 1]
                axes.plot([parent, parent, x, x], [y - 1, y - 0.5, y - 0.5, y], color=theme.COLOURS["none"])
            box = {"boxstyle": "round,pad=0.2", "fc": "#FCE3AE" if node.scored else "#EEEEEE", "ec": "none"}
            weight = "bold" if node.scored else "normal"
            axes.text(x, y, node.token, ha="center", va="center", fontsize=8.5, bbox=box, weight=weight)
            column_at[y] = x
        axes.set(xlim=(-0.7, columns[-1] + 0.7), ylim=(deepest + 0.5, -0.5))
        axes.set_axis_off()
    figure.description = f"A tree of {len(nodes)} nodes with {columns[-1] + 1} branches."
    return figure
