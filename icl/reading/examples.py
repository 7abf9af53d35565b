"""A table's rows as examples. Whatever is skipped on the way is counted aloud."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from icl.common.errors import IclError, warn
from icl.reading.cells import clean, is_container, opened
from icl.reading.classes import NO_VALUE
from icl.reading.columns import Roles
from icl.reading.fields import Column, single
from icl.reading.hints import key
from icl.reading.options import MAX_OPTIONS, WAYS, Options, options_of, place_of
from icl.reading.table import MAX_CELL_LENGTH, Table


class Row(NamedTuple):
    text: str
    label: str
    options: tuple[str, ...]  # empty in classification
    place: int  # in its table


def _text(cell: Any, column: Column, table: Table, place: int) -> str:
    """A list of words or sentences is joined."""
    if not isinstance(cell, str) and is_container(cell := opened(cell)):
        if isinstance(cell, dict) or any(map(is_container, cell)):
            raise IclError(f"{table.where(place)}: {column.name!r} holds several values. Give one text in each cell.")
        cell = " ".join(map(clean, cell))
    return clean(cell)


def _label(cell: Any, column: Column, table: Table, place: int) -> str:
    cell = single(opened(cell))
    if is_container(cell):
        raise IclError(
            f"{table.where(place)}: {column.name!r} holds several values, and multi-label data cannot be checked. "
            "Keep one label in each row, or leave out the rows with more."
        )
    return clean(cell)


def _options(cells: Sequence[Any], roles: Roles, table: Table, place: int) -> Options:
    options = options_of(roles.options, [column.cell(cells) for column in roles.options])
    if not 2 <= len(set(options.texts) - {""}) <= MAX_OPTIONS:
        names = ", ".join(repr(column.name) for column in roles.options)
        remedy = "Mend that row." if len(roles.options) > 1 else "Write a JSON list or a|b|c, or repeat --options."
        raise IclError(f"{table.where(place)}: {names} needs 2 to {MAX_OPTIONS} different options. {remedy}")
    return options


def read_rows(table: Table, roles: Roles, part_names: Sequence[str], way: str | None) -> list[Row]:
    """`part_names` head the parts of a text that has several columns. `way` is how answers point to options."""
    header = [key(column.name) for column in [*roles.text, roles.label]]
    class_names = None if roles.options else table.class_names.get(roles.label.name)
    is_flagged = roles.options == [roles.label]
    rows, options, skipped = [], [], []
    for place, cells in enumerate(table.rows):
        texts = [_text(column.cell(cells), column, table, place) for column in roles.text]
        if is_flagged:
            own = options_of(roles.options, [roles.label.cell(cells)])
            label = "" if own.marked is None else own.texts[own.marked]
        else:
            label = _label(roles.label.cell(cells), roles.label, table, place)
        if max(len(label), *map(len, texts)) > MAX_CELL_LENGTH:
            raise IclError(
                f"{table.where(place)}: a cell is over the limit of {MAX_CELL_LENGTH:,} characters. Shorten it."
            )
        if class_names:
            label = class_names[int(label)] if label.isdecimal() and int(label) < len(class_names) else ""
        if roles.options and label in NO_VALUE and label not in _options(cells, roles, table, place).texts:
            label = ""
        is_header = len(texts[0]) < 50 and key(label) == header[-1] and list(map(key, texts)) == header[:-1]
        lacks_options = roles.options and not any(clean(column.cell(cells)) for column in roles.options)
        if not (label and any(texts)) or is_header or lacks_options:
            skipped += [place] if any(map(clean, cells)) else []
            continue
        if len(texts) > 1:
            texts = [f"{name}: {text}" for name, text in zip(part_names, texts, strict=True) if text]
        rows.append(Row(" [SEP] ".join(texts), label, (), place))  # by this mark, a cut finds the longest field
        if roles.options:
            options.append(_options(cells, roles, table, place))

    if skipped and not rows:
        named = " and ".join(repr(column.name) for column in [*roles.text, *roles.options, roles.label])
        raise IclError(f"No row of {table.name} has values in {named}. Choose other columns with --text and --label.")
    if not roles.options:
        _check_not_pushed(rows, table, roles.label)
    if skipped:
        warn(f"Rows skipped for want of a text or a label: {len(skipped):,}. The first is {table.where(skipped[0])}.")
    _tell_of_spills(table)
    if not options:
        return rows
    rows = _answered(rows, options, table, "text" if roles.label in roles.options else way)
    if len(roles.options) > 1 and roles.label in roles.options:  # else the right one would always come first
        rows = [row._replace(options=tuple(sorted(row.options))) for row in rows]
    return rows


def _check_not_pushed(rows: list[Row], table: Table, label: Column) -> None:
    """A delimiter inside a text pushes the label to the right, and a row may still be no longer than the header."""
    if not table.delimiter or label.place + 1 >= len(table.header):
        return
    labels = {row.label for row in rows}
    beside = {row.place: labels.intersection(table.rows[row.place][label.place + 1 : label.place + 4]) for row in rows}
    sound = {row.label for row in rows if not beside[row.place]}
    pushed = [row for row in rows if beside[row.place] & sound]
    if pushed and not any(row.label in sound for row in pushed) and len(pushed) < len(rows) / 2:
        raise IclError(
            f"{table.where(*(row.place for row in pushed))}: a cell too many stands before the label, so that "
            f"{pushed[0].label[:40]!r} would be a class. Put quotation marks around a text that holds "
            f"{table.delimiter!r}."
        )


def _tell_of_spills(table: Table) -> None:
    named = max(i for i, name in enumerate(table.header, 1) if name)
    if named < len(table.header):
        spilled = [place for place, cells in enumerate(table.rows) if any(map(clean, cells[named:]))]
        if spilled:
            warn(
                f"Rows that spill into columns with no name, which are not read: {len(spilled):,} "
                f"({table.where(*spilled)}). If a text was split at its commas, join it again."
            )


def _answered(rows: list[Row], options: list[Options], table: Table, way: str | None) -> list[Row]:
    """Each answer as its option's text. One way of reading must fit the whole column."""
    places = {
        each: [place_of(row.label, own, each) for row, own in zip(rows, options, strict=True)]
        for each in ([way] if way else WAYS)
    }
    misses = Counter({each: found.count(None) for each, found in places.items()})
    best = min(misses, key=misses.__getitem__)
    if misses[best]:
        row = rows[places[best].index(None)]
        remedy = "Mend that row." if misses[best] < len(rows) else "Choose the answers' column with --label."
        raise IclError(f"{table.where(row.place)}: the answer {row.label[:40]!r} is not among the options. {remedy}")

    fitting = [each for each in misses if not misses[each]]
    agreeing = [each for each in fitting if places[each] == places[best]]
    if best != "key" and len(agreeing) == 1 < len(fitting):
        doubt = "count from 0 or from 1" if best == "from-0" else "be the options' texts or their places"
        remedy = " or ".join(f"--answers {each}" for each in fitting)
        raise IclError(f"The answers in {table.name} could {doubt}. Say which: {remedy}")
    return [
        row._replace(label=own.texts[place or 0], options=tuple(filter(None, own.texts)))
        for row, own, place in zip(rows, options, places[best], strict=True)
    ]
