"""Sentences that have nothing to do with a task, for the `ood` variant."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from icl.errors import IclError
from icl.files import fingerprint
from icl.reading.text import read_text
from icl.tasks.hub import read_split

NEWS, BUNDLED = "ag_news", "bundled"
_DEBRIS = re.compile(r"\\|#\d+;|quot;|&lt;|&gt;|amp;")
_SENTENCE_END = re.compile(r"(?<=[a-z]{2}[.!?])\s+(?=[A-Z])")  # two small letters, so "U.S. Navy" stays whole


@dataclass(frozen=True, eq=False)
class Corpus:
    name: str
    sentences: tuple[str, ...]

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.sentences)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.array([len(sentence.split()) for sentence in self.sentences])


def load(name: str) -> Corpus:
    """AG News, the bundled corpus, or a text file. Lines are split into sentences, and repeats are dropped."""
    if name == NEWS:
        rows = read_split("the corpus ag_news", "fancyzhx/ag_news", "default", "test", lambda row: str(row["text"]))
        lines = [row for row in rows if not _DEBRIS.search(row)]
    else:
        path = Path(__file__).parent / "bundled" / "corpus.txt" if name == BUNDLED else Path(name).expanduser()
        if not path.is_file():
            raise IclError(
                f"There is no corpus {name!r}. Give 'auto', {NEWS!r}, {BUNDLED!r} or the path of a text file."
            )
        lines = read_text(path).splitlines()
    sentences = (" ".join(sentence.split()) for line in lines for sentence in _SENTENCE_END.split(line))
    return Corpus(name, tuple(dict.fromkeys(filter(None, sentences))))
