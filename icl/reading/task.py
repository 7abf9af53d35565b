"""From a user's table, or a dataset of the Hub, to a task: its rows without repeats, and their split."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from icl import tasks
from icl.common import hub
from icl.common.errors import IclError, unknown, warn
from icl.common.words import listing
from icl.reading.columns import clean
from icl.reading.conversations import with_conversations
from icl.reading.examples import Row, class_names, read_rows
from icl.reading.formats import read_table
from icl.reading.quizzes import WAYS
from icl.reading.roles import choices, choose, unseen_note
from icl.reading.table import MAX_OPTIONS, MIN_ROWS, Hints, OpenChoice, parse_words
from icl.tasks import Example, Task

MAX_SPLIT = 5_000  # rows on each side. More would slow every run, and add nothing to its precision.
HELD_OUT = ["validation", "valid", "val", "dev", "test"]  # `test` comes last: its labels are often hidden
_PERHAPS_NO_VALUE = {"na", "n/a", "none", "null", "nil", "nan", "#n/a", "missing", "-", "--", "—", "?", ".", "tbd"}


@dataclass(frozen=True, eq=False)
class Reading(Task):
    """A task that knows what it was read from. The counts are from before repeats were dropped."""

    rows: int = field(repr=False)
    text_columns: list[str] = field(repr=False)
    label_column: str = field(repr=False)
    option_columns: list[str] = field(repr=False)
    labels: dict[str, int] = field(repr=False)
    is_split: bool = field(repr=False)  # one table gave both the demonstrations and the test items

    def __str__(self) -> str:
        name = self.name if self.name.startswith(tasks.HUB_PREFIX) else os.path.basename(self.name)
        text = f"the text in {listing(map(repr, self.text_columns))}"
        if self.option_columns:
            options = f"the options in {listing(map(repr, self.option_columns))}"
            found = f"multi-choice rows, with {text}, {options}, and the answer in {self.label_column!r}"
        else:
            labels = ", ".join(f"{label!r} ({n:,})" for label, n in self.labels.items())
            found = f"rows, with {text} and the label in {self.label_column!r}: {labels}"
        return (
            f"{name}: {self.rows:,} {found}. Demonstrations come from {len(self.train):,} rows, "
            f"and test items from {len(self.test):,} others."
        )


def read_task(
    source: Any,
    *,
    text: Sequence[str] | str = (),
    label: str | None = None,
    options: Sequence[str] | str | None = None,
    words: Mapping[Any, str] | str | None = None,
    evaluation: Any = None,
    name: str | None = None,
    encoding: str | None = None,
    header: bool = True,
    answers: str | None = None,
) -> Task:
    """Read a task, to look at or to give to `Experiment`.

    Args:
        source: A file, a pandas frame, a `datasets.Dataset` or `DatasetDict`, a dataset of the Hub as `hf:ID[:CONFIG]`,
            or a task's name. Of several splits, `train` gives the demonstrations, and `validation`, or else `test`,
            the test items.
        text: The column or columns of text, if they do not have a usual name. A nested field is `question.stem`.
        label: The column of labels, likewise.
        options: For multi-choice, the column that lists the options, or a column for each option.
        words: New names for labels, as in `{0: "no", 1: "yes"}` or `"0=no,1=yes"`. Rows whose label gets an empty
            word are skipped. A named task with new words counts as your own, and gets another name.
        evaluation: A second table to test on. Without it, `source` is split in half.
        name: What the `task` column and the figures call it.
        encoding: The file's encoding, such as `cp1252`, where the guess is wrong.
        header: `False` for a file with no row of names. Its columns are then called `"1"`, `"2"` and so on.
        answers: How answers point to options, where the file leaves that open: `text`, `letter`, `key`, `from-0` or
            `from-1`.

    Returns:
        A task with `name`, `kind`, `classes`, `train` and `test`. The last two hold examples.

    Example:
        >>> task = icl.read_task("bundled-sentiment", words={"positive": "good", "negative": "bad"}, name="reviews")
        >>> task.name, task.classes, len(task.test)
        ('reviews', ('bad', 'good'), 64)
    """
    label = None if label in (None, "") else str(label)
    words = parse_words(words) if isinstance(words, str) else words or {}
    hints = Hints(_listed(text), label, _listed(options), words, encoding or None, header, answers or None)
    if isinstance(evaluation, str) and not evaluation:
        evaluation = None
    if isinstance(source, str) and tasks.is_named(source):
        if hints != Hints(words=hints.words) or evaluation is not None:
            raise IclError(f"{source} has its own columns and split. Leave out all arguments but words and name.")
        task = _with_words(tasks.swap_if_inverted(tasks.load(source)), hints)
    elif isinstance(source, str) and not os.path.exists(source) and tasks.expand(source) != [source]:
        raise IclError(f"{source} is a group of tasks. Choose one of {', '.join(tasks.GROUPS[source])}.")
    else:
        task = read(source, hints, evaluation)
    if name is None or name == task.name:
        return task
    is_taken = name == "average" or (tasks.is_named(str(name)) and name not in tasks.CLASSIC)
    if is_taken or not isinstance(name, str) or not name.strip():
        raise IclError(f"The name {name!r} is taken, or is no text. Choose another for your task.")
    return replace(task, name=name)


def _listed(names: Any) -> tuple[str, ...]:
    several = [names] if names is None or isinstance(names, str | int) else names
    return tuple(str(name) for name in several if name not in (None, ""))


def _with_words(task: Task, hints: Hints) -> Task:
    if not hints.words:
        return task
    if not task.classes:
        raise IclError(f"{task.name} is multi-choice, and has no label words to rename. Leave out words.")
    new = class_names(task.classes, hints)
    classes = tuple(new[old] for old in task.classes)
    if not all(classes):
        raise IclError(f"A class of {task.name} was given an empty word. Give it one, or leave it out of words.")
    if len(set(classes)) < len(classes):
        raise IclError(f"Those words give two classes of {task.name} one name. Give each its own.")
    worded = task.map(lambda example: Example(example.input, new[example.output], classes))
    return replace(worded, name=f"{task.name}-{worded.fingerprint[:6]}")


def _train_and_test(source: Any) -> list[Any]:
    """The one table, or else those that a dataset has for training and for testing."""
    if isinstance(source, str) and source.startswith(tasks.HUB_PREFIX):
        source = hub.read_splits(source.removeprefix(tasks.HUB_PREFIX))
    elif isinstance(source, str) and re.search(r"[./]", source) and not Path(source).expanduser().exists():
        raise tasks.not_found(source)
    elif not (isinstance(source, Mapping) and source and all(hasattr(one, "features") for one in source.values())):
        return [source]
    used = [name for name in ["train", *HELD_OUT] if name in source][:2] if len(source) > 1 else list(source)
    if len(source) > 1 and used[:1] != ["train"]:
        raise IclError(f"It is not clear which of the splits {', '.join(source)} to use. Give one, or its file.")
    if unused := [name for name in source if name not in [*used, *HELD_OUT]]:
        warn(f"Of the dataset's splits, the task is made of {listing(used)}, and not of {listing(unused)}.")
    return [source[name] for name in used]


def read(source: Any, hints: Hints, evaluation: Any = None) -> Reading:
    if hints.answers not in (None, *WAYS):
        raise unknown("kind of answers", hints.answers, WAYS)
    sources = _train_and_test(source)
    if evaluation is not None:
        sources = [sources[0], _train_and_test(evaluation)[-1]]
    parts: list[list[Row]] = []
    try:
        for one in sources:
            table = with_conversations(read_table(one, hints), hints)
            roles = choose(table, hints)
            if not parts:  # a second table must have the columns that the first one gave
                first, note = table.name, unseen_note(roles, hints) if roles.unseen else ""
                text, options = ([column.name for column in own] for own in (roles.text, roles.options))
                hints = replace(hints, text=text, label=roles.label.name, options=options)
                part_names = [" ".join(column.path[-1].lower().replace("_", " ").split()) for column in roles.text]
            parts.append(read_rows(table, roles if hints.options else roles._replace(options=[]), part_names, hints))
        reading = _task_of(parts, first, hints)
    except OpenChoice as error:
        raise IclError(f"{error}\n{choices(table, hints)}") from None
    except MemoryError:
        raise IclError("The table does not fit in this machine's memory. Use a sample of it.") from None
    if note:
        warn(note)
    has_name = isinstance(source, str | os.PathLike)
    return replace(reading, name=os.fspath(source) if has_name else f"table-{reading.fingerprint[:6]}")


def _task_of(parts: list[list[Row]], name: str, hints: Hints) -> Reading:
    counts = Counter[str]()
    if hints.options and hints.words:
        warn(f"{name} is multi-choice and has no classes to rename, so the words are not used.")
    if not hints.options:
        names = class_names((row.label for part in parts for row in part), hints)
        if any(spelling != new for spelling, new in names.items()):
            parts = [[row._replace(label=names[row.label]) for row in part if names[row.label]] for part in parts]
        counts.update(row.label for part in parts for row in part)

    total, parts = sum(map(len, parts)), _distinct(parts)
    if cause := _objection(parts, total, name, hints):
        raise OpenChoice(cause)
    train, test = _split(parts[0]) if len(parts) == 1 else map(_sample, parts)
    classes = () if hints.options else tuple(sorted({row.label for row in train + test}))
    if classes:
        _note_doubtful_classes(parts, train, hints)
    if len(train + test) < sum(map(len, parts)):
        warn(f"A random {len(train):,} rows serve as demonstrations, and {len(test):,} others as test items.")

    return Reading(
        name="",
        kind="classification" if classes else "multi-choice",
        train=tuple(Example(row.text, row.label, row.options or classes) for row in train),
        test=tuple(Example(row.text, row.label, row.options or classes) for row in test),
        rows=total,
        text_columns=list(hints.text),
        label_column=str(hints.label),
        option_columns=list(hints.options),
        labels=dict(sorted(counts.items())),
        is_split=len(parts) == 1,
    )


def _joined(classes: set[str]) -> list[str]:
    """Labels such as `0,1`, which are made of other labels."""
    parts = {label: set(re.split(r"\s*[,;|+/]\s*" if re.search("[,;|+/]", label) else " ", label)) for label in classes}
    return sorted(label for label in classes if len(parts[label]) > 1 and parts[label] <= classes)


def _objection(parts: list[list[Row]], total: int, name: str, hints: Hints) -> str:
    """Why these rows cannot make a task. Empty if they can. `total` counts their repeats too."""
    rows, classes = sum(map(len, parts)), {row.label for part in parts for row in part}
    if rows < MIN_ROWS or not all(parts):
        return f"Too few rows in {name}: {listing(map(len, parts))} usable and different. Give at least {MIN_ROWS}."
    if hints.options or 2 <= len(classes) <= min(MAX_OPTIONS, total / 2):
        return ""
    column = f"The column {hints.label!r} of {name}"
    if len(classes) < 2:
        return f"{column} has only one class, {min(classes)[:40]!r}."
    if joined := _joined(classes) if len(classes) < rows else []:
        return f"{column} is multi-label data, as in {joined[0]!r}. Keep one label in each row."
    return (
        f"{column} has {len(classes):,} classes in {rows:,} rows. The limit is {MAX_OPTIONS}, with two rows for each."
    )


def _note_doubtful_classes(parts: list[list[Row]], train: list[Row], hints: Hints) -> None:
    classes = {row.label for part in parts for row in part}
    unnamed = classes - set(map(clean, hints.words.values()))  # the others are as the user wants them
    doubts = {
        "No training row has these labels, which may be misspelt": classes - {row.label for row in train},
        "This seems to be multi-label data. Each of these is read as a class of its own": set(_joined(classes)),
        "These are read as classes, but may mean no label": {c for c in classes if c.casefold() in _PERHAPS_NO_VALUE},
    }
    for doubt, doubtful in doubts.items():
        if labels := sorted(doubtful & unnamed):
            rest = [[row for row in part if row.label not in labels] for part in parts]
            skipping = f" To skip their rows: {hints.spell(words=dict.fromkeys(labels, ''))}"
            leaves_no_task = _objection(rest, sum(map(len, rest)), "", hints)
            warn(f"{doubt}: {', '.join(map(repr, labels))}.{'' if leaves_no_task else skipping}")
    if codes := sorted(unnamed) if not any(letter.isalpha() for letter in "".join(classes)) else []:
        remedy = hints.spell(words={label: f"WORD{n}" for n, label in enumerate(codes, 1)})
        warn(f"The labels are not words, so the model cannot know what they mean. Name them: {remedy}")


def _distinct(parts: list[list[Row]]) -> list[list[Row]]:
    """One row for each text. A text in both files stays in the evaluation file. One with two labels goes altogether."""
    first: dict[object, Row] = {}
    kept: list[dict[object, Row]] = [{} for _ in parts]
    disputed, repeats, overlap = set(), 0, 0
    for part, own in zip(reversed(parts), reversed(kept), strict=True):
        for row in part:
            identity = (row.text.casefold(), frozenset(row.options)) if row.options else row.text.casefold()
            if (earlier := first.setdefault(identity, row)) is row:
                own[identity] = row
            elif earlier.label != row.label:
                disputed.add(identity)
            else:
                repeats, overlap = repeats + (identity in own), overlap + (identity not in own)
    reports = {
        "Duplicate rows dropped": repeats,
        "Training rows dropped because they overlap the evaluation file": overlap,
        "Texts dropped because their duplicates have different labels": len(disputed),
    }
    for report, count in reports.items():
        if count:
            warn(f"{report}: {count:,}.")
    return [[row for identity, row in own.items() if identity not in disputed] for own in kept]


def _by_class(rows: list[Row]) -> list[list[Row]]:
    """Each class's rows, shuffled. The order of the file does not matter."""
    ordered, strata = sorted(rows), dict[str, list[Row]]()
    for i in np.random.RandomState(42).permutation(len(rows)).tolist():
        strata.setdefault("" if ordered[i].options else ordered[i].label, []).append(ordered[i])
    return list(strata.values())


def _sample(rows: list[Row]) -> list[Row]:
    if len(rows) <= MAX_SPLIT:
        return rows
    return [row for stratum in _by_class(rows) for row in stratum[: max(1, len(stratum) * MAX_SPLIT // len(rows))]]


def _split(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Half of each class on each side."""
    train: list[Row] = []
    test: list[Row] = []
    for stratum in _by_class(rows):
        taken = stratum[: max(2, len(stratum) * 2 * MAX_SPLIT // len(rows))]
        train += taken[1::2]
        test += taken[::2]
    return train, test
