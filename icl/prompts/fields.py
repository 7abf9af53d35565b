"""Shortening an example that is too long: its longest field gives way first, so a reading test keeps its question."""

from bisect import bisect_right
from collections.abc import Callable

from icl.tasks.task import Example

BETWEEN_FIELDS = " [SEP] "


def _cut(example: Example, characters: int) -> Example:
    """No field of the input, and no option, keeps more than its first `characters`."""
    fields = [field[:characters].rstrip() for field in example.input.split(BETWEEN_FIELDS)]
    options = tuple(option[:characters].rstrip() for option in example.options)
    return Example(BETWEEN_FIELDS.join(fields), example.output[:characters].rstrip(), options)


def shorten(example: Example, size: Callable[[Example], int], limit: int) -> Example:
    """As much of the example as takes at most `limit` tokens, by the measure `size`."""
    if size(example) <= limit:
        return example

    def size_at(characters: int) -> int:
        return size(_cut(example, characters))

    longest = max(map(len, [example.input, *example.options]))
    too_many = limit
    while too_many < longest and size_at(too_many) <= limit:  # doubling spares tokenising a huge text many times
        too_many *= 2
    most = bisect_right(range(1, too_many), limit, key=size_at)
    return _cut(example, max(1, most))
