"""CSV and its relatives, in whichever dialect they were saved."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from icl.common.errors import IclError
from icl.reading.table import MAX_CELL_LENGTH, MAX_ROWS, Table, below_header, check_size, filled, find_header

DELIMITERS = ",;\t|"


def _delimiter(text: str, wanted: Sequence[str]) -> str:
    """The one that gives a header with known names, and then rows of one width.

    `csv.Sniffer` looks at the characters alone, and is misled by a title or by commas in the text.
    """

    def merit(delimiter: str) -> tuple[int, int]:
        reader = csv.reader(io.StringIO(text[:MAX_CELL_LENGTH], newline=""), delimiter=delimiter)
        rows = list(islice(filter(filled, reader), 200))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return find_header(rows, wanted)[1], max(widths.values(), default=0)

    return max(DELIMITERS, key=merit)


def _parse(name: str, text: str, wanted: Sequence[str], **dialect: Any) -> Table:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True, skipinitialspace=True, **dialect)
    rows, lines, line = [], [], 1
    try:
        for row in islice(reader, MAX_ROWS + 1):
            if any(row):
                rows.append(row)
                lines.append(line)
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
    check_size(name, len(rows), len(rows[-1]) if rows else 0)
    table = below_header(name, rows, lines, "line", wanted)
    width = max(i for i, column in enumerate(table.header, 1) if column)
    for i, cells in enumerate(table.rows if width > 1 else ()):
        if len(cells) > width and filled(cells[width:]):
            raise IclError(
                f"{table.where(i)}: {len(cells)} cells under a header of {width}. Put quotation marks around a text "
                f"that holds {dialect['delimiter']!r}, and give every column a name."
            )
    return table


def read_delimited(name: str, text: str, wanted: Sequence[str]) -> Table:
    before = csv.field_size_limit(MAX_CELL_LENGTH)
    try:
        delimiter = _delimiter(text, wanted)
        dialects: list[dict[str, Any]] = [{}]
        if '\\"' in text:
            dialects.append({"escapechar": "\\"})
        if delimiter == "\t" and '"' in text:  # many TSV files never quote, and their texts may begin with a quote
            dialects.append({"quoting": csv.QUOTE_NONE})
        tables, errors = [], []
        for dialect in dialects:
            try:
                tables.append(_parse(name, text, wanted, delimiter=delimiter, **dialect))
            except IclError as error:
                errors.append(error)
    finally:
        csv.field_size_limit(before)
    if not tables:
        raise errors[0]
    # A stray quote swallows the rows up to the next one, so the right dialect is the first that gives most whole rows.
    return max(tables, key=lambda table: sum(1 if len(row) >= len(table.header) else -1 for row in table.rows))
