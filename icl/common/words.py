"""Names and numbers, worded the same way everywhere."""

import re
from collections.abc import Iterable
from math import isnan
from pathlib import PurePath

_MODELS = {
    "openai-community/gpt2": "GPT-2 124M",
    "openai-community/openai-gpt": "GPT-1",
    "distilbert/distilgpt2": "DistilGPT-2",
    "metaicl": "MetaICL",
    "smollm2-meta": "Meta-trained 135M",
    "smollm2-control": "Control 135M",
    "gpt-j": "GPT-J",
    "gpt2-large": "GPT-2 Large",
    "openai-community/gpt2-large": "GPT-2 Large",
}
_SIDES = {
    "none": "no demonstrations",
    "gold": "correct labels",
    "random": "random labels",
    "ood": "unrelated inputs",
    "english-words": "English words",
    "english-words-gold": "consistent English words",
    "labels-only": "labels alone",
    "no-labels": "inputs alone",
    "true-distribution": "labels drawn by class share",
    "random-authors": "the paper's random labels",
    "shuffled": "shuffled labels",
    "flipped": "flipped labels",
    "permuted": "permuted labels",
    "constant-label": "constant labels",
    "repeated-input": "repeated inputs",
    "correct-0": "all-wrong labels",
    "manual": "manual templates",
    "minimal": "minimal templates",
    "chat": "chat templates",
    "sampled": "sampled examples",
    "balanced": "balanced examples",
    "nearest": "the nearest examples",
    "direct": "direct scoring",
    "channel": "channel scoring",
}


def side(name: str) -> str:
    """A variant, or another side of a comparison, in words. A user's own keeps its name."""
    if name.isdecimal():
        return count(int(name), "demonstration")
    share = re.fullmatch(r"correct-(\d+)", name)
    return _SIDES.get(name, f"{share[1]}% correct labels" if share else name)


def in_words(comparison: str) -> str:
    """The column `comparison` of a table of differences."""
    if between := re.fullmatch(r"\((.*)\) (?:in|at) (.*), less that (?:in|at) (.*)", comparison):
        difference, *settings = between.groups()
        new, old = map(side, short_names(settings).values())
        return f"{in_words(difference)}: the change from {old} to {new}"
    return " minus ".join(map(side, short_names(comparison.split(" − ", 1)).values()))


def short_names(names: Iterable[str]) -> dict[str, str]:
    """The last part of each model's id or each file's path, unless two would then be the same."""
    short = {name: _MODELS.get(name, PurePath(name).name or name) for name in names}
    return short if len(set(short.values())) == len(short) else {name: name for name in short}


def listing(parts: Iterable[object], joint: str = ", ") -> str:
    *most, last = map(str, parts)
    return f"{joint.join(most)}{joint if ';' in joint else ' '}and {last}" if most else last


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def number(value: float, digits: int = 1, signed: bool = False) -> str:
    return "–" if isnan(value) else f"{value:{'+' if signed else ''}z.{digits}f}".replace("-", "−")
