"""A cell, which is one run of one prompt design, and the columns of a frame of scores."""

from typing import NamedTuple

import pandas as pd


class Cell(NamedTuple):
    """A new field goes last, with a default that means what was done before it. Older scores then stay valid."""

    model: str
    dtype: str
    task: str
    variant: str
    corpus: str  # empty unless the variant reads one
    template: str
    method: str
    separators: str
    k: int
    seed: int
    protocol: str
    selection: str = "sampled"


CELL = list(Cell._fields)
DEFAULTS = Cell._field_defaults
SCORES = [*CELL, "kind", "item", "option", "label", "is_gold", "nll", "target_tokens", "k_kept"]


def with_defaults(scores: pd.DataFrame) -> pd.DataFrame:
    """Fills in each field that is newer than the scores, also where old ones have been joined to new ones."""
    filled = {name: scores[name].fillna(value) if name in scores else value for name, value in DEFAULTS.items()}
    return scores.assign(**filled)
