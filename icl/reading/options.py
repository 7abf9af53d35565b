"""Multi-choice: a row's options in whichever shape they come, and the one that its answer points to."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from icl.reading.cells import clean, is_container, opened
from icl.reading.fields import Column
from icl.reading.hints import key

MAX_OPTIONS = 100  # classes, or options of one question
_TEXT_FIELDS = ["text", "texts", "choices", "options", "option", "choice", "answer", "content", "body"]
_KEY_FIELDS = ["label", "labels", "key", "letter", "id", "value", "tag"]
_MARK_FIELDS = ["correct", "iscorrect", "isanswer", "labels", "label", "score"]
_LETTER = re.compile(r"(?:option|choice|answer)?\W*([a-z])\W*|\(?([a-z])[.):]\s.+", re.IGNORECASE)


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
