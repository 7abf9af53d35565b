"""Whether a table is a quiz, and which of its columns hold the options."""

import re
from collections.abc import Iterator
from itertools import takewhile
from string import ascii_lowercase

from icl.reading.cells import clean, is_container
from icl.reading.fields import Column, named, single
from icl.reading.hints import ANSWER_NAMES, OPTION_NAMES, TEXT_NAMES, key
from icl.reading.options import MAX_OPTIONS, WAYS, place_of, sample_of

_OPTION_WORDS = re.compile("option|choice|answers|endings|alternatives|candidates")  # for one column that has them all
_OPTION_STEMS = re.compile("^.$|^op.$|^(opt|ans|sol|alt)|option|choice|answer|ending|candidate")  # for a column each
_WRONG_WORDS = re.compile("distractor|incorrect|wrong")
_PROBABILITY = re.compile(r"[01]?|0?\.\d+|[\d.]+e-\d+")  # as in a column for each class
_COUNTS = [list(ascii_lowercase), *([str(n) for n in range(start, MAX_OPTIONS)] for start in (0, 1))]


def _lists(column: Column) -> bool:
    return any(map(is_container, column.sample))


def _holds_several(column: Column) -> bool:
    found = sample_of([column])
    return 2 * sum(len(options.texts) > 1 for options in found) > len(found)


def by_name(columns: list[Column]) -> list[Column]:
    """The column with a usual name for options. A nested `choices` with one value each is what an annotator chose."""
    possible = [column for column in columns if not column.is_nested or _holds_several(column)]
    return named(possible, OPTION_NAMES)[:1]


def siblings(columns: list[Column]) -> Iterator[list[Column]]:
    """Each run of columns whose names differ only in a letter from A or a number from 0 or 1."""
    by_key = {key(column.name): column for column in columns if not column.holds_records}
    for name in by_key:
        for at, count in ((at, count) for at in range(len(name)) for count in _COUNTS if name[at] == count[0]):
            names = list(takewhile(by_key.__contains__, (name[:at] + mark + name[at + 1 :] for mark in count)))
            continues_another = count[0] == "1" and name[:at] + "0" + name[at + 1 :] in by_key
            if len(names) > 1 and not continues_another and name not in TEXT_NAMES:
                yield [by_key[sibling] for sibling in names]


def _span(columns: list[Column], found: list[Column]) -> list[Column]:
    """From the first that was found to the last, since one between may never be the right one."""
    return columns[columns.index(found[0]) : columns.index(found[-1]) + 1] if len(found) > 1 else []


def _named_by(label: Column, columns: list[Column]) -> list[list[Column]]:
    """The columns whose names are the labels, as I, II and III may be. Not so a number for each class."""
    labels = {value.casefold() for value in label.values}
    found = [column for column in columns if column.path[-1].casefold() in labels]
    holds_texts = any(column.holds_words or not column.has_few_values for column in found)
    holds_letters = any(letter.isalpha() for column in found for letter in "".join(column.values))
    return [_span(columns, found)] if len(found) > 1 and holds_texts and holds_letters else []


def ways_that_fit(label: Column, group: list[Column]) -> set[str]:
    """The ways of reading the labels in which most of them point to one of these columns' options."""
    answers = [clean(single(cell)) for cell in label.sample]
    rows = [(answer, options) for answer, options in zip(answers, sample_of(group), strict=True) if answer]
    texts = [list(filter(None, options.texts)) for _, options in rows]
    if sum(1 < len(own) == len(set(own)) for own in texts) <= len(rows) / 2:  # as annotators' votes repeat
        return set()
    hits = {way: sum(place_of(answer, options, way) is not None for answer, options in rows) for way in WAYS}
    return {way for way, count in hits.items() if count > len(rows) / 2}


def _sounds_like_options(group: list[Column]) -> bool:
    return bool((_OPTION_STEMS if len(group) > 1 else _OPTION_WORDS).search(key(group[0].path[-1])))


def _are_options(group: list[Column], label: Column, is_question: bool) -> bool:
    """Small numbers point into any list, so for them the names or the numbers' range must bear it out."""
    found, ways = sample_of(group), ways_that_fit(label, group)
    if not is_question and all(_PROBABILITY.fullmatch(text) for options in found for text in options.texts):
        return False
    if not ways or ways & {"key", "letter"}:
        return bool(ways)
    if "text" in ways:
        return is_question or _sounds_like_options(group) or not label.has_few_values
    if key(label.name) in ANSWER_NAMES and (len(group) > 1 or _sounds_like_options(group)):
        return True
    labels = set(label.values)
    size = max(len(options.texts) for options in found)
    numbers_them_all = labels in [set(count[:size]) for count in _COUNTS[1:]]
    could_be_yes_or_no = labels <= {"0", "1"}
    if _sounds_like_options(group):
        return numbers_them_all or not could_be_yes_or_no
    holds_words = all(any(map(str.isalpha, "".join(options.texts))) for options in found)
    return numbers_them_all and (is_question or (holds_words and not could_be_yes_or_no))


def by_answers(label: Column, columns: list[Column], is_question: bool, has_header: bool) -> list[Column]:
    """The columns, of those that are still free, that the labels point into. Empty if this is no quiz."""
    wrong = [column for column in columns if _WRONG_WORDS.search(key(column.path[-1]))]
    if wrong and key(label.name) in ANSWER_NAMES and not ways_that_fit(label, wrong):
        return [label, *wrong]
    groups = [*siblings(columns), *_named_by(label, columns)] if has_header else []
    groups += [[column] for column in columns if _lists(column) or _sounds_like_options([column])]
    # Of `obs1`, `obs2`, `hyp1` and `hyp2`, the options are the last.
    groups.sort(key=lambda group: (not _sounds_like_options(group), -len(group), -group[0].place))
    return next((group for group in groups if _are_options(group, label, is_question)), [])


def by_place(label: Column, columns: list[Column]) -> list[Column]:
    """A guess, for a message: the columns that repeat the answers, or as many as these have letters or numbers."""
    answers = [clean(single(cell)) for cell in label.sample]
    repeating = [
        c for c in columns if any(own and own == clean(cell) for own, cell in zip(answers, c.sample, strict=True))
    ]
    if (group := _span(columns, repeating)) and "text" in ways_that_fit(label, group):
        return group
    labels = {value.casefold() for value in label.values}
    size = min((1 + max(map(count.index, labels)) for count in _COUNTS if labels and labels <= set(count)), default=0)
    filled = [column for column in columns if 2 * len(column.values) > len(label.values)]
    before = [column for column in filled if column.place < label.place]
    group = (before if len(before) >= size else filled)[-size:]
    return group if 1 < size == len(group) and ways_that_fit(label, group) else []
