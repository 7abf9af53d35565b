"""A table of raw cells, where its header is, and the limits on its size."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from icl.common.errors import IclError, warn
from icl.reading.hints import ANSWER_NAMES, CLASS_NAMES, LABEL_NAMES, TEXT_NAMES, Hints, key

MAX_ROWS, MAX_CELLS, MAX_CELL_LENGTH = 2_000_000, 40_000_000, 100_000
MIN_ROWS = 20  # usable and different
HEADER_WITHIN = 50  # rows
FORMATS = "Give a table as CSV, TSV, JSON, JSON Lines, Parquet or a spreadsheet."
Rows = Sequence[Sequence[Any]]


class TooLarge(IclError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Use a sample of it.")


@dataclass
class Table:
    name: str
    header: list[str]
    rows: Rows  # a row may be shorter than the header
    lines: Sequence[int]  # where each row is in its file
    unit: str = "row"  # what `lines` counts
    class_names: dict[str, list[str]] = field(default_factory=dict)  # for columns that hold a class's number
    delimiter: str = ""  # if the file has one

    def where(self, *rows: int) -> str:
        places = ", ".join(str(self.lines[row]) for row in rows[:8])
        more = f" and {len(rows) - 8:,} more" if len(rows) > 8 else ""
        return f"{self.name}, {self.unit}{'s' * (len(rows) > 1)} {places}{more}"


def check_size(name: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise TooLarge(name)


def check_unpacked(name: str, size: int, limit: int = 10**9) -> None:
    if size > limit:
        raise IclError(f"{name} unpacks to over the limit of {limit // 10**6:,} MB. Use a sample of it.")


def filled(row: Sequence[Any]) -> int:
    return sum(1 for cell in row if cell is not None and str(cell).strip())


def find_header(rows: Rows, hints: Hints) -> tuple[int, int]:
    """Which of the first rows is the header, and how many of its names are ones that we look for.

    Titles and notes may stand above it. It is the first row with a text's name and a label's, or else with either. Rows
    much narrower than the table do not count, and nor does a lone name that keeps recurring, which is a label.
    """
    first = rows[:HEADER_WITHIN]
    widths = [filled(row) for row in first]
    in_order = sorted(filter(None, widths))
    usual = in_order[len(in_order) // 2] if in_order else 0
    is_wide = [width >= max(2, usual - 1) for width in widths]
    names = [set(TEXT_NAMES), {*LABEL_NAMES, *CLASS_NAMES, *ANSWER_NAMES}, *({key(name)} for name in hints.columns)]
    usual_names = names[0] | names[1]
    keys = [{key(cell) for cell in row if isinstance(cell, str) and len(cell) < 200} for row in first]

    def merit(i: int) -> tuple[bool, int]:
        known = sum(bool(keys[i] & group) for group in names) if hints.header else 0
        if known == 1 and sum(bool(keys[i] & other & usual_names) for other in keys) > 3:
            known = 0
        return is_wide[i] or known > 1, known

    best = max(range(len(first)), key=merit, default=0)
    return best, merit(best)[1] if first and widths[best] > 1 else 0


def below_header(name: str, rows: Rows, lines: Sequence[int], unit: str, hints: Hints) -> Table:
    """With no header, the columns are numbered from 1."""
    if not any(map(filled, rows)):
        raise IclError(f"{name} is empty. Give a table with a header, a column of texts and a column of labels.")
    at, _ = find_header(rows, hints)
    if not hints.header:
        numbers = [str(n) for n in range(1, len(rows[at]) + 1)]
        return Table(name, numbers, rows, lines, unit)
    if sum(filled(row) >= filled(rows[at]) for row in rows[:at]) > 2:
        warn(f"The header of {name} seems to be {unit} {lines[at]}, so all above it is left out.")
    return Table(name, [str(cell).strip() for cell in rows[at]], rows[at + 1 :], lines[at + 1 :], unit)
