"""A table of raw cells, the usual names of its columns, and the limits on its size."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from icl.common.errors import IclError

MAX_ROWS, MAX_CELLS, MAX_CELL_LENGTH = 2_000_000, 40_000_000, 100_000
HEADER_WITHIN = 50  # rows

# Several text columns are joined in this order, whatever their order in the file.
TEXT_NAMES = [
    *("subject", "title", "headline", "context", "passage", "premise", "hypothesis", "question", "questionstem"),
    *("text", "sentence", "input", "body", "content", "message", "review", "reviewtext", "comment", "commenttext"),
    *("tweet", "description", "utterance", "query", "prompt", "document"),
    *(name + n for name in ("text", "sentence", "question") for n in "12ab"),
]
# A name of the first group wins over any of the second.
LABEL_NAMES = [
    ["label", "labels", "goldlabel"],
    [
        "class",
        "category",
        "target",
        "sentiment",
        "intent",
        "topic",
        "answer",
        "answerkey",
        "output",
        "gold",
        "tag",
        "y",
    ],
]
OPTION_NAMES = ["options", "choices", "candidates", "endings"]


def key(name: object) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold() or str(name).strip()


@dataclass
class Table:
    name: str
    header: list[str]
    rows: Sequence[Sequence[Any]]  # a row may be shorter than the header
    lines: Sequence[int]  # where each row is in its file
    unit: str = "row"  # what `lines` counts
    class_names: dict[str, list[str]] = field(default_factory=dict)  # for columns that hold a class's number

    def where(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.lines[row]}"


def check_size(name: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise IclError(f"{name} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Use a sample of it.")


def filled(row: Sequence[Any]) -> int:
    return sum(1 for cell in row if cell is not None and str(cell).strip())


def find_header(rows: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[int, int]:
    """Which of the first rows is the header, and how many of its names are ones that we look for.

    Titles and notes may stand above it. It is the first row with a text's name and a label's, or else with either. Rows
    much narrower than the table do not count.
    """
    first = rows[:HEADER_WITHIN]
    widths = sorted(width for width in map(filled, first) if width)
    usual = widths[len(widths) // 2] if widths else 0
    names = [set(TEXT_NAMES), {name for group in LABEL_NAMES for name in group}, *({key(name)} for name in wanted)]

    def merit(row: Sequence[Any]) -> tuple[bool, int]:
        keys = {key(cell) for cell in row if isinstance(cell, str) and len(cell) < 200}
        known = sum(bool(keys & group) for group in names)
        return filled(row) >= max(2, usual - 1) or known > 1, known

    best = max(range(len(first)), key=lambda i: merit(first[i]), default=0)
    return best, merit(first[best])[1] if first and filled(first[best]) > 1 else 0


def below_header(
    name: str, rows: Sequence[Sequence[Any]], lines: Sequence[int], unit: str, wanted: Sequence[str]
) -> Table:
    if not any(map(filled, rows)):
        raise IclError(f"{name} is empty. Give a table with a header, a column of texts and a column of labels.")
    at, _ = find_header(rows, wanted)
    return Table(name, [str(cell).strip() for cell in rows[at]], rows[at + 1 :], lines[at + 1 :], unit)
