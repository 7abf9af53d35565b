"""CSV and its relatives, in whichever dialect they were saved, and lines that begin or end with a label."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from statistics import median
from typing import Any, NamedTuple

from icl.common.errors import IclError
from icl.reading import table as tables
from icl.reading.columns import clean
from icl.reading.table import MAX_CELL_LENGTH, NEEDED, Hints, Table, TooLarge, below_header, check_size, filled

DELIMITERS = ",;\t|"
_LABELLED_LINES = [  # fastText's, then a number at either end, then a word at either end
    re.compile(r"(?P<label>(?:__label__\S+\s+)+)(?P<text>.*)"),
    re.compile(r"(?P<label>[-+]?\d+) +(?P<text>.+)"),
    re.compile(r"(?P<text>.+) (?P<label>[-+]?\d+)"),
    re.compile(r"(?P<label>\S+) +(?P<text>.+)"),
    re.compile(r"(?P<text>.+)[ @](?P<label>\w[\w-]*)"),
]


def _lines(text: str) -> Iterator[str]:
    r"""Each line with its end, which may be \r\r\n. Unlike `io.StringIO`, this makes no copy of the text."""
    return (line[0] for line in re.finditer(r"[^\r\n]+(?:\r{0,2}\n|\r)?|\r{0,2}\n|\r", text))


class _Fit(NamedTuple):
    """How much like a table a text's first rows are under one delimiter. The fields are in order of weight."""

    known_names: int
    of_one_width: float  # their share
    has_classes: bool  # some column has few values


def _fit(text: str, delimiter: str, hints: Hints) -> _Fit:
    """`csv.Sniffer` looks at the characters alone, and is misled by a title or by commas in the text."""
    reader = csv.reader(_lines(text[:MAX_CELL_LENGTH]), delimiter=delimiter, skipinitialspace=True)
    rows = list(islice(filter(filled, reader), 200))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    of_one_width = max(widths.values(), default=0) / max(1, len(rows))
    columns = zip(*(row for row in rows if len(row) > 1), strict=False)
    has_classes = any(1 < len(set(column)) <= len(column) / 3 for column in columns)
    return _Fit(tables.find_header(rows, hints)[1], of_one_width, has_classes)


def _without_spaces_after_quotes(text: str, delimiter: str) -> str:
    """`"a text" ,label` is how people type. Each quoted cell is matched whole, so that nothing inside it changes."""
    mark, space = re.escape(delimiter), " " if delimiter == "\t" else r"[ \t]"
    if not re.search(rf'"{space}+(?:[{mark}\r\n]|$)', text):
        return text
    return re.sub(rf'(?<![^{mark}\r\n]) *("(?:[^"]++|"")*+"){space}*(?![^{mark}\r\n])', r"\1", text)


def _rows(name: str, text: str, dialect: dict[str, Any]) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, after the number of its first line."""
    reader, line = csv.reader(_lines(text), strict=True, skipinitialspace=True, **dialect), 1
    try:
        for row in reader:
            if any(row):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise IclError(
                f"{name}, line {line}: a cell is over the limit of {MAX_CELL_LENGTH:,} characters. Shorten it, or "
                "close its quotation mark."
            ) from error
        raise IclError(
            f'{name}, line {line}: a quotation mark is not closed. Write a " inside a cell as "".'
        ) from error


def _count_first(name: str, text: str, dialect: dict[str, Any]) -> None:
    """A text that could be past the limits is counted before any of it is kept, since it might not fit in memory."""
    lines = max(text.count("\n"), text.count("\r")) + 1
    if lines <= tables.MAX_ROWS and lines + text.count(dialect["delimiter"]) <= tables.MAX_CELLS:
        return
    cells = 0
    for rows, (_, row) in enumerate(_rows(name, text, dialect)):
        cells += len(row) if rows else 0  # the first is the header
        if rows > tables.MAX_ROWS or cells > tables.MAX_CELLS:
            raise TooLarge(name)


def _extent(row: Sequence[str]) -> int:
    """A row's length without its last, empty cells."""
    return max((i for i, cell in enumerate(row, 1) if cell.strip()), default=0)


def _too_long(table: Table) -> list[int]:
    """Rows that a delimiter inside a text has pushed to the right.

    Their last cells may be empty, if the last column often is. So a long row is harmless only if it reaches no further
    than the shortest of the others.
    """
    named = len(table.header)
    usual = max([named, *(width for width, _ in Counter(map(len, table.rows)).most_common(1))])
    longer = [i for i, row in enumerate(table.rows) if len(row) > named]
    if named < 2 or not longer:
        return []
    extents = (_extent(row) for row in table.rows if len(row) <= usual)
    shortest = min((extent for extent in extents if extent > 1), default=named)

    def is_pushed(row: Sequence[str]) -> bool:
        return _extent(row) > named or (len(row) > usual and _extent(row) > shortest)

    return [i for i in longer if is_pushed(table.rows[i])]


def _parse(name: str, text: str, hints: Hints, dialect: dict[str, Any]) -> Table:
    delimiter = dialect["delimiter"]
    if not dialect.keys() & {"quoting", "quotechar"}:
        text = _without_spaces_after_quotes(text, delimiter)
    _count_first(name, text, dialect)
    rows, lines = [], []
    for line, row in _rows(name, text, dialect):
        rows.append(row)
        lines.append(line)
    table = below_header(name, rows, lines, "line", hints)
    table.delimiter = delimiter
    if pushed := _too_long(table):
        raise IclError(
            f"{table.where(*pushed)}: {len(table.rows[pushed[0]])} cells in a table of {len(table.header)} columns, "
            f"which is too many. Put quotation marks around a text that holds {delimiter!r}, and name every column."
        )
    return table


def _is_better(other: Table, table: Table) -> bool:
    """A stray quote swallows the rows up to the next one, so another dialect gives more whole rows.

    So does one that wrongly splits cells of several lines. But its new rows also bring new labels.
    """

    def whole_rows(one: Table) -> int:
        return sum(1 if len(row) >= len(one.header) else -1 for row in one.rows)

    def fewest_values(one: Table) -> int:
        sizes = [len({row[i] for row in one.rows if i < len(row)}) for i in range(len(one.header))]
        return min((size for size in sizes if size > 1), default=0)

    more_rows = whole_rows(other) - whole_rows(table)
    return more_rows > 0 and fewest_values(other) - fewest_values(table) < max(1, more_rows / 4)


def _dialects(text: str, delimiter: str) -> list[dict[str, Any]]:
    """The ways in which the text might quote its cells. Of two that do equally well, the first is taken."""
    dialects: list[dict[str, Any]] = [{}]
    if '\\"' in text:
        dialects.append({"escapechar": "\\"})
    if delimiter == "\t" and '"' in text:  # many TSV files never quote, and their texts may begin with a quote
        dialects.append({"quoting": csv.QUOTE_NONE})
    cell_start = rf"(?<![^{delimiter}\r\n]) *"
    if re.search(cell_start + "'", text):
        single = {"quotechar": "'", "escapechar": "\\" if "\\'" in text else None}
        top = islice(filter(str.strip, _lines(text)), 1, 50)
        in_every_row = all(re.search(cell_start + "'", line) and not re.search(cell_start + '"', line) for line in top)
        dialects.insert(0 if in_every_row else len(dialects), single)
    return [dialect | {"delimiter": delimiter} for dialect in dialects]


def _best_table(name: str, text: str, hints: Hints, delimiter: str) -> Table:
    best, errors = None, []
    for dialect in _dialects(text, delimiter):
        try:
            table = _parse(name, text, hints, dialect)
            best = table if best is None or _is_better(table, best) else best
        except TooLarge:
            raise
        except IclError as error:
            errors.append(error)
    if best is None:
        raise errors[0]
    return best


def _line_pattern(name: str, text: str, could_be_table: bool) -> re.Pattern[str] | None:
    """The file's pattern, if nearly all its lines begin or end with one of a few labels."""
    top = list(islice(map(clean, _lines(text)), 5000))
    lines = list(filter(None, top))[:1000]
    found = None
    for pattern in _LABELLED_LINES[:2] if could_be_table else _LABELLED_LINES:
        labels = [match["label"] for match in map(pattern.fullmatch, lines) if match]
        are_classes = 1 < len(set(labels)) <= len(labels) / 3 and not any(label.endswith(",") for label in labels)
        if len(labels) > 0.9 * len(lines) and are_classes:
            found = found or pattern
    blocks = [len(list(block)) for has_text, block in groupby(top, bool) if has_text]
    if not could_be_table and found not in _LABELLED_LINES[:3] and len(blocks) > 5 and median(blocks) > 1:
        raise IclError(f"{name} has blocks of about {median(blocks):.0f} lines, with empty lines between. {NEEDED}")
    return found


def _labelled_lines(name: str, text: str, pattern: re.Pattern[str], hints: Hints) -> Table:
    """A word may begin a line by chance, so only numbers and fastText's marks are taken for labels unasked."""
    check_size(name, sum(1 for line in _lines(text) if line.strip()), 2)
    header, rows, lines = list(pattern.groupindex), [], []
    for number, line in enumerate(map(clean, _lines(text)), 1):
        if line:
            match = pattern.fullmatch(line)
            cells: dict[str, Any] = match.groupdict() if match else {"text": line, "label": ""}
            if "__label__" in cells["label"]:
                cells["label"] = cells["label"].replace("__label__", "").split()
            rows.append([cells[column] for column in header])
            lines.append(number)
    if pattern in _LABELLED_LINES[:3] and hints.header:
        return Table(name, header, rows, lines, "line")
    return below_header(name, rows, lines, "line", hints)


def read_delimited(name: str, text: str, hints: Hints) -> Table:
    before = csv.field_size_limit(MAX_CELL_LENGTH)
    try:
        fits = {delimiter: _fit(text, delimiter, hints) for delimiter in DELIMITERS}
        delimiter = max(fits, key=fits.__getitem__)
        is_even = fits[delimiter].of_one_width > 0.9
        is_table = fits[delimiter].known_names or (is_even and fits[delimiter].has_classes)
        if not is_table and (pattern := _line_pattern(name, text, could_be_table=is_even)):
            return _labelled_lines(name, text, pattern, hints)
        return _best_table(name, text, hints, delimiter)
    finally:
        csv.field_size_limit(before)
