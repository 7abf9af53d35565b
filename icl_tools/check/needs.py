"""How many more seeds and rows would settle a question that an interval leaves open."""

from math import ceil, floor, log10
from typing import NamedTuple

from icl.analysis.intervals import MIN_SEEDS
from icl.reading.split import MAX_SPLIT
from icl_tools.check.spread import UNSEEN, Spread

MAX_SEEDS = 200
# An interval that just reaches the line would clear it only half the time. So aim for a standard error that goes this
# many times into the distance: 1.96 for the interval, 0.84 to clear it four times in five, and some for t.
STANDARD_ERRORS = 2.9
ROWS_SHARE = 0.6  # of the variance that may remain. The rest is the seeds', which are cheaper than labels.


class Sizes(NamedTuple):
    train_rows: int
    test_rows: int
    is_split: bool  # one file gives both, so that only a part of each new row goes to testing
    seen: int  # different test items that were scored
    per_seed: float


class Needs(NamedTuple):
    seeds: int
    test_rows: int
    more_rows: int  # to label


def _rounded_up(number: float) -> int:
    """To two figures."""
    step: int = 10 ** max(0, floor(log10(max(number, 1))) - 1)
    return step * ceil(number / step)


def needs(spread: Spread, distance: float, sizes: Sizes) -> Needs:
    """What would keep the interval clear of a line `distance` away, if the true value is the one measured."""
    target = (max(distance, 0.01) / STANDARD_ERRORS) ** 2
    if spread.is_difference:
        effective = 1.5 * UNSEEN / max(distance, 0.01)
    else:
        effective = max(spread.value * (100 - spread.value), 100) / target
    seen = effective * sizes.seen / spread.items  # so that the narrowest interval is narrow enough

    growth = max(1, spread.from_rows / (ROWS_SHARE * target), 1.15 * seen / sizes.test_rows)
    from_rows = spread.from_rows / growth
    # In a larger file the seeds share fewer of their items, so what the rows no longer add, each seed does.
    of_one_seed = spread.from_seeds * spread.seeds + spread.from_rows - from_rows
    seeds = max(spread.seeds + 2, of_one_seed / (target - from_rows), 2 * seen / sizes.per_seed)

    rows = sizes.train_rows + sizes.test_rows if sizes.is_split else sizes.test_rows
    return Needs(_rounded_up(seeds), ceil(growth * sizes.test_rows), _rounded_up((growth - 1) * rows))


def advice(spread: Spread, distance: float, sizes: Sizes) -> str:
    if spread.seeds < MIN_SEEDS:
        return f"An interval needs {MIN_SEEDS} seeds."
    found = needs(spread, distance, sizes)
    if found.test_rows > max(MAX_SPLIT, sizes.test_rows) or found.seeds > MAX_SEEDS:
        if spread.seeds < 10:
            return f"It rests on only {spread.seeds} draws of examples, so run it again with more --minutes."
        return "If these figures hold, it is too near the line for any run to settle, so go by what labels cost you."
    longer = f"give it {found.seeds / spread.seeds:.1f} times as long (--minutes), for {found.seeds} draws of examples"
    if not found.more_rows:
        return f"If these figures hold, this would probably settle it: {longer}. The file has rows enough."
    where = "" if sizes.is_split else " of the evaluation file"
    label = f"label about {found.more_rows:,} more rows{where}"
    return f"If these figures hold, this would probably settle it: {label}, and {longer}."
