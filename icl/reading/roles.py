"""Which columns hold the text, the label and the options.

Two rules hold. Every column that the model does not see is named. And no guess is advised: where the table leaves the
choice open, its columns are listed, and the user chooses.
"""

import re
from collections import Counter
from typing import NamedTuple

from icl.common.errors import IclError
from icl.common.words import count, listing
from icl.reading import quizzes
from icl.reading import table as tables
from icl.reading.columns import Column, clean, columns_of, is_container, named, single
from icl.reading.table import ANSWER_NAMES, CLASS_NAMES, LABEL_NAMES, NEEDED, TEXT_NAMES, Hints, OpenChoice, Table, key


class Roles(NamedTuple):
    text: list[Column]
    label: Column  # the options' own column, if they flag the right one
    options: list[Column]  # empty in classification
    unseen: list[Column]


def quoted(columns: list[Column]) -> str:
    return listing(repr(column.name) if column.name else f"the unnamed column {column.place + 1}" for column in columns)


def _innermost(columns: list[Column]) -> list[Column]:
    """A record gives way to its fields. A column with no name counts only if it holds something."""
    records = {(column.place, column.path[:-1]) for column in columns}
    return [one for one in columns if (one.place, one.path) not in records and (one.name or any(one.sample))]


def _how_to_ask_for_quiz(hints: Hints) -> str:
    flags = hints.spell(label="COLUMN", options=["COLUMN", "COLUMN"])
    return f"For a quiz, name the answer's column and each column of options, right or wrong: {flags}"


def choices(table: Table, hints: Hints) -> str:
    """The table's columns, with a few values each, and how to choose among them if any choice could work."""
    columns = _innermost(columns_of(table))
    lines = [f"{NEEDED} This one has {count(len(table.rows), 'row')}, with these columns:"]
    for column in columns:
        commonest = Counter(filter(None, (clean(single(cell)) for cell in column.sample))).most_common(3)
        shown = (repr(value[:30] + "…" if value[30:] else value) for value, _ in commonest)
        lines.append(f"  {quoted([column])}: {', '.join(shown)}")
    plain = [column for column in columns if not any(is_container(single(cell)) for cell in column.sample)]
    lists = [column for column in columns if column not in plain]
    has_classes = any(1 < len(set(column.values)) <= len(column.values) / 2 for column in plain)
    if has_classes and len(columns) > 1:
        flags = hints.spell(text="COLUMN", label="COLUMN")
        lines.append(f"If they hold the label and one or more texts, name each: {flags}")
    if len(plain) > 2 or any(quizzes.ways_that_fit(answer, [options]) for answer in plain for options in lists):
        lines.append(_how_to_ask_for_quiz(hints))
    if table.may_lack_header and (has_classes or len(plain) > 2):
        flags = hints.spell(header=False, text="NUMBER", label="NUMBER")
        lines.append(f"If the first row is no header, count the columns from 1: {flags}")
    return "\n".join(lines)


def unseen_note(roles: Roles, hints: Hints) -> str:
    note = f"The model sees {quoted(roles.text)}, and does not see {quoted(roles.unseen)}. "
    note += f"If it needs more, name every text: {hints.spell(text=['COLUMN', 'COLUMN'])}"
    is_asked = re.search("question|answer", quoted([*roles.text, *roles.unseen]).lower())
    could_point = is_asked or all(len(label) == 1 for label in roles.label.values)
    if could_point and not roles.options and sum(column.holds_letters for column in roles.unseen) > 1:
        return f"{note}\n{_how_to_ask_for_quiz(hints)}"
    return note


def _is_predicted(column: Column) -> bool:
    """An annotation tool keeps a model's guesses beside people's labels."""
    return any(re.match("predict|suggest", key(part)) for part in column.path[:-1])


def _cannot_be_texts(columns: list[Column]) -> bool:
    """Whether even together they keep repeating a few values, as people's titles do."""
    rows = [tuple(map(clean, cells)) for cells in zip(*(column.sample for column in columns), strict=True)]
    return len(set(rows)) <= min(len(rows) / 2, tables.MIN_ROWS - 1)


class _Chooser:
    """Gives out a table's columns, each to one role."""

    def __init__(self, table: Table, hints: Hints) -> None:
        self.table, self.hints = table, hints
        self.all = columns_of(table)
        self.columns = [column for column in self.all if column.name]
        self.taken: list[Column] = []

    def free(self) -> list[Column]:
        return [column for column in self.columns if not any(map(column.is_within, self.taken))]

    def take(self, columns: list[Column]) -> list[Column]:
        self.taken += columns
        return columns

    def find(self, name: str) -> Column:
        found = [column for column in self.columns if column.name == name] or named(self.columns, [key(name)])
        if not found:
            raise OpenChoice(f"{self.table.name} has no column named {name!r}.")
        if len(found) > 1 and len({column.name for column in found}) == 1:
            raise IclError(f"{self.table.name} has {len(found)} columns named {name!r}. Rename all but one.")
        return self.the_one(found, repr(name))

    def the_one(self, candidates: list[Column], role: str) -> Column:
        if len(candidates) > 1:
            raise OpenChoice(f"In {self.table.name}, each of {quoted(candidates)} could be {role}.")
        return candidates[0]

    def usual(self, names: list[str]) -> list[Column]:
        """The free columns with these names. One that holds records stands for its fields with single values."""
        found = []
        for column in named([column for column in self.free() if not _is_predicted(column)], names):
            if column.holds_records:
                fields = [field for field in self.free() if field.is_within(column) and field.values]
                found += named(fields, [*names, "stem", "name", "value"]) or fields
            elif len(column.path) == 1 or column.values:
                found.append(column)
        return list(dict.fromkeys(found))

    def turns(self, speaker: str) -> list[Column]:
        """What one side says, if the table holds conversations. An answer in JSON stands for its fields."""
        path = (self.table.conversation, speaker)
        return _innermost([column for column in self.free() if column.path[:2] == path])

    def label(self, options: list[Column]) -> Column:
        if found := self.usual(LABEL_NAMES):
            return self.the_one(found, "the label")
        for answer in self.usual(ANSWER_NAMES):  # in a quiz, these win over a `category` or a `topic`
            if options or self.options_for(answer):
                return answer
        replies = self.turns("assistant")
        if (found := self.usual(CLASS_NAMES)) and not any(reply.has_few_values for reply in replies):
            label = self.the_one(found, "the label")
            if (
                self.is_question(label)
                and quizzes.has_options(self.free())
                and not (options or self.options_for(label))
            ):
                raise OpenChoice(f"{self.table.name} could be a quiz, or have its classes in {label.name!r}.")
            return label
        if replies:
            return self.the_one(replies, "the label")
        if len(options) == 1 and any(row.marked is not None for row in quizzes.sample_of(options)):
            return options[0]
        raise OpenChoice(f"No column of {self.table.name} has a usual name for labels.")

    def options_for(self, label: Column) -> list[Column]:
        others = [column for column in self.free() if column is not label]
        return quizzes.by_answers(label, others, self.is_question(label), self.hints.header)

    def is_question(self, label: Column) -> bool:
        return key(label.name) in ANSWER_NAMES or any("question" in key(column.name) for column in self.columns)

    def text(self, is_quiz: bool) -> list[Column]:
        usual = [self.find(column.name) for column in self.usual(TEXT_NAMES)]
        if len({column.path[:-1] for column in usual}) > 1 and all(len(column.path) > 1 for column in usual):
            usual = [self.the_one(usual, "the text")]  # such as `data.text` and `user.description`
        if not (all(column.has_few_values for column in usual) if is_quiz else _cannot_be_texts(usual)):
            with_two_values = [column for column in usual if column.has_few_values and len(set(column.values)) <= 2]
            # In a quiz, such a column may say what is asked for: a cause or an effect.
            return [column for column in usual if is_quiz or column not in with_two_values] or usual
        with_words = [column for column in self.free() if column.holds_words]
        prose = [column for column in with_words if not column.has_few_values] or with_words
        found = [column for column in prose if column not in usual]
        if found and not (usual and _cannot_be_texts(found)):
            return [*(usual if is_quiz else []), self.the_one(found, "the text")]
        if not usual:
            raise OpenChoice(f"No column of {self.table.name} has a usual name for texts, or holds prose.")
        return usual

    def check_not_a_quiz(self, label: Column) -> None:
        """A quiz whose options were not found would be scored as classes A to D."""
        options = quizzes.by_place(label, self.free())
        may_be_quiz = any(column.holds_words for column in options) or len(options) > 2
        could_be_yes_or_no = set(label.values) <= {"0", "1"}
        if may_be_quiz and (self.is_question(label) or not self.hints.header) and not could_be_yes_or_no:
            raise OpenChoice(f"The labels of {self.table.name} could be classes, or point to options in other columns.")


def choose(table: Table, hints: Hints) -> Roles:
    chooser = _Chooser(table, hints)
    if len(chooser.columns) < 2:
        raise OpenChoice(f"{table.name} has too few columns with a name.")
    text = chooser.take([chooser.find(name) for name in hints.text])
    label = chooser.find(hints.label) if hints.label else None
    if label in text:
        raise OpenChoice(f"{hints.label!r} cannot be both a text and the label.")
    chooser.take([label] if label else [])
    options = chooser.take([chooser.find(name) for name in hints.options] or quizzes.by_name(chooser.free()))
    label = label or chooser.take([chooser.label(options)])[0]
    if label.path[:2] == (table.conversation, "assistant"):
        text = text or chooser.take(chooser.turns("user"))
    elif not options:
        options = chooser.options_for(label)
        leaves_no_text = not text and not any(c.values for c in chooser.free() if c not in options)
        options = [] if leaves_no_text else chooser.take(options)
    text = text or chooser.take(chooser.text(is_quiz=bool(options)))
    for column in [*text, label]:
        if column.holds_records and column not in options:
            raise OpenChoice(f"The column {column.name!r} of {table.name} holds records, and not single values.")
    if not (options or hints.text):
        chooser.check_not_a_quiz(label)
    unseen = [column for column in _innermost(chooser.all) if not any(map(column.is_within, chooser.taken))]
    return Roles(text, label, options, unseen)
