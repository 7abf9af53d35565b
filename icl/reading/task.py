"""From a user's table to a task: its classes, and a split with no text on both sides."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icl import tasks
from icl.errors import IclError, warn
from icl.reading import columns, examples
from icl.reading.examples import MAX_OPTIONS, Row
from icl.reading.formats import read_table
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
) -> Task:
    """A task for `Experiment`, from a file, a pandas frame, a `datasets.Dataset` or a task's name.

    `text`, `label` and `options` name columns that do not have a usual name. `words` renames labels, as in
    `{0: "negative", 1: "positive"}`. With `evaluation`, a second table, `source` is only the training pool.
    """
    if isinstance(source, str) and tasks.is_named(source):
        return tasks.load(source)
    return read(source, [text] if isinstance(text, str) else text, label, options, words or {}, evaluation).task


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
