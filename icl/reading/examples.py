"""A table's rows as examples, and their labels as classes. Whatever is skipped or merged is counted aloud."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from icl.common.errors import IclError, unknown, warn
from icl.reading.columns import Column, clean, is_container, opened, single
from icl.reading.quizzes import WAYS, Options, options_of, place_of
from icl.reading.roles import Roles, quoted
from icl.reading.table import MAX_CELL_LENGTH, MAX_OPTIONS, Hints, OpenChoice, Table, key

# What spreadsheets, databases and pandas write for no value.
NO_VALUE = {"#N/A", "#NA", "#NULL!", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#ERROR!", "#NV"}
NO_VALUE |= {"NULL", "(null)", "\\N", "NaN", "nan", "<NA>", "undefined"}
MOST_HEADINGS = 3  # rows of them below the header


class Row(NamedTuple):
    text: str
    label: str
    options: tuple[str, ...]  # empty in classification
    place: int  # in its table


def _text(cell: Any, column: Column, table: Table, place: int) -> str:
    """A list of words or sentences is joined."""
    if not isinstance(cell, str) and is_container(cell := opened(cell)):
        if isinstance(cell, dict) or any(map(is_container, cell)):
            raise OpenChoice(f"{table.where(place)}: {column.name!r} holds several values, and not one text.")
        cell = " ".join(map(clean, cell))
    return clean(cell)


def _label(cell: Any, column: Column, table: Table, place: int) -> str:
    cell = single(opened(cell))
    if is_container(cell):
        doubt = (
            " If these are its labels, it is multi-label data: keep one in each row." if len(column.path) == 1 else ""
        )
        raise OpenChoice(f"{table.where(place)}: {column.name!r} holds several values.{doubt}")
    return clean(cell)


def _options(cells: Sequence[Any], roles: Roles, table: Table, place: int) -> Options:
    options = options_of(roles.options, [column.cell(cells) for column in roles.options])
    if not 2 <= len(set(options.texts) - {""}) <= MAX_OPTIONS:
        remedy = "Mend that row." if len(roles.options) > 1 else "Write them as a JSON list, or as a|b|c."
        cause = f"{quoted(roles.options)} needs 2 to {MAX_OPTIONS} different options"
        raise IclError(f"{table.where(place)}: {cause}. {remedy}")
    return options


def _headings(table: Table, roles: Roles) -> int:
    """How many rows below the header are further headings, as in a survey's export.

    Such a row's label does not recur. And it is a record, or far longer than any other, or the row has no number
    where all others have one.
    """
    top, rest = table.rows[:MOST_HEADINGS], table.rows[MOST_HEADINGS:1000]
    labels = {clean(roles.label.cell(row)) for row in rest}
    most_words = max((len(label.split()) for label in labels), default=0)

    def has_digit(row: Sequence[Any], column: Column) -> bool:
        return any(map(str.isdigit, clean(column.cell(row))))

    numbered = [column for column in roles.unseen if all(has_digit(row, column) for row in rest)]
    found = 0
    for place, row in enumerate(top if 2 * len(labels) < len(rest) else []):
        label = opened(roles.label.cell(row))
        if isinstance(label, list) or (clean(label) and clean(label) in labels):
            break
        is_odd = isinstance(label, dict) or len(clean(label).split()) > most_words + 1
        if is_odd or (clean(label) and not all(has_digit(row, column) for column in numbered)):
            found = place + 1
    return found


def read_rows(table: Table, roles: Roles, part_names: Sequence[str], hints: Hints) -> list[Row]:
    """`part_names` head the parts of a text that has several columns."""
    if headings := 0 if roles.options else _headings(table, roles):
        warn(f"Rows skipped as further headings: {headings} ({table.where(*range(headings))}).")
    header = [key(column.name) for column in [*roles.text, roles.label]]
    class_names = None if roles.options else table.class_names.get(roles.label.name)
    is_flagged = roles.options == [roles.label]
    rows, options, skipped = [], [], []
    for place, cells in enumerate(table.rows[headings:], headings):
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
        raise OpenChoice(f"No row of {table.name} has values in {quoted([*roles.text, *roles.options, roles.label])}.")
    if not roles.options:
        _check_not_pushed(rows, table, roles.label)
    if skipped:
        warn(f"Rows skipped for want of a text or a label: {len(skipped):,}. The first is {table.where(skipped[0])}.")
    _tell_of_spills(table)
    if not options:
        return rows
    rows = _answered(rows, options, table, "text" if roles.label in roles.options else hints.answers, hints)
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


def _answered(rows: list[Row], options: list[Options], table: Table, way: str | None, hints: Hints) -> list[Row]:
    """Each answer as its option's text. One way of reading must fit the whole column."""
    places = {
        each: [place_of(row.label, own, each) for row, own in zip(rows, options, strict=True)]
        for each in ([way] if way else WAYS)
    }
    misses = Counter({each: found.count(None) for each, found in places.items()})
    best = min(misses, key=misses.__getitem__)
    if misses[best]:
        row = rows[places[best].index(None)]
        cause = f"{table.where(row.place)}: the answer {row.label[:40]!r} is not among the options."
        raise IclError(f"{cause} Mend that row.") if 2 * misses[best] < len(rows) else OpenChoice(cause)

    fitting = [each for each in misses if not misses[each]]
    agreeing = [each for each in fitting if places[each] == places[best]]
    if best != "key" and len(agreeing) == 1 < len(fitting):
        doubt = "count from 0 or from 1" if best == "from-0" else "be the options' texts or their places"
        remedy = " or ".join(hints.spell(answers=each) for each in fitting)
        raise IclError(f"The answers in {table.name} could {doubt}. Say which: {remedy}")
    return [
        row._replace(label=own.texts[place or 0], options=tuple(filter(None, own.texts)))
        for row, own, place in zip(rows, options, places[best], strict=True)
    ]


def _fold(label: str) -> str:
    plain = unicodedata.normalize("NFKC", label).casefold()
    return re.sub(r"^(-?\d+)\.0+$|(?<=\w)\.$", lambda match: match[1] or "", plain)


def class_names(labels: Iterable[str], hints: Hints) -> dict[str, str]:
    """For each spelling of a label, its class. Case, width, a full stop and a final .0 do not make a new class.

    The class is empty for a program's mark of a missing value, and for a label that was given an empty word.
    """
    spellings: dict[str, Counter[str]] = {}
    for label, n in Counter(labels).items():
        spellings.setdefault(_fold(label), Counter())[label] = n
    words = {_fold(clean(label)): clean(word) for label, word in hints.words.items()}
    for label in words.keys() - spellings.keys():
        raise unknown("label", label, list(spellings)[:MAX_OPTIONS])

    for label in spellings.keys() - words.keys():
        if spellings[label].keys() <= NO_VALUE:
            words[label] = ""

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
        warn(f"Label spellings merged: {len(merged)}, namely {', '.join(merged[:8])}{', …' if merged[8:] else ''}.")
    if dropped := {label: n for counts in spellings.values() for label, n in counts.items() if not names[label]}:
        listed = ", ".join(f"{label!r} ({n:,})" for label, n in dropped.items())
        remedy = hints.spell(words={next(iter(dropped)): "WORD"})
        warn(
            f"Rows skipped as unlabelled: {sum(dropped.values()):,}, namely {listed}. To keep one as a class: {remedy}"
        )
    return names
