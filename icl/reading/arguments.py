"""The arguments of `icl check` and of its notebook."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from icl import tasks
from icl.common.errors import IclError
from icl.common.parameters import as_list
from icl.reading.task import Reading
from icl.reading.task import read as read_file

SAMPLE = Path(tasks.__file__).parent / "bundled" / "sentiment.tsv"


def read(
    file: str, evaluation: str, text: Sequence[str], label: str, options: str, words: Mapping[Any, str] | str
) -> Reading:
    """As the notebook's parameters have it: an empty value means that none was given."""
    columns = [text] if isinstance(text, str) and text else as_list(text)
    return read_file(
        file or SAMPLE,
        columns,
        label or None,
        options or None,
        parse_words(words) if isinstance(words, str) else words,
        evaluation or None,
    )


def parse_words(text: str) -> dict[str, str]:
    pairs = [pair.split("=", 1) for pair in text.split(",") if pair.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise IclError(f"Cannot understand --words {text!r}. Write --words 0=negative,1=positive.")
    return {pair[0]: pair[1] for pair in pairs}


def check_margin(margin: float) -> None:
    if not 0 < margin < 100:
        raise IclError(f"A margin of {margin} will not do. Give a number of points between 0 and 100.")
