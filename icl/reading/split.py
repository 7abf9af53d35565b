"""Rows without repeats, and a split with no text on both sides."""

import numpy as np

from icl.common.errors import warn
from icl.reading.examples import Row

MAX_SPLIT = 5_000  # rows on each side. More would slow every run, and add nothing to its precision.


def distinct(parts: list[list[Row]]) -> list[list[Row]]:
    """One row for each text. A text in both files stays in the evaluation file. One with two labels goes altogether."""
    first: dict[object, Row] = {}
    kept: list[dict[object, Row]] = [{} for _ in parts]
    disputed, repeats, overlap = set(), 0, 0
    for part, own in zip(reversed(parts), reversed(kept), strict=True):
        for row in part:
            identity = (row.text.casefold(), frozenset(row.options)) if row.options else row.text.casefold()
            if (earlier := first.setdefault(identity, row)) is row:
                own[identity] = row
            elif earlier.label != row.label:
                disputed.add(identity)
            else:
                repeats, overlap = repeats + (identity in own), overlap + (identity not in own)
    reports = {
        "Duplicate rows dropped": repeats,
        "Training rows dropped because they overlap the evaluation file": overlap,
        "Texts dropped because their duplicates have different labels": len(disputed),
    }
    for report, count in reports.items():
        if count:
            warn(f"{report}: {count:,}.")
    return [[row for identity, row in own.items() if identity not in disputed] for own in kept]


def _by_class(rows: list[Row]) -> list[list[Row]]:
    """Each class's rows, shuffled. The order of the file does not matter."""
    ordered, strata = sorted(rows), dict[str, list[Row]]()
    for i in np.random.RandomState(42).permutation(len(rows)).tolist():
        strata.setdefault("" if ordered[i].options else ordered[i].label, []).append(ordered[i])
    return list(strata.values())


def sample(rows: list[Row]) -> list[Row]:
    if len(rows) <= MAX_SPLIT:
        return rows
    return [row for stratum in _by_class(rows) for row in stratum[: max(1, len(stratum) * MAX_SPLIT // len(rows))]]


def split(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Half of each class on each side."""
    train: list[Row] = []
    test: list[Row] = []
    for stratum in _by_class(rows):
        taken = stratum[: max(2, len(stratum) * 2 * MAX_SPLIT // len(rows))]
        train += taken[1::2]
        test += taken[::2]
    return train, test
