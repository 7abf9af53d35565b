"""A table of raw cells: what the user has said of it, the usual names of columns, its header, and its limits."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from icl.common.errors import IclError, warn

MAX_ROWS, MAX_CELLS, MAX_CELL_LENGTH = 2_000_000, 40_000_000, 100_000
MAX_OPTIONS = 100  # classes, or options of one question
MIN_ROWS = 20  # usable and different
HEADER_WITHIN = 50  # rows
FORMATS = "Give a table as CSV, TSV, JSON, JSON Lines, Parquet or a spreadsheet."
NEEDED = "A table with one row for each example and a column of labels is needed."
Rows = Sequence[Sequence[Any]]

# Several text columns are joined in this order, whatever their order in the file.
TEXT_NAMES = [
    *("subject", "title", "headline", "context", "passage", "article", "story", "paragraph", "dialogue", "premise"),
    *("hypothesis", "question", "questionstem", "questiontext", "text", "sentence", "input", "body", "content"),
    *("message", "review", "reviewtext", "comment", "commenttext", "tweet", "description", "utterance", "query"),
    *("prompt", "document"),
    *(name + n for name in ("text", "sentence", "question") for n in "12ab"),
]
LABEL_NAMES = ["label", "labels", "goldlabel"]  # these win over the next two lists
CLASS_NAMES = ["class", "category", "target", "sentiment", "intent", "topic", "answer", "answerkey", "output", "gold"]
CLASS_NAMES += ["tag", "y"]
ANSWER_NAMES = ["answer", "answerkey", "correctanswer", "rightanswer", "correctoption", "correctchoice", "correct"]
ANSWER_NAMES += ["answerindex", "answeridx", "correctindex", "cop", "key"]  # in multi-choice, the first that is there
OPTION_NAMES = ["options", "choices", "candidates", "endings"]


def key(name: object) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold() or str(name).strip()


def parse_words(text: str) -> dict[str, str]:
    """From `0=no,1=yes`. Labels that hold an equals sign need JSON, as in `{"<=5": "low"}`."""
    pair = r"[\s,]*([^=]*)=([^,]*)"
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        if re.sub(pair, "", text).strip(", "):
            raise IclError(f"Cannot understand the words {text!r}. Write LABEL=WORD, with commas between.") from None
        return dict(re.findall(pair, text))


@dataclass(frozen=True)
class Hints:
    """The arguments of `read_task`, which describes them."""

    text: Sequence[str] = ()
    label: str | None = None
    options: Sequence[str] = ()
    words: Mapping[Any, str] = field(default_factory=dict)
    encoding: str | None = None
    header: bool = True
    answers: str | None = None
    as_flags: bool = False  # the user is at the command line, and not in Python

    def spell(self, **arguments: Any) -> str:
        """What the user must type to give these arguments. Words are added to those that were given already."""
        if "words" in arguments:
            words = {str(label): word for label, word in self.words.items()} | arguments["words"]
            short = ",".join(f"{label}={word}" for label, word in words.items())
            is_plain = all("=" not in label and label[:1] != "," and "," not in str(words[label]) for label in words)
            arguments["words"] = short if is_plain else json.dumps(words)
        if not self.as_flags:
            return f"read_task(..., {', '.join(f'{name}={value!r}' for name, value in arguments.items())})"
        flags = [] if arguments.pop("header", True) else ["--no-header"]
        for name, value in arguments.items():
            for one in value if isinstance(value, list) else [value]:
                flags += [f"--{name}", one]
        return shlex.join(flags)


class OpenChoice(IclError):
    """The columns cannot be chosen, or were chosen wrongly. `read` adds a list of them, and how to choose."""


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
    conversation: str = ""  # the column that holds conversations, if any
    may_lack_header: bool = False  # a row was taken for the header, though it has no usual name

    def where(self, *rows: int) -> str:
        places = ", ".join(str(self.lines[row]) for row in rows[:8])
        more = f" and {len(rows) - 8:,} more" if len(rows) > 8 else ""
        return f"{self.name}, {self.unit}{'s' if len(rows) > 1 else ''} {places}{more}"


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
    given = filter(None, [*hints.text, *hints.options, hints.label])
    names = [set(TEXT_NAMES), {*LABEL_NAMES, *CLASS_NAMES, *ANSWER_NAMES}, *({key(name)} for name in given)]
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
    at, known_names = find_header(rows, hints)
    if not hints.header or any(isinstance(cell, list | dict) for cell in rows[at]):
        numbers = [str(n) for n in range(1, len(rows[at]) + 1)]
        return Table(name, numbers, rows, lines, unit)
    if sum(filled(row) >= filled(rows[at]) for row in rows[:at]) > 2:
        warn(f"The header of {name} seems to be {unit} {lines[at]}, so all above it is left out.")
    header = [str(cell).strip() for cell in rows[at]]
    return Table(name, header, rows[at + 1 :], lines[at + 1 :], unit, may_lack_header=not known_names)
