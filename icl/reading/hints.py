"""What a user has said about a file, and the names that columns usually have."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from icl.common.errors import IclError

# Several text columns are joined in this order, whatever their order in the file.
TEXT_NAMES = [
    *("subject", "title", "headline", "context", "passage", "article", "story", "paragraph", "dialogue", "premise"),
    *("hypothesis", "question", "questionstem", "questiontext", "text", "sentence", "input", "body", "content"),
    *("message", "review", "reviewtext", "comment", "commenttext", "tweet", "description", "utterance", "query"),
    *("prompt", "document"),
    *(name + n for name in ("text", "sentence", "question") for n in "12ab"),
]
LABEL_NAMES = ["label", "labels", "goldlabel"]  # these win over the next two lists
CLASS_NAMES = ["class", "category", "target", "sentiment", "intent", "topic", "answer", "answerkey", "output", "gold"]
CLASS_NAMES += ["tag", "y"]
ANSWER_NAMES = ["answer", "answerkey", "correctanswer", "rightanswer", "correctoption", "correctchoice", "correct"]
ANSWER_NAMES += ["answerindex", "answeridx", "correctindex", "cop", "key"]  # in multi-choice, the first that is there
OPTION_NAMES = ["options", "choices", "candidates", "endings"]


@dataclass(frozen=True)
class Hints:
    """The arguments of `read_task`, which describes them."""

    text: Sequence[str] = ()
    label: str | None = None
    options: Sequence[str] = ()
    words: Mapping[Any, str] = field(default_factory=dict)
    encoding: str | None = None
    header: bool = True
    answers: str | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.text, *self.options, *filter(None, [self.label])]


def key(name: object) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold() or str(name).strip()


def flags(flag: str, *values: str) -> str:
    """A flag for each value, as it must be typed."""
    return " ".join(f"{flag} {shlex.quote(value)}" for value in values)


def parse_words(text: str) -> dict[str, str]:
    pairs = [pair.split("=", 1) for pair in text.split(",") if pair.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise IclError(f"Cannot understand --words {text!r}. Write --words 0=negative,1=positive.")
    return {pair[0]: pair[1] for pair in pairs}
