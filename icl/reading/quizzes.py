"""Multi-choice: a row's options in whichever shape they come, the one that its answer points to, and their columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from string import ascii_lowercase
from typing import Any, NamedTuple

from icl.reading.columns import Column, clean, is_container, named, opened, single
from icl.reading.table import ANSWER_NAMES, MAX_OPTIONS, OPTION_NAMES, TEXT_NAMES, key

_TEXT_FIELDS = ["text", "texts", "choices", "options", "option", "choice", "answer", "content", "body"]
_KEY_FIELDS = ["label", "labels", "key", "letter", "id", "value", "tag"]
_MARK_FIELDS = ["correct", "iscorrect", "isanswer", "labels", "label", "score"]
_LETTER = re.compile(r"(?:option|choice|answer)?\W*([a-z])\W*|\(?([a-z])[.):]\s.+", re.IGNORECASE)
_OPTION_WORDS = re.compile("option|choice|answers|endings|alternatives|candidates")  # for one column that has them all
_OPTION_STEMS = re.compile("^.$|^op.$|^(opt|ans|sol|alt)|option|choice|answer|ending|candidate")  # for a column each
_WRONG_WORDS = re.compile("distractor|incorrect|wrong")
_PROBABILITY = re.compile(r"[01]?|0?\.\d+|[\d.]+e-\d+")  # as in a column for each class
_COUNTS = [list(ascii_lowercase), *([str(n) for n in range(start, MAX_OPTIONS)] for start in (0, 1))]


class Options(NamedTuple):
    texts: tuple[str, ...] = ()  # an empty one keeps the place of an unused column
    keys: tuple[str, ...] = ()  # if the row gives its options any
    marked: int | None = None  # the one that the row itself flags as right


def _flagged(values: Sequence[Any]) -> int | None:
    flags = [clean(value).lower() in ("1", "true") for value in values]
    are_flags = all(clean(value).lower() in ("0", "1", "true", "false", "") for value in values)
    return flags.index(True) if are_flags and sum(flags) == 1 else None


def _from_lists(lists: dict[str, list[Any]]) -> Options:
    """Parallel lists, such as {"text": [...], "label": [...]}."""

    def length(name: str) -> int:
        return sum(len(clean(value)) for value in lists[name])

    text_name = next((name for name in _TEXT_FIELDS if name in lists), None) or max(lists, key=length)
    if any(map(is_container, lists[text_name])):
        return Options()
    texts = tuple(map(clean, lists[text_name]))
    others = {name: values for name, values in lists.items() if name != text_name and len(values) == len(texts)}
    keys = [tuple(map(clean, others[name])) for name in _KEY_FIELDS if name in others]
    marks = [_flagged(others[name]) for name in _MARK_FIELDS if name in others]
    own_keys = next((each for each in keys if len(set(each)) == len(texts)), ())
    return Options(texts, own_keys, next((mark for mark in marks if mark is not None), None))


def _from_mapping(cell: dict[Any, Any]) -> Options:
    lists = {key(name): value for name, value in cell.items() if isinstance(opened(value), list)}
    if lists and any(name in _TEXT_FIELDS for name in lists):
        return _from_lists({name: opened(value) for name, value in lists.items()})
    names = tuple(map(clean, cell))
    if all(isinstance(value, dict) for value in cell.values()):
        return _from_cell(list(cell.values()))._replace(keys=names)
    if any(map(is_container, cell.values())):
        return Options()
    are_keys = all(len(name) == 1 for name in names)
    if not are_keys and (marked := _flagged(list(cell.values()))) is not None:  # {"right": 1, "wrong": 0}
        return Options(names, marked=marked)
    return Options(tuple(map(clean, cell.values())), names)


def _from_cell(cell: Any) -> Options:
    cell = opened(cell)
    if isinstance(cell, str):
        mark = next((mark for mark in "|\n;" if mark in cell.strip()), "|")
        texts = tuple(map(clean, cell.strip().removesuffix(mark).split(mark)))
        return Options(texts) if all(texts) else Options()
    if not is_container(cell) or not cell:
        return Options()
    if isinstance(cell, dict):
        return _from_mapping(cell)
    if all(isinstance(part, dict) for part in cell):
        if all(len(part) == 1 for part in cell) and len(merged := dict(pair for p in cell for pair in p.items())) > 1:
            return _from_mapping(merged)
        names = dict.fromkeys(name for part in cell for name in part)
        return _from_lists({key(name): [part.get(name) for part in cell] for name in names}) if names else Options()
    if all(isinstance(part, list | tuple) and len(part) == 2 for part in cell):  # as Parquet gives a mapping
        return _from_mapping({clean(name): text for name, text in cell})
    return Options() if any(map(is_container, cell)) else Options(tuple(map(clean, cell)))


def options_of(columns: Sequence[Column], cells: Sequence[Any]) -> Options:
    """From the one cell that holds them all, or from a cell for each. A column's name is its key, unless a number."""
    if len(cells) == 1:
        return _from_cell(cells[0])
    texts: list[str] = []
    for cell in cells:
        texts += _from_cell(cell).texts if is_container(cell) else [clean(cell)]
    names = tuple(column.path[-1] for column in columns)
    are_keys = len(names) == len(texts) and not any(map(str.isdecimal, names))
    return Options(tuple(texts), names if are_keys else ())


def _by_key(answer: str, options: Options) -> int:
    keys = [own.casefold() for own in options.keys]
    return keys.index(answer.casefold()) if answer.casefold() in keys else -1


def _by_text(answer: str, options: Options) -> int:
    if answer in options.texts:
        return options.texts.index(answer)
    folded = [text.casefold() for text in options.texts]
    return folded.index(answer.casefold()) if answer.casefold() in folded else -1


def _by_letter(answer: str, options: Options) -> int:
    """`B`, `(b)`, `Option B`, or `B) on the roof` if that is indeed its text."""
    match = _LETTER.fullmatch(answer)
    if not match:
        return -1
    letter = (match[1] or match[2]).lower()
    place = _by_key(letter, options) if letter in map(str.lower, options.keys) else ord(letter) - ord("a")
    agrees = match[1] or (place < len(options.texts) and answer.endswith(options.texts[place]))
    return place if agrees else -1


def _number(answer: str) -> int:
    match = re.fullmatch(r"(?:option|choice|answer)?[ _]?(\d{1,3})(?:\.0)?", answer, re.IGNORECASE)
    return int(match[1]) if match else -1


WAYS: dict[str, Callable[[str, Options], int]] = {
    "key": _by_key,
    "text": _by_text,
    "letter": _by_letter,
    "from-0": lambda answer, options: _number(answer),
    "from-1": lambda answer, options: _number(answer) - 1,
}


def place_of(answer: str, options: Options, way: str) -> int | None:
    """The option that an answer points to, when it is read in this way."""
    place = WAYS[way](answer, options)
    return place if 0 <= place < len(options.texts) and options.texts[place] else None


def sample_of(columns: Sequence[Column]) -> list[Options]:
    return [options_of(columns, cells) for cells in zip(*(column.sample for column in columns), strict=True)]


# Whether a table is a quiz, and which of its columns hold the options.


def _holds_several(column: Column) -> bool:
    found = sample_of([column])
    return 2 * sum(len(options.texts) > 1 for options in found) > len(found)


def by_name(columns: list[Column]) -> list[Column]:
    """The column with a usual name for options. A nested `choices` with one value each is what an annotator chose."""
    possible = [column for column in columns if not column.is_nested or _holds_several(column)]
    return named(possible, OPTION_NAMES)[:1]


def _siblings(columns: list[Column]) -> Iterator[list[Column]]:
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
    if (
        wrong
        and (key(label.name) in ANSWER_NAMES or key(label.name).endswith("answer"))
        and not ways_that_fit(label, wrong)
    ):
        return [label, *wrong]
    groups = [*_siblings(columns), *_named_by(label, columns)] if has_header else []
    groups += [[one] for one in columns if any(map(is_container, one.sample)) or _sounds_like_options([one])]
    # Of `obs1`, `obs2`, `hyp1` and `hyp2`, the options are the last.
    groups.sort(key=lambda group: (not _sounds_like_options(group), -len(group), -group[0].place))
    return next((group for group in groups if _are_options(group, label, is_question)), [])


def has_options(columns: list[Column]) -> bool:
    """Whether some columns are named as a quiz's options or wrong answers are."""
    worded = [column for column in columns if column.holds_letters]
    has_wrong = any(_WRONG_WORDS.search(key(column.name)) and len(set(column.values)) > 2 for column in worded)
    return has_wrong or any(map(_sounds_like_options, _siblings(worded)))


def by_place(label: Column, columns: list[Column]) -> list[Column]:
    """Columns that might be options: those that repeat the answers, or as many as these have letters or numbers."""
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
