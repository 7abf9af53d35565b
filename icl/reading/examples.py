"""A table's rows as examples. Whatever is merged or skipped on the way is counted aloud."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from icl.common.errors import IclError, unknown, warn
from icl.reading.columns import Columns
from icl.reading.table import MAX_CELL_LENGTH, Table, key

MAX_OPTIONS = 100  # classes, or options of one question

# Terminal colour codes, control characters, zero-width spaces and halves of surrogate pairs.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\ufeff\u200b\ud800-\udfff]")


class Row(NamedTuple):
    text: str
    label: str
    options: tuple[str, ...]  # empty in classification
    place: int  # in its table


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


def _options(cell: Any) -> tuple[str, ...]:
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            # NumPy prints a list with no commas, which Python would read as one long string.
            with suppress(ValueError, SyntaxError, RecursionError, TypeError):
                cell = parse(
                    cell.strip() if parse is json.loads else re.sub(r"""(['"])\s+(['"])""", r"\1, \2", cell.strip())
                )
                break
    if isinstance(cell, Mapping):
        cell = cell.get("text", list(cell.values()))
    if isinstance(cell, str):
        cell = cell.split(next((mark for mark in "|\n;" if mark in cell.strip()), "|"))
    return tuple(map(clean, cell)) if isinstance(cell, Iterable) else ()


def read_rows(table: Table, columns: Columns, part_names: Sequence[str]) -> list[Row]:
    """`part_names` head the parts of a text that has several columns."""
    used = [*columns.text, columns.label]
    header, names = [key(table.header[i]) for i in used], table.class_names.get(table.header[columns.label])
    rows, skipped = [], []
    for index, cells in enumerate(table.rows):
        values = [cells[i] if i < len(cells) else None for i in used]
        for i, value in zip(used, values, strict=True):
            if not isinstance(value, str) and isinstance(value, Iterable) and not isinstance(value, bytes):
                raise IclError(
                    f"{table.where(index)}: {table.header[i]!r} holds several values. Give one in each cell."
                )
        *texts, label = map(clean, values)
        if max(len(label), *map(len, texts)) > MAX_CELL_LENGTH:
            raise IclError(
                f"{table.where(index)}: a cell is over the limit of {MAX_CELL_LENGTH:,} characters. Shorten it."
            )
        if names and columns.options is None:
            label = names[int(label)] if label.isdecimal() and int(label) < len(names) else ""
        is_header = len(texts[0]) < 50 and key(label) == header[-1] and list(map(key, texts)) == header[:-1]
        if not (label and any(texts)) or is_header:
            skipped += [index] if any(map(clean, cells)) else []
            continue
        text = (
            texts[0]
            if len(texts) == 1
            else " [SEP] ".join(f"{n}: {t}" for n, t in zip(part_names, texts, strict=True) if t)
        )
        options: tuple[str, ...] = ()
        if columns.options is not None:
            options = _options(cells[columns.options] if columns.options < len(cells) else None)
            if not all(options) or not 2 <= len(set(options)) <= MAX_OPTIONS:
                raise IclError(
                    f"{table.where(index)}: {table.header[columns.options]!r} needs 2 to {MAX_OPTIONS} different "
                    "options, none of them empty. Write them as a JSON list, or as a|b|c."
                )
        rows.append(Row(text, label, options, index))
    if skipped and not rows:
        named = " and ".join(repr(table.header[i]) for i in used)
        raise IclError(f"No row of {table.name} has values in {named}. Choose other columns with --text and --label.")
    if skipped:
        warn(f"Rows skipped for want of a text or a label: {len(skipped):,}. The first is {table.where(skipped[0])}.")
    return rows


def class_names(labels: Iterable[str], words: Mapping[str, str]) -> dict[str, str]:
    """For each spelling of a label, its class. Case, width, a full stop and a final .0 do not make a new class."""

    def fold(label: str) -> str:
        plain = unicodedata.normalize("NFKC", label).casefold()
        return re.sub(r"^(-?\d+)\.0+$|(?<=\w)\.$", lambda match: match[1] or "", plain)

    spellings: dict[str, Counter[str]] = {}
    for label, n in Counter(labels).items():
        spellings.setdefault(fold(label), Counter())[label] = n
    words = {fold(clean(label)): clean(word) for label, word in words.items()}
    for label in words.keys() - spellings.keys():
        raise unknown("label", label, list(spellings)[:MAX_OPTIONS])
    if not all(words.values()):
        raise IclError("A label was given an empty word. Write --words 0=negative,1=positive.")

    names: dict[str, str] = {}
    merged = []
    for folded, counts in spellings.items():
        [(commonest, n)] = counts.most_common(1)
        name = commonest if 2 * n > counts.total() and commonest.casefold() == folded else folded
        names |= dict.fromkeys(counts, words.get(folded, name))
        merged += [
            f"{label!r} ({m:,}) into {name!r}" for label, m in counts.items() if label != name and len(counts) > 1
        ]
    if merged:
        warn(f"Label spellings merged: {len(merged)}, namely {', '.join(merged[:8])}{', …' * (len(merged) > 8)}.")
    return names


def answers(rows: list[Row], table: Table) -> list[Row]:
    """Multi-choice labels as their options' text. A column holds texts, letters, or positions from 0 or from 1."""

    def by_text(row: Row) -> int:
        folded = [option.casefold() for option in row.options]
        if row.label in row.options:
            return row.options.index(row.label)
        return folded.index(row.label.casefold()) if row.label.casefold() in folded else -1

    def by_number(row: Row) -> int:
        return int(row.label) if re.fullmatch(r"\d{1,3}", row.label) else -1

    readings = {
        "text": [by_text(row) for row in rows],
        "letter": [ord(row.label.lower()[0]) - ord("a") if len(row.label) == 1 else -1 for row in rows],
        "from 0": [by_number(row) for row in rows],
        "from 1": [by_number(row) - 1 for row in rows],
    }
    misses = {
        way: [row for row, i in zip(rows, places, strict=True) if not 0 <= i < len(row.options)]
        for way, places in readings.items()
    }
    way = min(misses, key=lambda way: len(misses[way]))
    if misses[way]:
        row = misses[way][0]
        raise IclError(
            f"{table.where(row.place)}: the answer {row.label[:40]!r} is not among the options. Mend that row."
        )
    if way == "from 0" and not misses["from 1"]:
        raise IclError(f"The answers in {table.name} could count from 0 or from 1. Give them as letters or as text.")
    return [row._replace(label=row.options[i]) for row, i in zip(rows, readings[way], strict=True)]
