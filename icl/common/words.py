"""Names and numbers, worded the same way everywhere."""

from collections.abc import Iterable
from math import isnan
from pathlib import PurePath

_MODELS = {
    "openai-community/gpt2": "GPT-2 124M",
    "openai-community/openai-gpt": "GPT-1",
    "distilbert/distilgpt2": "DistilGPT-2",
    "metaicl": "MetaICL",
    "gpt-j": "GPT-J",
    "gpt2-large": "GPT-2 Large",
    "openai-community/gpt2-large": "GPT-2 Large",
}
_VARIANTS = {
    "none": "no demonstrations",
    "gold": "gold labels",
    "random": "random labels",
    "ood": "unrelated inputs",
    "english-words": "English words",
    "english-words-gold": "consistent English words",
    "labels-only": "labels alone",
    "no-labels": "inputs alone",
    "true-distribution": "labels drawn by class share",
    "random-authors": "the authors' random labels",
    "shuffled": "shuffled labels",
    "flipped": "flipped labels",
    "permuted": "permuted labels",
    "constant-label": "constant labels",
    "repeated-input": "repeated inputs",
    "correct-0": "all-wrong labels",
    "manual": "manual templates",
    "minimal": "minimal templates",
    "chat": "chat templates",
}


def side(name: object) -> str:
    """One side of a comparison, as a plural noun."""
    return f"{name} demonstrations" if str(name).isdecimal() else _VARIANTS.get(str(name), f"prompts of “{name}”")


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


def percentage(probability: float, digits: int = 0) -> str:
    """Never rounded to impossible or to certain."""
    least = 10 ** -(digits + 2)
    if probability < least:
        return f"under {least:.{digits}%}"
    return f"over {1 - least:.{digits}%}" if probability > 1 - least else f"{probability:.{digits}%}"
