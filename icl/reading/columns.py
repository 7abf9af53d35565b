"""Which columns hold the text, the label and the options. Where that is not clear, the user is asked."""

from collections.abc import Sequence
from typing import NamedTuple

from icl.common.errors import IclError, unknown
from icl.reading.table import LABEL_NAMES, OPTION_NAMES, TEXT_NAMES, Table, key


class Columns(NamedTuple):
    text: list[int]
    label: int
    options: int | None


def choose(table: Table, text: Sequence[str], label: str | None, options: str | None) -> Columns:
    keys = [key(name) for name in table.header]
    listed = ", ".join(repr(name[:30]) for name in table.header[:12] if name)
    if sum(map(bool, keys)) < 2:
        raise IclError(
            f"{table.name} has only the column {listed}. Give a table with a text column and a label column."
        )

    def find(name: str) -> int:
        found = [i for i, column in enumerate(table.header) if column == name]
        found = found or [i for i, column in enumerate(keys) if column == key(name)]
        if not found:
            raise unknown(f"column of {table.name}", name, filter(None, table.header))
        if len(found) > 1:
            raise IclError(f"{table.name} has {len(found)} columns named {name!r}. Rename all but one.")
        return found[0]

    def the_one(candidates: list[int], what: str, flag: str) -> int:
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            names = " and ".join(repr(table.header[i]) for i in candidates[:6])
            raise IclError(f"In {table.name}, the {what} could be in {names}. Choose with {flag}.")
        raise IclError(f"{table.name} has no {what} column among {listed}. Name it with {flag}, or add a header row.")

    def usual(names: Sequence[str]) -> list[int]:
        return [i for name in names for i, column in enumerate(keys) if column == name and i not in taken]

    texts = [find(name) for name in text]
    taken = set(texts)
    label_at = find(label) if label else the_one(next(filter(None, map(usual, LABEL_NAMES)), []), "label", "--label")
    if label_at in taken:
        raise IclError(f"{table.header[label_at]!r} cannot be both a text and the label. Choose another column.")
    taken.add(label_at)
    options_at = find(options) if options else next(iter(usual(OPTION_NAMES)), None)
    taken |= {options_at} if options_at is not None else set()

    def holds_words(i: int) -> bool:
        cells = [row[i].strip() for row in table.rows[:200] if len(row) > i and isinstance(row[i], str)]
        return any(c.isalpha() for cell in cells for c in cell) and any(
            " " in cell or not cell.isascii() for cell in cells
        )

    texts = texts or [find(keys[i]) for i in usual(TEXT_NAMES)]
    texts = texts or [the_one([i for i in range(len(keys)) if i not in taken and holds_words(i)], "text", "--text")]
    return Columns(texts, label_at, options_at)
