"""Files with no delimiter, in which each line begins or ends with its label."""

import re
from itertools import islice
from typing import Any

from icl.reading.cells import clean
from icl.reading.hints import Hints
from icl.reading.table import Table, below_header, check_size
from icl.reading.text import lines_of

_PATTERNS = [  # fastText's, then a number at either end, then a word at either end
    re.compile(r"(?P<label>(?:__label__\S+\s+)+)(?P<text>.*)"),
    re.compile(r"(?P<label>[-+]?\d+) +(?P<text>.+)"),
    re.compile(r"(?P<text>.+) (?P<label>[-+]?\d+)"),
    re.compile(r"(?P<label>\S+) +(?P<text>.+)"),
    re.compile(r"(?P<text>.+)[ @](?P<label>\w[\w-]*)"),
]


def pattern_of(text: str, could_be_table: bool) -> re.Pattern[str] | None:
    """The file's pattern, if nearly all its lines begin or end with one of a few labels."""
    lines = list(islice(filter(None, map(clean, lines_of(text))), 1000))
    for pattern in _PATTERNS[:2] if could_be_table else _PATTERNS:
        labels = [match["label"] for match in map(pattern.fullmatch, lines) if match]
        are_classes = 1 < len(set(labels)) <= len(labels) / 3 and not any(label.endswith(",") for label in labels)
        if len(labels) > 0.9 * len(lines) and are_classes:
            return pattern
    return None


def read(name: str, text: str, pattern: re.Pattern[str], hints: Hints) -> Table:
    """A word may begin a line by chance, so only numbers and fastText's marks are taken for labels unasked."""
    check_size(name, sum(1 for line in lines_of(text) if line.strip()), 2)
    header, rows, lines = list(pattern.groupindex), [], []
    for number, line in enumerate(map(clean, lines_of(text)), 1):
        if line:
            match = pattern.fullmatch(line)
            cells: dict[str, Any] = match.groupdict() if match else {"text": line, "label": ""}
            if "__label__" in cells["label"]:
                cells["label"] = cells["label"].replace("__label__", "").split()
            rows.append([cells[column] for column in header])
            lines.append(number)
    if pattern in _PATTERNS[:3] and hints.header:
        return Table(name, header, rows, lines, "line")
    return below_header(name, rows, lines, "line", hints)
