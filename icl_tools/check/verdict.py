"""Do the labels matter on one user's file? A verdict for each model and method."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from icl.analysis.intervals import MIN_SEEDS, Estimate
from icl.analysis.metrics import runs
from icl.analysis.predictions import predict
from icl_tools.check.needs import Sizes, advice
from icl_tools.check.spread import GROUPS, Spread, effective_items, without_each_group

MATTER, DO_NOT_MATTER = "the labels matter", "the labels do not matter"
CANNOT, INCONCLUSIVE = "this model cannot do the task", "inconclusive"
VARIANTS = ["none", "gold", "random", "shuffled"]  # the last is for classification
Setting = tuple[str, str]  # a method and a variant


class Evidence:
    """One model's scores on one task at one k, from which any setting can be set against any other."""

    def __init__(self, items: pd.DataFrame, train_rows: int, test_rows: int, is_split: bool) -> None:
        row = np.unique(items["item"], return_inverse=True)[1]
        seen = int(row.max()) + 1
        groups = min(GROUPS, seen)
        by_setting = items.assign(group=row % groups).groupby(["method", "variant"], sort=False)
        self.values = {setting: without_each_group(own, groups) for setting, own in by_setting}
        self.model = str(items["model"].iloc[0])
        self.methods: list[str] = items["method"].unique().tolist()
        self.demonstrations = int(items.loc[items["variant"] == "gold", "k_kept"].median())
        self.sizes = Sizes(train_rows, test_rows, is_split, seen, items.groupby("seed")["item"].nunique().mean())
        self._items = effective_items(items)
        self._gold_runs = runs(items[items["variant"] == "gold"])
        self.baselines = {name: float(self._gold_runs[name].mean()) for name in ("chance", "majority")}
        # Some quizzes always list the right option first. That is no way to guess: a model never sees the order.
        self.baseline = self.baselines["chance"] if items["gold"].nunique() == 1 else max(self.baselines.values())

    def spread(self, setting: Setting, less: Setting | None = None) -> Spread:
        values = self.values[setting] - self.values[less] if less else self.values[setting]
        return Spread.of(values, self.demonstrations / self.sizes.train_rows, self._items, less is not None)

    def beats_guessing(self, setting: Setting) -> bool:
        return self.spread(setting).estimate.low > self.baseline

    def is_collapsed(self, method: str) -> bool:
        collapsed = self._gold_runs.loc[self._gold_runs["method"] == method, "collapsed"]
        return len(collapsed) >= MIN_SEEDS and bool(collapsed.all())


@dataclass(frozen=True)
class Answer:
    """For one model and method."""

    model: str
    method: str
    scores: dict[str, Estimate]
    baselines: dict[str, float]
    gain: Estimate  # gold minus none
    gap: Estimate  # gold minus random, which is the sum of the next two
    mapping: Estimate | None  # gold minus shuffled
    frequencies: Estimate | None  # shuffled minus random
    verdict: str
    reason: str


def _verdict(evidence: Evidence, method: str, margin: float) -> tuple[str, str]:
    gold = evidence.spread((method, "gold"))
    if evidence.is_collapsed(method):
        return CANNOT, "With correct labels, every run gave one answer to all its items."
    if not evidence.beats_guessing((method, "gold")):
        if gold.estimate.high < evidence.baseline + margin:
            return CANNOT, f"Even with correct labels it is less than {margin:g} points above guessing."
        skill = gold.value - evidence.baseline
        remedy = advice(gold, max(skill, margin - skill), evidence.sizes)
        return INCONCLUSIVE, f"It is not clear that the model beats guessing. {remedy}"

    gap = evidence.spread((method, "gold"), less=(method, "random"))
    if gap.estimate.low > margin:
        return MATTER, f"Random labels cost more than {margin:g} points."
    if gap.estimate.high < margin:
        return DO_NOT_MATTER, f"Random labels cost less than {margin:g} points."
    remedy = advice(gap, abs(gap.value - margin), evidence.sizes)
    cost = "Random labels cost something, but that" if gap.estimate.sign > 0 else "The cost of random labels"
    return INCONCLUSIVE, f"{cost} may be more or less than {margin:g} points. {remedy}"


def answer(evidence: Evidence, method: str, margin: float) -> Answer:
    variants = [variant for variant in VARIANTS if (method, variant) in evidence.values]

    def difference(a: str, b: str) -> Estimate:
        return evidence.spread((method, a), less=(method, b)).estimate

    verdict, reason = _verdict(evidence, method, margin)
    return Answer(
        model=evidence.model,
        method=method,
        scores={variant: evidence.spread((method, variant)).estimate for variant in variants},
        baselines=evidence.baselines,
        gain=difference("gold", "none"),
        gap=difference("gold", "random"),
        mapping=difference("gold", "shuffled") if "shuffled" in variants else None,
        frequencies=difference("shuffled", "random") if "shuffled" in variants else None,
        verdict=verdict,
        reason=reason,
    )


def evidence_of(scores: pd.DataFrame, train_rows: int, test_rows: int, is_split: bool = True) -> list[Evidence]:
    """For each model. `scores` are one task's under `VARIANTS`, at one k."""
    by_model = predict(scores).groupby("model", sort=False)
    return [Evidence(items, train_rows, test_rows, is_split) for _, items in by_model]


def answers(evidence: Evidence, margin: float = 5) -> list[Answer]:
    return [answer(evidence, method, margin) for method in evidence.methods]
