"""Which columns hold the text, the label and the options. Where that is not clear, the user is told what to type."""

import re
from typing import NamedTuple

from icl.common.errors import IclError, unknown, warn
from icl.common.words import listing
from icl.reading import quizzes
from icl.reading.cells import clean
from icl.reading.fields import Column, columns_of, named
from icl.reading.hints import ANSWER_NAMES, CLASS_NAMES, LABEL_NAMES, TEXT_NAMES, Hints, flags, key
from icl.reading.options import sample_of
from icl.reading.table import MIN_ROWS, Table


class Roles(NamedTuple):
    text: list[Column]
    label: Column  # the options' own column, if they flag the right one
    options: list[Column]  # empty in classification


def _names(columns: list[Column]) -> list[str]:
    return [column.name for column in columns]


def _quoted(columns: list[Column]) -> str:
    return listing(repr(name[:60]) for name in _names(columns[:8]))


def _is_predicted(column: Column) -> bool:
    """An annotation tool keeps a model's guesses beside people's labels."""
    return any(re.match("predict|suggest", key(part)) for part in column.path[:-1])


def _cannot_be_texts(columns: list[Column]) -> bool:
    """Whether even together they keep repeating a few values, as people's titles do."""
    rows = [tuple(map(clean, cells)) for cells in zip(*(column.sample for column in columns), strict=True)]
    return len(set(rows)) <= min(len(rows) / 2, MIN_ROWS - 1)


class _Chooser:
    """Gives out a table's columns, each to one role."""

    def __init__(self, table: Table, hints: Hints) -> None:
        self.table, self.hints = table, hints
        self.columns = [column for column in columns_of(table) if column.name]
        self.taken: list[Column] = []

    def free(self) -> list[Column]:
        return [column for column in self.columns if not any(map(column.is_within, self.taken))]

    def take(self, columns: list[Column]) -> list[Column]:
        self.taken += columns
        return columns

    def find(self, name: str) -> Column:
        found = [column for column in self.columns if column.name == name] or named(self.columns, [key(name)])
        if not found and name.isdecimal() and self.hints.header:
            raise IclError(f"{self.table.name} has no column named {name!r}. To number its columns, add --no-header.")
        if not found:
            raise unknown(f"column of {self.table.name}", name, _names(self.columns))
        if len(set(_names(found))) > 1:
            raise IclError(f"In {self.table.name}, {name!r} could be {_quoted(found)}. Give the whole name.")
        if len(found) > 1:
            raise IclError(f"{self.table.name} has {len(found)} columns named {name!r}. Rename all but one.")
        return found[0]

    def the_one(self, candidates: list[Column], role: str) -> Column:
        if len(candidates) > 1:
            choice = "Choose one or more" if role == "text" else "Choose"
            example = flags(f"--{role}", candidates[0].name)
            raise IclError(
                f"In {self.table.name}, the {role} could be in {_quoted(candidates)}. {choice}, as in {example}"
            )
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

    def prose(self) -> list[Column]:
        with_words = [column for column in self.free() if column.holds_words]
        return [column for column in with_words if not column.has_few_values] or with_words

    def label(self, options: list[Column]) -> Column:
        if found := self.usual(LABEL_NAMES):
            return self.the_one(found, "label")
        for answer in self.usual(ANSWER_NAMES):  # in a quiz, these win over a `category` or a `topic`
            if options or self.options_for(answer):
                return answer
        if found := self.usual(CLASS_NAMES):
            return self.the_one(found, "label")
        if len(options) == 1 and any(row.marked is not None for row in sample_of(options)):
            return options[0]
        raise self.no_label(options)

    def no_label(self, options: list[Column]) -> IclError:
        name = self.table.name
        varied = [column for column in self.free() if len(set(column.values)) > 1 and not _is_predicted(column)]
        likely = [column for column in varied if column.has_few_values]
        if not self.hints.header:
            return IclError(f"Say which columns of {name} to read, as in {self.by_number(likely or self.free())}")
        if in_header := [column for column in likely if column.name.casefold() in map(str.casefold, column.values)]:
            return IclError(
                f"{name} has no label column, since it seems to have no header. Add one, or number the columns: "
                f"--no-header {self.by_number(in_header)}"
            )
        listed = ", ".join(repr(column.name[:30]) for column in self.columns[:12] if len(column.path) == 1)
        fitting = [c for c in self.free() if (quizzes.ways_that_fit(c, options) if options else self.options_for(c))]
        if likely := [column for column in fitting if column.values] or likely:
            remedy = " or ".join(flags("--label", column.name) for column in likely[:3])
            return IclError(f"{name} has no label column among {listed}. Name it: {remedy}")
        return IclError(
            f"{name} has no label column among {listed}. Name it with --label, or if it has no header, add --no-header"
        )

    def by_number(self, labels: list[Column]) -> str:
        """Flags that would read a table with no header."""
        label = labels[-1]
        others = [column for column in self.columns if column is not label and len(column.path) == 1]
        text = next((column for column in others if column.holds_words), others[0])
        others.remove(text)
        options = next(([c] for c in others if quizzes.ways_that_fit(label, [c])), None)
        options = options or quizzes.by_place(label, others)
        if not options and "text" in quizzes.ways_that_fit(label, others or [text]):
            options = others
        roles = {"--text": [text], "--label": [label], "--options": options}
        return " ".join(flags(flag, str(column.place + 1)) for flag, own in roles.items() for column in own)

    def options_for(self, label: Column) -> list[Column]:
        others = [column for column in self.free() if column is not label]
        return quizzes.by_answers(label, others, self.is_question(label), self.hints.header)

    def is_question(self, label: Column) -> bool:
        return key(label.name) in ANSWER_NAMES or any("question" in key(column.name) for column in self.columns)

    def text(self, is_quiz: bool) -> list[Column]:
        usual = [self.find(column.name) for column in self.usual(TEXT_NAMES)]
        if len({column.path[:-1] for column in usual}) > 1 and all(len(column.path) > 1 for column in usual):
            usual = [self.the_one(usual, "text")]  # such as `data.text` and `user.description`
        if not (all(column.has_few_values for column in usual) if is_quiz else _cannot_be_texts(usual)):
            with_two_values = [column for column in usual if column.has_few_values and len(set(column.values)) <= 2]
            # In a quiz, such a column may say what is asked for: a cause or an effect.
            return [column for column in usual if is_quiz or column not in with_two_values] or usual
        found = [column for column in self.prose() if column not in usual]
        if found and not (usual and _cannot_be_texts(found)):
            return [*(usual if is_quiz else []), self.the_one(found, "text")]
        if usual:
            return usual
        if not (rest := [column for column in self.free() if any(column.sample) and not column.holds_records]):
            raise IclError(f"{self.table.name} has no text column. Give a table with a text and a label in each row.")
        raise IclError(f"{self.table.name} has no text column among {_quoted(rest)}. Name it with --text.")

    def mind_the_rest(self, roles: Roles) -> None:
        """A quiz whose options were not found would be scored as classes A to D. Other prose is only pointed out."""
        hidden = [] if roles.options else quizzes.by_place(roles.label, self.free())
        remedy = flags("--options", *_names(hidden))
        could_be_yes_or_no = set(roles.label.values) <= {"0", "1"}
        may_be_quiz = any(column.holds_words for column in hidden) or len(hidden) > 2
        is_question = self.is_question(roles.label) or not self.hints.header
        if may_be_quiz and is_question and not could_be_yes_or_no and not self.hints.text:
            raise IclError(
                f"The labels of {self.table.name} seem to point to options. If so, add {remedy}\n"
                f"If they are classes, add {flags('--text', *_names(roles.text))}"
            )
        if may_be_quiz and (is_question or not could_be_yes_or_no):
            warn(f"The labels are read as classes. If they point to options, add {remedy}")
        if not self.hints.text:
            nearby = [column for column in self.free() if column.path[:-1] in ((), roles.text[0].path[:-1])]
            if unseen := [column for column in nearby if column.holds_words and not column.has_few_values]:
                wider = flags("--text", *_names([*unseen[:1], *roles.text]))
                warn(f"The model does not see {_quoted(unseen)}. To show it more, name each text, as in {wider}")


def choose(table: Table, hints: Hints) -> Roles:
    chooser = _Chooser(table, hints)
    if len(chooser.columns) < 2:
        listed = _quoted(chooser.columns) if chooser.columns else "''"
        raise IclError(
            f"{table.name} has only the column {listed}. Give a table with a text column and a label column."
        )

    text = chooser.take([chooser.find(name) for name in hints.text])
    label = chooser.find(hints.label) if hints.label else None
    if label in text:
        raise IclError(f"{hints.label!r} cannot be both a text and the label. Choose another column.")
    chooser.take([label] if label else [])
    options = chooser.take([chooser.find(name) for name in hints.options] or quizzes.by_name(chooser.free()))
    label = label or chooser.take([chooser.label(options)])[0]
    if not options:
        options = chooser.options_for(label)
        leaves_no_text = not text and not any(c.values for c in chooser.free() if c not in options)
        options = [] if leaves_no_text else chooser.take(options)
    roles = Roles(text or chooser.take(chooser.text(is_quiz=bool(options))), label, options)
    for column in [*roles.text, label]:
        if column.holds_records and column not in options:
            fields = [field for field in chooser.columns if field.is_within(column) and field.values]
            role = "--label" if column is label else "--text"
            remedy = f"Choose a field, as in {flags(role, fields[0].name)}" if fields else "Give one in each cell."
            raise IclError(f"The column {column.name!r} of {table.name} holds several values. {remedy}")
    chooser.mind_the_rest(roles)
    return roles
