"""The rules that turn scores into a verdict on each of the paper's claims."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from icl import tasks
from icl.analysis.claims import CHANNEL, CLAIMS, DIRECT, PAIRED, Claim, Range
from icl.analysis.intervals import Estimate
from icl.analysis.pairing import AVERAGE, COMPARABLE, Unpaired, groups, paired, weighted
from icl.analysis.predictions import Measure, predict
from icl.analysis.summaries import contrast, shares
from icl.cells import CELL
from icl.common.errors import IclError, warn
from icl.common.words import listing

AGREES, DISAGREES, INCONCLUSIVE = "agrees", "disagrees", "inconclusive"
NO_GAIN, NOT_MEASURED = "no gain to lose", "not measured"
VERDICTS = [AGREES, DISAGREES, INCONCLUSIVE, NO_GAIN]
_GAIN = ["gain", "gain_low", "gain_high", "below_guessing"]
_FIGURES = ["task", "value", "low", "high", "logprob", "logprob_low", "logprob_high", "tasks", "seeds", "metric"]
_FIGURES += ["collapsed", "runs", *_GAIN]
_COLUMNS = ["chapter", "section", "claim", "quantity", "model", "method", "kind", "verdict", *_FIGURES, "as_in_paper"]
Row = dict[str, Any]


def verdict(found: Estimate, holds: Range) -> str:
    """Agrees if the whole 95% interval is in the claim's range, and disagrees if none of it is."""
    if found.decides and holds[0] <= found.low and found.high <= holds[1]:
        return AGREES
    if found.decides and (found.high < holds[0] or found.low > holds[1]):
        return DISAGREES
    return INCONCLUSIVE


def given_the_gain(plain: str, found: Estimate, gain: Estimate) -> str:
    """The verdict on a claim that presumes that demonstrations help. `gain` is gold minus none."""
    if plain == DISAGREES and found.sign:
        return DISAGREES  # a floor can hide an effect, but cannot explain one
    if not gain.decides:
        return INCONCLUSIVE  # the gain was not measured, or on too few seeds
    return plain if gain.sign > 0 else NO_GAIN


def _estimate(row: Row) -> Estimate:
    return Estimate(row["value"], row["low"], row["high"])


def _gain(row: Row) -> Estimate:
    return Estimate(row["gain"], row["gain_low"], row["gain_high"])


def _on_any_task(rows: list[Row], holds: Range) -> Row:
    """The task that decides a claim about "some task", with its verdict.

    To refute the claim every task must, which needs no correction. One task can bear it out, so each interval is
    widened for their number. That is the first step of Holm's procedure, which alone decides whether any test rejects.
    """
    rows = sorted(rows, key=lambda row: (-row["value"], row["task"]))
    if all(verdict(_estimate(row), holds) == DISAGREES for row in rows):
        return rows[0] | {"verdict": DISAGREES}
    corrected = [row | _estimate(row).among(len(rows), row["seeds"]).within(-100, 100)._asdict() for row in rows]
    agreeing = [row for row in corrected if verdict(_estimate(row), holds) == AGREES]
    with_gain = [row for row in agreeing if _gain(row).sign > 0]
    return (with_gain or agreeing or corrected)[0] | {"verdict": AGREES if agreeing else INCONCLUSIVE}


def _gold_less_none(items: pd.DataFrame, measure: Measure) -> pd.DataFrame | None:
    try:
        return weighted(paired(items, [{"variant": "gold"}, {"variant": "none"}], measure.metric), [1, -1])
    except Unpaired:
        return None


@dataclass
class _Trial:
    """One claim, and one model's predictions."""

    claim: Claim
    items: pd.DataFrame
    gold_less_none: pd.DataFrame | None  # for each of the model's runs
    measure: Measure

    @cached_property
    def k(self) -> int:
        ks = self.items["k"]
        return self.claim.k or (16 if (ks == 16).any() else int(ks.max()))

    @cached_property
    def by_run(self) -> pd.DataFrame:
        """The runs that bear on the claim, paired."""
        claim, items = self.claim, self.items
        if claim.on != "k":
            items = items[items["k"].isin([0, self.k])]
        if claim.on != "template":
            items = items[items["template"] == claim.template]
        if claim.on == "variant":
            names = claim.sides if len(claim.sides) == 2 else (*claim.sides, "gold", "none")
            sides = [{"variant": name} for name in names]
        else:
            sides = [{"variant": "gold", claim.on: value} for value in claim.sides]
        return paired(items, sides, self.measure.metric)

    def measured(self) -> pd.DataFrame:
        """The claim's quantity as `value`, beside the gain, for each task and setting."""
        if len(self.claim.sides) == 1:
            table = shares(self.by_run, self.measure).rename(columns={"share": "value"})
        else:
            table = contrast(weighted(self.by_run, [1, -1]), self.measure).rename(columns={"difference": "value"})
        gains = self._gains()
        return table.merge(gains, how="left") if len(gains) else table.reindex(columns=[*table, *_GAIN])

    def _gains(self) -> pd.DataFrame:
        """Gold minus none on the claim's own tasks and seeds, for each task and setting."""
        if self.gold_less_none is None:
            return pd.DataFrame()
        keys = [name for name in CELL if name in self.by_run and name not in ("variant", "corpus")]
        own = self.gold_less_none.merge(self.by_run[keys].drop_duplicates())
        if self.claim.on != "variant":
            own = own[own[self.claim.on].isin(self.claim.sides)]
        setting = [name for name in [*keys, "kind"] if name != "seed"]
        rows = []
        for names, group in groups(own):
            gain = group.estimate(group.rows["score"], group.rows["step"]).within(-100, 100)
            below_guessing = group.mean("score_0") < group.mean("chance_0")
            rows.append([*(names[name] for name in setting), *gain, below_guessing])
        # Where two ks or templates are compared, the clearer of their gains counts.
        gains = pd.DataFrame(rows, columns=[*setting, *_GAIN])
        return gains.sort_values(["gain_low", "gain"], ascending=False).drop_duplicates(setting)

    def decide(self, table: pd.DataFrame, method: str, kind: str) -> Row | None:
        rows = table[(table["method"] == method) & (table["kind"] == kind)]
        if rows.empty:
            return None
        for column in (name for name in COMPARABLE if name in rows):
            if rows[column].nunique() > 1:
                raise IclError(f"These scores have several values of {column}. Judge one at a time.")
        if self.claim.over == "any task":
            found = _on_any_task(rows[rows["task"] != AVERAGE].to_dict("records"), self.claim.holds)
        else:
            [average] = rows[rows["task"] == AVERAGE].to_dict("records")
            found = average | {"verdict": verdict(_estimate(average), self.claim.holds)}
        if not self.claim.is_about_the_gain:
            found["verdict"] = given_the_gain(found["verdict"], _estimate(found), _gain(found))
        return {name: found[name] for name in [*_FIGURES, "verdict"]}


def _rows(trial: _Trial, model: str) -> Iterator[Row]:
    claim = trial.claim
    try:
        table = trial.measured() if len(trial.items) else None
    except Unpaired:
        table = None
    about = {"chapter": claim.chapter, "section": claim.section, "claim": claim.finding, "quantity": claim.quantity}
    # Where the paper chose one method for each kind, the other method is shown too if it was measured.
    for method, kind in DIRECT + CHANNEL if claim.settings == PAIRED else claim.settings:
        as_in_paper = (method, kind) in claim.settings
        row = about | {"model": model, "method": method, "kind": kind, "as_in_paper": as_in_paper}
        is_covered = claim.covers(model, (method, kind))
        if table is not None and is_covered and (found := trial.decide(table, method, kind)):
            yield row | found | {"measurement": (claim.sides, claim.template, claim.over, trial.k)}
        elif as_in_paper:
            yield row | {"verdict": NOT_MEASURED}


def _comparable_with_the_paper(items: pd.DataFrame) -> pd.DataFrame:
    names = set(items["task"].unique())
    if bundled := sorted(names & tasks.BUNDLED.keys()):
        warn(f"The bundled tasks are not the paper's, and are model-labelled: {listing(bundled)} get no verdict.")
    if own := sorted(names - {*tasks.CATALOGUE, *tasks.BUNDLED}):
        warn(f"Some tasks are not the paper's: {listing(own)}. The verdicts say whether its findings carry over.")
    return items[~items["task"].isin([*bundled, *tasks.GROUPS["classic"]]) & (items["selection"] == "sampled")]


def judge(scores: pd.DataFrame, rule: str = "mean", *, calibrate: bool = False, metric: str = "auto") -> pd.DataFrame:
    """Give a verdict on each of the paper's claims.

    A claim `agrees` if its whole 95% interval is in the claim's range, `disagrees` if none of it is, and is otherwise
    `inconclusive`. Most claims presume that demonstrations help. Those get `no gain to lose` unless the interval of
    gold minus none, on the measurement's own tasks and seeds, is above zero, or `inconclusive` if there is no such
    interval. A disagreement whose interval excludes zero always stands. What the paper says of MetaICL, its exceptions
    too, is also tested on `smollm2-meta` and on a folder named `meta-trained`.

    Args:
        scores: What `Experiment.run` or `icl.run` returned. The bundled and `classic` tasks are left out, and so is
            any selection but `sampled`.
        rule: As for `summarise`.
        calibrate: As for `summarise`.
        metric: As for `summarise`.

    Returns:
        A row for each `claim`, `model`, `method` and `kind`. `value` is our measurement of the claim's `quantity`, and
        `low` and `high` bound its 95% interval. `verdict` is `agrees`, `disagrees`, `inconclusive`, `no gain to lose`
        or `not measured`. `gain`, `gain_low` and `gain_high` are gold minus none, and `below_guessing` flags that gold
        scores less than chance there. `collapsed` and `runs` are as in `compare`. `counted` is true once for each
        measurement, so tally those rows. `as_in_paper` is false where the paper used the other method.

    Example:
        >>> verdicts = icl.judge(icl.Experiment(tasks="paper").run())
        >>> verdicts.query("counted")["claim"].unique().tolist()[:2]
        ['Demonstrations help.', 'Random labels cost little.']
    """
    measure = Measure(rule=rule, calibrate=calibrate, metric=metric)
    everything = predict(scores, measure)
    items = _comparable_with_the_paper(everything)
    by_model = {model: items[items["model"] == model] for model in everything["model"].unique()}
    gains = {model: _gold_less_none(own, measure) for model, own in by_model.items()}
    rows: list[Row] = []
    for claim in CLAIMS:
        for model, own in by_model.items():
            rows += _rows(_Trial(claim, own, gains[model], measure), model)
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "measurement"])
    repeats = table.duplicated(["model", "method", "kind", "measurement"])
    is_counted = (table["verdict"] != NOT_MEASURED) & ~repeats
    return table[_COLUMNS].assign(below_guessing=table["below_guessing"].eq(True), counted=is_counted)
