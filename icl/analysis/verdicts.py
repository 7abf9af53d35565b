"""The rules that turn scores into a verdict on each of the paper's claims."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from icl import tasks
from icl.analysis.claims import CHANNEL, CLAIMS, DIRECT, PAIRED, Claim, Range
from icl.analysis.intervals import Estimate
from icl.analysis.metrics import runs
from icl.analysis.pairing import AVERAGE, COMPARABLE, Unpaired, shared_items
from icl.analysis.predictions import Measure, predict
from icl.analysis.summaries import contrast, shares
from icl.common.errors import IclError, warn
from icl.common.words import listing

AGREES, DISAGREES, INCONCLUSIVE = "agrees", "disagrees", "inconclusive"
NO_GAIN, NOT_MEASURED = "no gain to lose", "not measured"
VERDICTS = [AGREES, DISAGREES, INCONCLUSIVE, NO_GAIN]
_FIGURES = ["task", "value", "low", "high", "logprob", "logprob_low", "logprob_high", "tasks", "seeds"]
_COLUMNS = ["chapter", "section", "claim", "quantity", "model", "method", "kind", "verdict", *_FIGURES, "as_in_paper"]


def verdict(found: Estimate, holds: Range) -> str:
    """Agrees if the whole 95% interval is in the claim's range, and disagrees if none of it is."""
    if found.decides and holds[0] <= found.low and found.high <= holds[1]:
        return AGREES
    if found.decides and (found.high < holds[0] or found.low > holds[1]):
        return DISAGREES
    return INCONCLUSIVE


def _estimate(row: dict[str, Any]) -> Estimate:
    return Estimate(row["value"], row["low"], row["high"])


def _on_any_task(rows: list[dict[str, Any]], holds: Range) -> dict[str, Any]:
    """The task that decides a claim about "some task", with its verdict.

    To refute the claim every task must, which needs no correction. One task can bear it out, so each interval is
    widened for their number. That is the first step of Holm's procedure, which alone decides whether any test rejects.
    """
    if all(verdict(_estimate(row), holds) == DISAGREES for row in rows):
        return max(rows, key=lambda row: row["value"]) | {"verdict": DISAGREES}
    corrected = [row | _estimate(row).among(len(rows), row["seeds"])._asdict() for row in rows]
    agreeing = [row for row in corrected if verdict(_estimate(row), holds) == AGREES]
    return max(agreeing or corrected, key=lambda row: row["value"]) | {"verdict": AGREES if agreeing else INCONCLUSIVE}


@dataclass
class _Trial:
    """One claim, and one model's predictions."""

    claim: Claim
    items: pd.DataFrame
    measure: Measure

    @cached_property
    def k(self) -> int:
        ks = self.items["k"]
        return self.claim.k or (16 if (ks == 16).any() else int(ks.max()))

    @cached_property
    def scope(self) -> pd.DataFrame:
        """The predictions that bear on the claim."""
        claim, items = self.claim, self.items
        variants = [*claim.sides, "gold", "none"] if claim.on == "variant" else ["gold", "none"]
        keep = items["variant"].isin(variants)
        keep &= items["k"].isin([0, *claim.sides] if claim.on == "k" else [0, self.k])
        keep &= items["template"].isin(claim.sides if claim.on == "template" else [claim.template])
        return items[keep]

    @cached_property
    def sides(self) -> list[dict[str, Any]]:
        claim = self.claim
        if claim.on != "variant":
            return [{"variant": "gold", claim.on: value} for value in claim.sides]
        names = claim.sides if len(claim.sides) == 2 else (*claim.sides, "gold", "none")
        return [{"variant": name} for name in names]

    def measured(self) -> pd.DataFrame:
        """The claim's quantity as `value`, for each task and setting."""
        if len(self.claim.sides) == 1:
            return shares(self.scope, self.claim.sides[0], self.measure).rename(columns={"share": "value"})
        return contrast(self.scope, self.sides, [1, -1], self.measure).rename(columns={"difference": "value"})

    @cached_property
    def _baselines(self) -> pd.DataFrame:
        """The averages of `gold` and `none` over the tasks and seeds that the claim was measured on."""
        used = shared_items(self.scope, self.sides)[["method", "task", "seed"]].drop_duplicates()
        rows = self.scope[self.scope["variant"].isin(["gold", "none"])].merge(used)
        if rows.empty:
            return rows
        setting = ["method", "kind", "variant", "template", "k"]
        by_task = runs(rows).groupby([*setting, "task"])[["score", "chance", "majority"]].mean()
        return by_task.groupby(setting).mean().reset_index()

    def has_gain(self, method: str, kind: str) -> bool:
        """Whether gold demonstrations beat, on average, no demonstrations, chance and the majority answer."""
        rows = [row for row in self._baselines.itertuples() if (row.method, row.kind) == (method, kind)]
        without = {row.template: row.score for row in rows if row.variant == "none"}
        golds = [row for row in rows if row.variant == "gold"]
        if not golds:
            return True  # there is no telling
        # Where two ks or templates are compared, a gain under either will do.
        return any(gold.score > max(without.get(gold.template, 0), gold.chance, gold.majority) for gold in golds)

    def decide(self, table: pd.DataFrame, method: str, kind: str) -> dict[str, Any] | None:
        rows = table[(table["method"] == method) & (table["kind"] == kind)]
        if rows.empty:
            return None
        for column in (name for name in COMPARABLE if name in rows and name != "corpus"):
            if rows[column].nunique() > 1:
                raise IclError(f"These scores have several values of {column}. Judge one at a time.")
        averages = rows[rows["task"] == AVERAGE].to_dict("records")
        if len(averages) > 1:
            raise IclError("These scores have several values of corpus. Judge one at a time.")
        if self.claim.over == "any task":
            found = _on_any_task(rows[rows["task"] != AVERAGE].to_dict("records"), self.claim.holds)
        else:
            found = averages[0] | {"verdict": verdict(_estimate(averages[0]), self.claim.holds)}
        if not (self.claim.is_about_the_gain or self.has_gain(method, kind)):
            found["verdict"] = NO_GAIN
        return {name: found[name] for name in [*_FIGURES, "verdict"]}


def _rows(trial: _Trial, model: str) -> Iterator[dict[str, Any]]:
    claim = trial.claim
    try:
        table = trial.measured() if claim.model in (None, model) and len(trial.items) else None
    except Unpaired:
        table = None
    about = {"chapter": claim.chapter, "section": claim.section, "claim": claim.finding, "quantity": claim.quantity}
    # Where the paper chose one method for each kind, the other method is shown too if it was measured.
    for method, kind in DIRECT + CHANNEL if claim.settings == PAIRED else claim.settings:
        as_in_paper = (method, kind) in claim.settings
        row = about | {"model": model, "method": method, "kind": kind, "as_in_paper": as_in_paper}
        if table is not None and (found := trial.decide(table, method, kind)):
            yield row | found | {"measurement": (claim.sides, claim.template, claim.over, trial.k)}
        elif as_in_paper:
            yield row | {"verdict": NOT_MEASURED}


def _comparable_with_the_paper(items: pd.DataFrame) -> pd.DataFrame:
    names = set(items["task"])
    if bundled := sorted(names & tasks.BUNDLED.keys()):
        warn(f"The bundled tasks are not the paper's, and are model-labelled: {listing(bundled)} get no verdict.")
    if own := sorted(map(str, names - {*tasks.GROUPS["paper"], *tasks.BUNDLED})):
        warn(f"Some tasks are not the paper's: {listing(own)}. The verdicts say whether its findings carry over.")
    return items[~items["task"].isin(bundled)]


def judge(scores: pd.DataFrame, rule: str = "mean", *, calibrate: bool = False, metric: str = "auto") -> pd.DataFrame:
    """Give a verdict on each of the paper's claims.

    Args:
        scores: What `Experiment.run` or `icl.run` returned. The bundled tasks are left out, with a warning.
        rule: As for `summarise`.
        calibrate: As for `summarise`.
        metric: As for `summarise`.

    Returns:
        A row for each `claim`, `model`, `method` and `kind`. `value` is our measurement of the claim's `quantity`, and
        `low` and `high` bound its 95% interval. `verdict` is `agrees`, `disagrees`, `inconclusive`, `no gain to lose`
        or `not measured`. `counted` is true once for each measurement, so tally those rows. `as_in_paper` is false
        where the paper used the other method.

    Example:
        >>> verdicts = icl.judge(icl.Experiment(tasks="paper").run())
        >>> verdicts.query("counted")["claim"].unique().tolist()[:2]
        ['Demonstrations help.', 'Random labels cost little.']
    """
    measure = Measure(rule=rule, calibrate=calibrate, metric=metric)
    everything = predict(scores, measure)
    items = _comparable_with_the_paper(everything)
    by_model = {model: items[items["model"] == model] for model in everything["model"].unique()}
    rows = [
        row for claim in CLAIMS for model, own in by_model.items() for row in _rows(_Trial(claim, own, measure), model)
    ]
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "measurement"])
    repeats = table.duplicated(["model", "method", "kind", "measurement"])
    return table[_COLUMNS].assign(counted=(table["verdict"] != NOT_MEASURED) & ~repeats)
