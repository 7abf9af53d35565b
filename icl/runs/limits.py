"""The limit on the size of a run."""

import sys
from typing import Any

from icl.common.errors import IclError

MAX_CELLS = 50_000  # the paper's main result has 780 for each model


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise IclError(
            f"That makes {cells:,} cells, over the limit of {MAX_CELLS:,} in one run.\n"
            "Use fewer seeds, tasks or variants, or run them in parts: stored scores are shared between runs."
        )


def not_too_many(values: Any) -> Any:
    """Refuses a huge range before it is made into a list."""
    if isinstance(values, range):
        check_size(len(values[: sys.maxsize]))
    return values
