"""Sentences that have nothing to do with a task, for the `ood` variant."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from icl.common.files import fingerprint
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


def of_lines(name: str, lines: Iterable[str]) -> Corpus:
    """Lines are split into sentences, and repeats are dropped."""
    sentences = (" ".join(sentence.split()) for line in lines for sentence in _SENTENCE_END.split(line))
    return Corpus(name, tuple(dict.fromkeys(filter(None, sentences))))


def load(name: str) -> Corpus:
    """AG News, or the bundled corpus."""
    if name == BUNDLED:
        path = Path(__file__).parent / "bundled" / "corpus.txt"
        return of_lines(name, path.read_text(encoding="utf-8").splitlines())
    rows = read_split("the corpus ag_news", "fancyzhx/ag_news", "default", "test", lambda row: str(row["text"]))
    return of_lines(name, (row for row in rows if not _DEBRIS.search(row)))
