"""From a user's table to a task: its classes, and a split with no text on both sides."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icl import tasks
from icl.common.errors import IclError, warn
from icl.reading import columns, examples
from icl.reading.examples import MAX_OPTIONS, Row
from icl.reading.formats import read_table
from icl.tasks import catalogue
from icl.tasks.task import Example, Task

MIN_ROWS = 20
MAX_SPLIT = 5_000  # rows on each side. More would slow every run, and add nothing to its precision.


@dataclass(frozen=True)
class Reading:
    """A task, and what was read to make it. The counts are from before repeats were dropped."""

    task: Task
    rows: int
    text_columns: list[str]
    label_column: str
    labels: dict[str, int]

    def __str__(self) -> str:
        labels = ", ".join(f"{label!r} ({n:,})" for label, n in self.labels.items()) or "multi-choice"
        return (
            f"{os.path.basename(self.task.name)}: {self.rows:,} rows, with the text in "
            f"{' and '.join(map(repr, self.text_columns))} and the label in {self.label_column!r}: {labels}. "
            f"Demonstrations come from {len(self.task.train):,} rows, and test items from {len(self.task.test):,} "
            "others."
        )


def read_task(
    source: Any,
    *,
    text: Sequence[str] | str = (),
    label: str | None = None,
    options: str | None = None,
    words: Mapping[Any, str] | None = None,
    evaluation: Any = None,
    name: str | None = None,
) -> Task:
    """Read a task, to look at or to give to `Experiment`.

    Args:
        source: A file, a pandas frame, a `datasets.Dataset` or `DatasetDict`, or a task's name. Of a `DatasetDict`,
            `train` gives the demonstrations, and `validation`, or else `test`, the test items.
        text: The column or columns of text, if they do not have a usual name.
        label: The column of labels, likewise.
        options: The column of options, for multi-choice.
        words: New names for labels, as in `{0: "negative", 1: "positive"}`. A named task with new words counts as
            your own, and gets another name.
        evaluation: A second table to test on. Without it, `source` is split in half.
        name: What the `task` column and the figures call it.

    Returns:
        A task with `name`, `kind`, `classes`, `train` and `test`. The last two hold `Example`s.

    Example:
        >>> task = icl.read_task("bundled-sentiment", words={"positive": "good", "negative": "bad"}, name="reviews")
        >>> task.name, task.classes, len(task.test)
        ('reviews', ('bad', 'good'), 64)
    """
    if isinstance(source, str) and tasks.is_named(source):
        if text or label or options or evaluation is not None:
            raise IclError(f"{source} has its own columns and split. Leave out text, label, options and evaluation.")
        task = _with_words(catalogue.swap_if_inverted(tasks.load(source)), words or {})
    else:
        if isinstance(source, Mapping) and source and all(hasattr(split, "features") for split in source.values()):
            source, evaluation = _splits(source, evaluation)
        task = read(source, [text] if isinstance(text, str) else text, label, options, words or {}, evaluation).task
    if name is None or name == task.name:
        return task
    if not isinstance(name, str) or name.strip() in ("", "average") or tasks.is_named(name):
        raise IclError(f"The name {name!r} is taken, or is no text. Choose another for your task.")
    return replace(task, name=name)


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
    new = examples.class_names(task.classes, words)
    classes = tuple(new[old] for old in task.classes)
    if len(set(classes)) < len(classes):
        raise IclError(f"Those words give two classes of {task.name} one name. Give each its own.")
    worded = task.map(lambda example: Example(example.input, new[example.output], classes))
    return replace(worded, name=f"{task.name}-{worded.fingerprint[:6]}")


def read(
    source: Any, text: Sequence[str], label: str | None, options: str | None, words: Mapping[Any, str], evaluation: Any
) -> Reading:
    parts: list[list[Row]] = []
    for each in [source] if evaluation is None else [source, evaluation]:
        table = read_table(each, [*text, *filter(None, [label, options])])
        chosen = columns.choose(table, text, label, options)
        if not parts:  # the evaluation file must have the same columns
            name, text, label = table.name, [table.header[i] for i in chosen.text], table.header[chosen.label]
            options = None if chosen.options is None else table.header[chosen.options]
        chosen = chosen if options else chosen._replace(options=None)
        rows = examples.read_rows(
            table, chosen, [" ".join(column.lower().replace("_", " ").split()) for column in text]
        )
        parts.append(examples.answers(rows, table) if options and rows else rows)
    del table, rows
    assert label is not None

    total, counts = sum(map(len, parts)), Counter[str]()
    if not options:
        names = examples.class_names((row.label for part in parts for row in part), words)
        if any(spelling != class_ for spelling, class_ in names.items()):
            parts = [[row._replace(label=names[row.label]) for row in part] for part in parts]
        counts.update(row.label for part in parts for row in part)
        if len(counts) > MAX_OPTIONS:
            raise IclError(
                f"The column {label!r} of {name} has {len(counts):,} classes, over the limit of {MAX_OPTIONS}. "
                "Choose the label column with --label, or merge classes."
            )

    parts = _distinct(parts)
    if sum(map(len, parts)) < MIN_ROWS or not all(parts):
        sizes = " and ".join(str(len(part)) for part in parts)
        raise IclError(f"Too few rows in {name}: {sizes} usable and different. Give at least {MIN_ROWS}.")
    train, test = _split(parts[0]) if evaluation is None else (_sample(parts[0]), _sample(parts[1]))
    classes = () if options else tuple(sorted({row.label for row in train + test}))
    if not options:
        _check_classes(classes, counts, train, f"The column {label!r} of {name}")
    if len(train + test) < sum(map(len, parts)):
        warn(f"A random {len(train):,} rows serve as demonstrations, and {len(test):,} others as test items.")

    pool, split = (
        tuple(Example(row.text, row.label, row.options or classes) for row in part) for part in (train, test)
    )
    task = Task("", "multi-choice" if options else "classification", pool, split)
    title = os.fspath(source) if isinstance(source, str | os.PathLike) else f"table-{task.fingerprint[:6]}"
    return Reading(replace(task, name=title), total, list(text), label, dict(sorted(counts.items())))


def _check_classes(classes: Sequence[str], counts: Counter[str], train: list[Row], column: str) -> None:
    if len(classes) < 2:
        raise IclError(f"{column} has only one class, {classes[0][:40]!r}. Give two or more, or choose with --label.")
    if len(classes) > counts.total() / 2:
        raise IclError(
            f"{column} has {len(classes)} classes in {counts.total()} rows. Choose the label column with --label."
        )
    if unseen := sorted(set(classes) - {row.label for row in train}):
        warn(f"No training row has the label {', '.join(repr(label[:40]) for label in unseen[:8])}. Is it misspelt?")
    if not any(c.isalpha() for label in classes for c in label):
        warn(f"The labels are not words, so the model cannot know what they mean. Try --words {classes[0]}=WORD,…")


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
