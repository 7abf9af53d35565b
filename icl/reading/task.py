"""From a user's table to a task."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from icl import tasks
from icl.common.errors import IclError, unknown, warn
from icl.common.words import listing
from icl.reading import columns, examples, split
from icl.reading.classes import class_names
from icl.reading.examples import Row
from icl.reading.formats import read_table
from icl.reading.hints import Hints, flags, parse_words
from icl.reading.options import MAX_OPTIONS, WAYS
from icl.reading.table import MIN_ROWS
from icl.tasks import Example, Task


@dataclass(frozen=True, eq=False)
class Reading(Task):
    """A task that knows what it was read from. The counts are from before repeats were dropped."""

    rows: int = field(repr=False)
    text_columns: list[str] = field(repr=False)
    label_column: str = field(repr=False)
    option_columns: list[str] = field(repr=False)
    labels: dict[str, int] = field(repr=False)
    is_split: bool = field(repr=False)  # one table gave both the demonstrations and the test items

    @property
    def task(self) -> Task:
        return self

    def __str__(self) -> str:
        text = f"the text in {listing(map(repr, self.text_columns))}"
        if self.option_columns:
            options = f"the options in {listing(map(repr, self.option_columns))}"
            found = f"multi-choice rows, with {text}, {options}, and the answer in {self.label_column!r}"
        else:
            labels = ", ".join(f"{label!r} ({n:,})" for label, n in self.labels.items())
            found = f"rows, with {text} and the label in {self.label_column!r}: {labels}"
        return (
            f"{os.path.basename(self.name)}: {self.rows:,} {found}. Demonstrations come from {len(self.train):,} rows, "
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
        source: A file, a pandas frame, a `datasets.Dataset` or `DatasetDict`, or a task's name. Of a `DatasetDict`,
            `train` gives the demonstrations, and `validation`, or else `test`, the test items.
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
        task = _with_words(tasks.swap_if_inverted(tasks.load(source)), hints.words)
    else:
        if isinstance(source, Mapping) and source and all(hasattr(split, "features") for split in source.values()):
            source, evaluation = _splits(source, evaluation)
        task = read(source, hints, evaluation)
    if name is None or name == task.name:
        return task
    if (
        not isinstance(name, str)
        or name.strip() in ("", "average")
        or (tasks.is_named(name) and name not in tasks.CLASSIC)
    ):
        raise IclError(f"The name {name!r} is taken, or is no text. Choose another for your task.")
    return replace(task, name=name)


def _listed(names: Any) -> tuple[str, ...]:
    several = [names] if names is None or isinstance(names, str | int) else names
    return tuple(str(name) for name in several if name not in (None, ""))


def _splits(splits: Mapping[str, Any], evaluation: Any) -> tuple[Any, Any]:
    """The training pool and the evaluation table of a `DatasetDict`. `test` comes last: its labels are often hidden."""
    if len(splits) == 1:
        return next(iter(splits.values())), evaluation
    held_out = [splits[name] for name in ("validation", "valid", "val", "dev", "test") if name in splits]
    if "train" not in splits or (evaluation is None and not held_out):
        raise IclError(
            f"It is not clear which of the splits {', '.join(map(str, splits))} to use. "
            "Choose them, as in read_task(data['one'], evaluation=data['other'])."
        )
    return splits["train"], held_out[0] if evaluation is None else evaluation


def _with_words(task: Task, words: Mapping[Any, str]) -> Task:
    if not words:
        return task
    if not task.classes:
        raise IclError(f"{task.name} is multi-choice, and has no label words to rename. Leave out words.")
    new = class_names(task.classes, words)
    classes = tuple(new[old] for old in task.classes)
    if not all(classes):
        raise IclError(f"A class of {task.name} was given an empty word. Give it one, or leave it out of words.")
    if len(set(classes)) < len(classes):
        raise IclError(f"Those words give two classes of {task.name} one name. Give each its own.")
    worded = task.map(lambda example: Example(example.input, new[example.output], classes))
    return replace(worded, name=f"{task.name}-{worded.fingerprint[:6]}")


def _read_tables(sources: list[Any], hints: Hints) -> tuple[list[list[Row]], str, Hints]:
    """Each source's rows, the first one's name, and the columns that it gave. The second must have the same."""
    parts: list[list[Row]] = []
    names = []
    for source in sources:
        table = read_table(source, hints)
        roles = columns.choose(table, hints)
        if not parts:
            text, options = ([column.name for column in own] for own in (roles.text, roles.options))
            hints = replace(hints, text=text, label=roles.label.name, options=options)
            headings = [" ".join(column.path[-1].lower().replace("_", " ").split()) for column in roles.text]
        if not hints.options:
            roles = roles._replace(options=[])
        parts.append(examples.read_rows(table, roles, headings, hints.answers))
        names.append(table.name)
    return parts, names[0], hints


def _with_classes(parts: list[list[Row]], words: Mapping[Any, str]) -> list[list[Row]]:
    names = class_names((row.label for part in parts for row in part), words)
    if all(spelling == name for spelling, name in names.items()):
        return parts
    return [[row._replace(label=names[row.label]) for row in part if names[row.label]] for part in parts]


def read(source: Any, hints: Hints, evaluation: Any = None) -> Reading:
    if hints.answers not in (None, *WAYS):
        raise unknown("kind of answers", hints.answers, WAYS)
    try:
        parts, name, hints = _read_tables([source] if evaluation is None else [source, evaluation], hints)
    except MemoryError:
        raise IclError("The table does not fit in this machine's memory. Use a sample of it.") from None
    column, counts = f"The column {hints.label!r} of {name}", Counter[str]()
    if hints.options and hints.words:
        warn(f"{name} is multi-choice and has no classes to rename, so the words are not used.")
    if not hints.options:
        parts = _with_classes(parts, hints.words)
        counts.update(row.label for part in parts for row in part)
        if len(counts) > MAX_OPTIONS:
            raise IclError(
                f"{column} has {len(counts):,} classes, over the limit of {MAX_OPTIONS}. "
                "Choose the label column with --label, or merge classes."
            )

    total, parts = sum(map(len, parts)), split.distinct(parts)
    if sum(map(len, parts)) < MIN_ROWS or not all(parts):
        sizes = " and ".join(str(len(part)) for part in parts)
        raise IclError(f"Too few rows in {name}: {sizes} usable and different. Give at least {MIN_ROWS}.")
    train, test = split.split(parts[0]) if evaluation is None else map(split.sample, parts)
    classes = () if hints.options else tuple(sorted({row.label for row in train + test}))
    if classes:
        _check_classes(classes, counts, train, column)
    if len(train + test) < sum(map(len, parts)):
        warn(f"A random {len(train):,} rows serve as demonstrations, and {len(test):,} others as test items.")

    reading = Reading(
        name="",
        kind="classification" if classes else "multi-choice",
        train=tuple(Example(row.text, row.label, row.options or classes) for row in train),
        test=tuple(Example(row.text, row.label, row.options or classes) for row in test),
        rows=total,
        text_columns=list(hints.text),
        label_column=str(hints.label),
        option_columns=list(hints.options),
        labels=dict(sorted(counts.items())),
        is_split=evaluation is None,
    )
    is_file = isinstance(source, str | os.PathLike)
    return replace(reading, name=os.fspath(source) if is_file else f"table-{reading.fingerprint[:6]}")


def _check_classes(classes: Sequence[str], counts: Counter[str], train: list[Row], column: str) -> None:
    if len(classes) < 2:
        raise IclError(f"{column} has only one class, {classes[0][:40]!r}. Give two or more, or choose with --label.")
    if len(classes) > counts.total() / 2:
        raise IclError(
            f"{column} has {len(classes)} classes in {counts.total()} rows. Choose the label column with --label."
        )
    if unseen := sorted(set(classes) - {row.label for row in train}):
        warn(f"No training row has the label {', '.join(repr(label[:40]) for label in unseen[:8])}. Is it misspelt?")
    for label in classes:
        if len(parts := set(re.split(r"\s*[,;|]\s*", label))) > 1 and parts <= set(classes):
            warn(
                f"{label!r} looks like several labels, and is read as one class. If it is, skip such rows or keep one."
            )
            break
    if not any(c.isalpha() for label in classes for c in label):
        remedy = flags("--words", ",".join(f"{label}=WORD" for label in classes[:4]))
        warn(f"The labels are not words, so the model cannot know what they mean. Name them, as in {remedy}")
