"""A table's columns and their cells. Each field of a nested record counts as a column, such as `question.stem`."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from icl.reading.table import Table, key

SAMPLE = 300  # rows from all through the table, by which a column is judged
DEEPEST, MOST_FIELDS = 6, 100
# Terminal colour codes, control characters, zero-width spaces and halves of surrogate pairs.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\ufeff\u200b\ud800-\udfff]")
# A whole string or number, and any bare space between it and the next. NumPy prints its arrays with no commas.
_LITERAL = re.compile(r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\d[\d.]*+)(\s+(?=['"\d-]))?""")


def clean(cell: Any) -> str:
    """A cell as text, with each run of spaces or line breaks as one space. `None`, `NA` and `01` stay as they are."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def is_container(cell: Any) -> bool:
    return isinstance(cell, list | dict)


class _WithoutCalls(ast.NodeTransformer):
    """`array(['a'], dtype=object)` and `np.str_('a')` stand for their first arguments."""

    def visit_Call(self, node: ast.Call) -> Any:
        return self.visit(node.args[0]) if node.args else node


def _from_python(text: str) -> Any:
    with_commas = _LITERAL.sub(lambda match: match[1] + ("," if match[2] else ""), text)
    with warnings.catch_warnings(action="ignore"):  # about a backslash in somebody's text
        return ast.literal_eval(_WithoutCalls().visit(ast.parse(with_commas, mode="eval")))


def opened(cell: Any) -> Any:
    """A list or a dictionary, if the cell is one of any sort or was printed from one. Otherwise the cell itself."""
    value = cell
    if isinstance(cell, str):
        text = cell.strip()
        if text[:1] + text[-1:] not in ("[]", "{}") and not text.startswith(("('", '("', "array(")):
            return cell
        for parse in (json.loads, _from_python):
            with suppress(ValueError, SyntaxError, RecursionError, TypeError, MemoryError):
                value = parse(text)
                break
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, list | tuple) else cell


@dataclass(eq=False)
class Column:
    place: int
    path: tuple[str, ...]  # the name in the header, then the fields that lead inside
    sample: list[Any] = field(repr=False)
    is_nested: bool = False  # its cells are lists or mappings, or lie inside such

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @cached_property
    def values(self) -> list[str]:
        """The sample's single values as text. Empty cells are left out."""
        cells = map(single, self.sample)
        return list(filter(None, (clean(cell) for cell in cells if not is_container(cell))))

    @property
    def holds_records(self) -> bool:
        return self.is_nested and any(_records(cell) for cell in self.sample)

    @property
    def holds_words(self) -> bool:
        in_lists = [part for cell in self.sample if isinstance(cell, list) for part in cell if isinstance(part, str)]
        values = self.values + (in_lists if len(self.path) == 1 else [])
        has_letters = any(letter.isalpha() for value in values for letter in value)
        return has_letters and any(" " in value or not value.isascii() for value in values)

    @property
    def holds_letters(self) -> bool:
        return any(letter.isalpha() for value in self.values for letter in value)

    @property
    def has_few_values(self) -> bool:
        """As classes have, or a person's title."""
        repeats = len(set(self.values)) <= len(self.values) / 3
        return bool(self.values) and repeats and all(len(value.split()) <= 3 for value in self.values)

    def is_within(self, other: "Column") -> bool:
        return self.place == other.place and self.path[: len(other.path)] == other.path

    def cell(self, row: Sequence[Any]) -> Any:
        value = row[self.place] if self.place < len(row) else None
        if self.is_nested:
            value = opened(value)
            for name in self.path[1:]:
                value = _inside(value, name)
        return value


def single(cell: Any) -> Any:
    """A list of one value is that value, and so is a list that only repeats it."""
    while isinstance(cell, list) and all(part == cell[0] for part in cell):
        cell = cell[0] if cell else None
    return cell


def _records(cell: Any) -> list[dict[Any, Any]]:
    if isinstance(cell, list):
        return [record for part in cell for record in _records(part)]
    return [cell] if isinstance(cell, dict) else []


def _inside(cell: Any, name: str) -> Any:
    """A field of a record. Of several records, the list of those that have it."""
    found = [opened(value) for record in _records(cell) for own, value in record.items() if str(own) == name]
    return found[0] if len(found) == 1 else found or None


def _with_fields(column: Column) -> Iterator[Column]:
    """The column, and then its fields. Keys that few records have, such as people's names, are not fields."""
    yield column
    records = [record for cell in column.sample for record in _records(cell)] if column.is_nested else []
    names = Counter(str(name) for record in records for name in record)
    for name, count in list(names.items())[:MOST_FIELDS]:
        if count >= len(records) / 10 and len(column.path) < DEEPEST:
            sample = [_inside(cell, name) for cell in column.sample]
            yield from _with_fields(Column(column.place, (*column.path, name), sample, is_nested=True))


def columns_of(table: Table) -> list[Column]:
    # Not every n-th row, which might all have one label.
    size = len(table.rows)
    places = range(size) if size <= SAMPLE else sorted({int(i * 0.618034 % 1 * size) for i in range(SAMPLE)})
    rows = [table.rows[i] for i in places]
    columns: list[Column] = []
    for place, name in enumerate(table.header):
        cells = [row[place] if place < len(row) else None for row in rows]
        values = list(map(opened, cells))
        # One text that happens to look like a list does not make a column of lists.
        is_nested = 2 * sum(map(is_container, values)) > sum(cell is not None and cell != "" for cell in cells)
        columns += _with_fields(Column(place, (name,), values if is_nested else cells, is_nested))
    return columns


def named(columns: list[Column], names: Sequence[str]) -> list[Column]:
    """The columns that have one of `names`, in the order of those. Failing that, the fields that have one."""
    whole = [column for name in names for column in columns if key(column.name) == name]
    return whole or [column for name in names for column in columns if key(column.path[-1]) == name]
