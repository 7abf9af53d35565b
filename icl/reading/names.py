"""What a name stands for: a task or corpus that comes with the package, or a user's file."""

import os
from pathlib import Path

from icl import tasks
from icl.common.errors import IclError, unknown
from icl.reading.task import read_task
from icl.reading.text import read_text
from icl.tasks import corpus
from icl.tasks.corpus import BUNDLED, NEWS, Corpus
from icl.tasks.task import Task


def expand(name: str) -> list[str]:
    """The tasks of a group, or else the one task or file. Nothing is read."""
    if name in tasks.GROUPS:
        return tasks.GROUPS[name]
    if tasks.is_named(name) or os.path.isfile(os.path.expanduser(name)):
        return [name]
    if Path(name).suffix or os.sep in name:
        raise IclError(f"There is no file {name!r}. Check the path, which starts from {Path.cwd()}.")
    raise unknown("task", name, [*tasks.GROUPS, *tasks.CATALOGUE, *tasks.BUNDLED])


def load_task(name: str) -> Task:
    return tasks.load(name) if tasks.is_named(name) else read_task(name)


def load_corpus(name: str) -> Corpus:
    if name in (NEWS, BUNDLED):
        return corpus.load(name)
    path = Path(name).expanduser()
    if not path.is_file():
        raise IclError(f"There is no corpus {name!r}. Give 'auto', {NEWS!r}, {BUNDLED!r} or the path of a text file.")
    return corpus.of_lines(name, read_text(path).splitlines())
