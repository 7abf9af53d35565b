"""From the arguments of an experiment, as a user gives them, to the objects that they stand for."""

import os
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from icl import tasks
from icl.common.errors import IclError, warn
from icl.common.parameters import Named, as_list, name_of
from icl.models.checkpoint import Checkpoint
from icl.models.in_memory import Model, Snapshot
from icl.models.server import open_checkpoint
from icl.protocols import PROTOCOLS
from icl.selections import SELECTIONS, Selection
from icl.store.published import Published
from icl.tasks import Corpus, Kind, Task
from icl.variants import Variant, own_variant

MAX_CELLS = 50_000  # the paper's main result has 780 for each model


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise IclError(
            f"That makes {cells:,} cells, over the limit of {MAX_CELLS:,} in one run.\n"
            "Use fewer seeds, tasks or variants, or run them in parts: stored scores are shared between runs."
        )


def not_too_many(values: Any) -> Any:
    """Refuses a huge range before it is made into a list."""
    if isinstance(values, range):
        check_size(len(values[: sys.maxsize]))
    return values


def count_or_all(value: Any) -> Any:
    if value != "all" and not (str(value).isdecimal() and int(value) > 0):
        raise ValueError("it should be a whole number above 0, or 'all'")
    return value


def expand_tasks(given: Any) -> list[str | Task]:
    """Groups become names, and frames and datasets become tasks. Files are read when they are needed."""
    expanded: list[str | Task] = []
    for task in as_list(given):
        if isinstance(task, str | os.PathLike):
            expanded += tasks.expand(os.fspath(task))
        else:
            expanded.append(task if isinstance(task, Task) else _read_task(task))
    return expanded


def _read_task(table: Any) -> Task:
    from icl.reading.task import read_task

    return read_task(table)


def check_names(what: str, given: Iterable[Any]) -> None:
    """Scores tell things apart by name alone, so one name must mean one thing."""
    by_name: dict[str, set[Any]] = {}
    for one in given:
        by_name.setdefault(name_of(one), set()).add(one)
    for name, alike in by_name.items():
        if len(alike) > 1 and len({_content(what, one) for one in alike}) > 1:
            raise IclError(f"Two different {what} are both named {name}. Rename one, or run them apart.")


def _content(what: str, given: Any) -> Any:
    return GivenTask(given).task.fingerprint if what == "tasks" else _function(given)


def _function(given: Any) -> Any:
    return given.function if isinstance(given, Named) else given


def as_selection(given: Any) -> Selection:
    if isinstance(given, str):
        return SELECTIONS[given]
    return Selection(name_of(given), _function(given))


def as_variant(given: Any, protocol: str) -> Variant:
    if isinstance(given, str):
        return PROTOCOLS[protocol].variant(given)
    return own_variant(_function(given), name_of(given))


class GivenTask:
    """A task, or its name or file. It is loaded on first use, since published scores need no data."""

    def __init__(self, given: str | Task) -> None:
        self._given, self.name = given, str(name_of(given))
        self.is_loaded = isinstance(given, Task)
        self.is_built_in = given.is_built_in if isinstance(given, Task) else tasks.is_named(given)

    @cached_property
    def task(self) -> Task:
        """With the authors' labels, which are the protocol's to correct."""
        if isinstance(self._given, Task):
            return tasks.swap_if_inverted(self._given)
        return tasks.load(self._given) if self.is_built_in else _read_task(self._given)

    @property
    def kind(self) -> Kind:
        if self.is_built_in and self.name in tasks.CATALOGUE:
            return tasks.CATALOGUE[self.name].kind
        return self.task.kind

    def corpus_name(self, asked: str) -> str:
        if asked != "auto":
            return asked
        return tasks.BUNDLED_CORPUS if self.name in tasks.BUNDLED else tasks.NEWS_CORPUS


def load_corpus(name: str) -> Corpus:
    if name in (tasks.NEWS_CORPUS, tasks.BUNDLED_CORPUS):
        return tasks.load_corpus(name)
    from icl.reading.text import read_text

    path = Path(name).expanduser()
    if not path.is_file():
        raise IclError(f"There is no corpus {name!r}. Give 'auto', 'ag_news', 'bundled' or the path of a text file.")
    return tasks.corpus_of(name, read_text(path).splitlines())


class GivenModel:
    """A model's name, or a model in memory. No file is fetched until it is needed."""

    def __init__(self, given: str | Model, book: Published) -> None:
        self.name, self._book = str(name_of(given)), book
        self._for_method: dict[str, Checkpoint | Snapshot]
        if isinstance(given, Model):
            self._for_method = dict.fromkeys(["direct", "channel"], given.as_it_stands())
        else:  # MetaICL has other weights for each method
            sources = {method: book.source_of(given, method) for method in ("direct", "channel")}
            checkpoints = {source: open_checkpoint(source) for source in sources.values()}
            self._for_method = {method: checkpoints[source] for method, source in sources.items()}
            if book.is_hidden(given):
                warn(f"{given} is a folder here, so its own weights are scored. Rename it to get the Hub's model.")

    def for_method(self, method: str) -> Checkpoint | Snapshot:
        return self._for_method[method]

    def separators(self, asked: str) -> str:
        """The manifest has those of a published model, which spares fetching its configuration."""
        if asked != "auto":
            return asked
        model = self.for_method("direct")
        entry = self._book.manifest["models"].get(self._book.name_of(self.name))
        return str(entry["separators"]) if entry and isinstance(model, Checkpoint) else model.separators
