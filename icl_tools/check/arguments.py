"""The arguments of the notebook for a user's file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from icl import tasks
from icl.common.errors import IclError
from icl.common.parameters import as_list
from icl.reading.hints import Hints, parse_words
from icl.reading.task import Reading
from icl.reading.task import read as read_file

SAMPLE = Path(tasks.__file__).parent / "bundled" / "sentiment.tsv"


def read(
    file: str, evaluation: str, text: Sequence[str], label: str, options: str, words: Mapping[Any, str] | str
) -> Reading:
    """As the first release's notebook has its parameters: an empty value means that none was given."""
    columns = [text] if isinstance(text, str) and text else as_list(text)
    words = parse_words(words) if isinstance(words, str) else words
    hints = Hints(columns, label or None, [options] if options else [], words)
    return read_file(file or SAMPLE, hints, evaluation or None)


def check_margin(margin: float) -> None:
    if not 0 < margin < 100:
        raise IclError(f"A margin of {margin} will not do. Give a number of points between 0 and 100.")
