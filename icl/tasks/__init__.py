"""Tasks by name: the paper's 26, the classic four, the bundled three, and groups of them."""

import csv
from pathlib import Path

from icl.tasks import catalogue
from icl.tasks.catalogue import CATALOGUE
from icl.tasks.task import Example, Kind, Task

__all__ = ["BUNDLED", "CATALOGUE", "GROUPS", "is_named", "load"]

BUNDLED: dict[str, Kind] = {
    "bundled-sentiment": "classification",
    "bundled-topic": "classification",
    "bundled-questions": "multi-choice",
}
_SIX = ["glue-mrpc", "glue-rte", "tweet_eval-hate", "openbookqa", "commonsense_qa", "superglue-copa"]
GROUPS = {
    "paper": list(catalogue.PAPER),
    "ablation": [*_SIX[:3], "sick", "poem_sentiment", *_SIX[3:], "ai2_arc"],
    "six": _SIX,
    "classic": list(catalogue.CLASSIC),
    "bundled": list(BUNDLED),
}


def is_named(name: str) -> bool:
    return name in CATALOGUE or name in BUNDLED


def load(name: str) -> Task:
    """A task of the catalogue comes with the authors' labels."""
    return catalogue.load(name) if name in CATALOGUE else _load_bundled(name)


def _load_bundled(name: str) -> Task:
    path = Path(__file__).parent / "bundled" / f"{name.removeprefix('bundled-')}.tsv"
    rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t"))
    classes = sorted({row["label"] for row in rows})
    examples = [
        Example(row["text"], row["label"], tuple(row["options"].split("|") if "options" in row else classes))
        for row in rows
    ]
    half = len(examples) // 2
    return Task(name, BUNDLED[name], tuple(examples[:half]), tuple(examples[half:]))
