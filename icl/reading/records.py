"""JSON and JSON Lines as a table."""

import json
import re
from typing import Any

from icl.common.errors import IclError, brief
from icl.reading.hints import Hints, key
from icl.reading.table import FORMATS, MAX_CELLS, MAX_ROWS, Table, TooLarge, below_header, check_size


def read_json(name: str, text: str, hints: Hints) -> Table:
    """One value, or one after another as in JSON Lines."""
    # No prose has so many commas, and the values might not fit in memory.
    if text.count(",") + min(text.count("}"), MAX_ROWS) > MAX_CELLS:
        raise TooLarge(name)
    decoder, space = json.JSONDecoder(strict=False), re.compile(r"[\s,]*")
    values: list[Any] = []
    lines, line, at, counted = [], 1, 0, 0
    try:
        while (gap := space.match(text, at)) and (start := gap.end()) < len(text) and len(values) <= MAX_ROWS:
            line, counted = line + text.count("\n", counted, start), start
            value, at = decoder.raw_decode(text, start)
            values.append(value)
            lines.append(line)
    except json.JSONDecodeError as error:
        raise IclError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Mend that line.") from error
    except (RecursionError, ValueError) as error:
        raise IclError(f"{name}, line {line}: this JSON is not a table ({brief(error)}). {FORMATS}") from error

    unit = "line"
    if len(values) == 1:
        values, unit = _records(name, values[0]), "record"
        check_size(name, len(values), 1)
        lines = list(range(1, len(values) + 1))
    if all(isinstance(value, list) for value in values):
        check_size(name, len(values), max(map(len, values), default=0))
        return below_header(name, values, lines, unit, hints)
    columns: dict[str, str] = {}  # records may spell a key in several ways
    spellings: dict[str, str] = {}
    for value, line in zip(values, lines, strict=True):
        if not isinstance(value, dict):
            raise IclError(f"{name}, {unit} {line}: not an object. Give one object for each example.")
        for field in value:
            if field not in spellings:
                spellings[field] = columns.setdefault(key(field), field)
    check_size(name, len(values), len(columns))
    if len(spellings) > len(columns):
        values = [{spellings[field]: cell for field, cell in value.items()} for value in values]
    header = list(columns.values())
    return Table(name, [column.strip() for column in header], [tuple(map(v.get, header)) for v in values], lines, unit)


def _records(name: str, value: Any) -> list[Any]:
    """The examples in one JSON value: a list, a list inside a wrapper, or any of the layouts that pandas writes."""
    if isinstance(value, list):
        return value
    if {"columns", "data"} <= value.keys() and isinstance(value["data"], list):
        return [value["columns"], *value["data"]]
    lists = [part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if lists:
        raise IclError(f"{name} holds several lists of examples. Save each to a file of its own.")
    if all(isinstance(part, dict) for part in value.values()):
        fields = max(map(len, value.values()), default=0)
        if all(map(str.isdecimal, value)) or len(value) > fields:  # each record under its id
            return list(value.values())
    parts = [dict(enumerate(part)) if isinstance(part, list) else part for part in value.values()]
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return [{column: part[row] for column, part in zip(value, parts, strict=True)} for row in parts[0]]
    return [value]
