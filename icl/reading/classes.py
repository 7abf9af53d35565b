"""From the spellings in a column of labels to classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

from icl.common.errors import unknown, warn
from icl.reading.cells import clean
from icl.reading.hints import flags
from icl.reading.options import MAX_OPTIONS

# What spreadsheets, databases and pandas write for no value.
NO_VALUE = {"#N/A", "#NA", "#NULL!", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#ERROR!", "#NV"}
NO_VALUE |= {"NULL", "(null)", "\\N", "NaN", "nan", "<NA>", "undefined"}
_PERHAPS_NO_VALUE = {"na", "n/a", "none", "null", "nil", "nan", "#n/a", "missing", "-", "--", "—", "?", ".", "tbd"}


def _fold(label: str) -> str:
    plain = unicodedata.normalize("NFKC", label).casefold()
    return re.sub(r"^(-?\d+)\.0+$|(?<=\w)\.$", lambda match: match[1] or "", plain)


def _tell_of_missing(spellings: dict[str, Counter[str]], words: Mapping[str, str]) -> None:
    def counted(labels: list[str]) -> tuple[str, list[str]]:
        names = [next(iter(spellings[label])) for label in labels]
        return ", ".join(f"{name!r} ({spellings[_fold(name)].total():,})" for name in names), names

    if dropped := [label for label in spellings if words.get(label) == ""]:
        listed, names = counted(dropped)
        total = sum(spellings[label].total() for label in dropped)
        remedy = flags("--words", f"{names[0]}=WORD")
        warn(f"Rows skipped as unlabelled: {total:,}, namely {listed}. To keep one as a class, add {remedy}")
    if doubtful := [label for label in spellings if label in _PERHAPS_NO_VALUE and label not in words]:
        listed, names = counted(doubtful)
        remedy = flags("--words", ",".join(f"{name}=" for name in names))
        warn(f"Read as a class: {listed}. If such rows have no label, skip them with {remedy}")


def class_names(labels: Iterable[str], words: Mapping[str, str]) -> dict[str, str]:
    """For each spelling of a label, its class. Case, width, a full stop and a final .0 do not make a new class.

    The class is empty for a program's mark of a missing value, and for a label that `words` gives an empty word.
    """
    spellings: dict[str, Counter[str]] = {}
    for label, n in Counter(labels).items():
        spellings.setdefault(_fold(label), Counter())[label] = n
    words = {_fold(clean(label)): clean(word) for label, word in words.items()}
    for label in words.keys() - spellings.keys():
        raise unknown("label", label, list(spellings)[:MAX_OPTIONS])

    for label in spellings.keys() - words.keys():
        if spellings[label].keys() <= NO_VALUE:
            words[label] = ""

    names: dict[str, str] = {}
    merged = []
    for folded, counts in spellings.items():
        [(commonest, n)] = counts.most_common(1)
        name = commonest if 2 * n > counts.total() and commonest.casefold() == folded else folded
        names |= dict.fromkeys(counts, words.get(folded, name))
        merged += [
            f"{label!r} ({m:,}) into {name!r}" for label, m in counts.items() if label != name and len(counts) > 1
        ]
    if merged:
        warn(f"Label spellings merged: {len(merged)}, namely {', '.join(merged[:8])}{', …' * (len(merged) > 8)}.")
    _tell_of_missing(spellings, words)
    return names
