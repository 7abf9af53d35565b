"""The rule that turns an interval into a verdict, and its application to each of the paper's claims."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

from icl.analysis.claims import CHANNEL, CLAIMS, DIRECT, PAIRED, Claim, Range
from icl.analysis.intervals import Estimate
from icl.analysis.summaries import AVERAGE, compare, share_of_gain
from icl.common.errors import IclError

AGREES, DISAGREES, INCONCLUSIVE, NOT_MEASURED = "agrees", "disagrees", "inconclusive", "not measured"


def verdict(found: Estimate, holds: Range) -> str:
    """Agrees if the whole 95% interval is in the claim's range, and disagrees if none of it is."""
    if found.decides and holds[0] <= found.low and found.high <= holds[1]:
        return AGREES
    if found.decides and (found.high < holds[0] or found.low > holds[1]):
        return DISAGREES
    return INCONCLUSIVE


def _scope(claim: Claim, scores: pd.DataFrame) -> pd.DataFrame:
    k = claim.k or (16 if (scores["k"] == 16).any() else scores["k"].max())
    keep = (
        scores["variant"].isin([*claim.sides, "gold", "none"]) if claim.on == "variant" else scores["variant"] == "gold"
    )
    keep &= (claim.on == "k") | scores["k"].isin([0, k])
    keep &= (claim.on == "template") | (scores["template"] == claim.template)
    return scores[keep]


def _measure(claim: Claim, scores: pd.DataFrame, rule: str) -> pd.DataFrame:
    """The claim's quantity as `value`, for each task and setting. Empty if its cells were not scored."""
    with suppress(IclError):
        if len(claim.sides) == 1:
            return share_of_gain(scores, claim.sides[0], rule).rename(columns={"share": "value"})
        a, b = claim.sides
        return compare(scores, a, b, claim.on, rule).rename(columns={"difference": "value"})
    return pd.DataFrame(columns=["method", "kind", "task"])


def _rows(claim: Claim, scores: pd.DataFrame, model: str, rule: str) -> Iterator[dict[str, Any]]:
    table = _measure(claim, _scope(claim, scores) if claim.model in (None, model) else scores[:0], rule)
    # Where the paper chose one method for each kind, the other method is shown too if it was measured.
    for method, kind in DIRECT + CHANNEL if claim.settings == PAIRED else claim.settings:
        as_in_paper = (method, kind) in claim.settings
        row = {"claim": claim, "model": model, "method": method, "kind": kind, "as_in_paper": as_in_paper}
        rows = table[(table["method"] == method) & (table["kind"] == kind)]
        rows = rows[(rows["task"] == AVERAGE) == (claim.over == "average")]
        if rows.empty:
            yield from [row | {"verdict": NOT_MEASURED}] * as_in_paper
            continue
        each = [verdict(Estimate(r.value, r.low, r.high), claim.holds) for r in rows.itertuples()]
        overall = AGREES if AGREES in each else DISAGREES if set(each) == {DISAGREES} else INCONCLUSIVE
        shown = rows[[v == overall for v in each]].sort_values("value").iloc[-1]
        columns = ["task", "value", "low", "high", "logprob", "logprob_low", "logprob_high"]
        yield row | shown[columns].to_dict() | {"verdict": overall}


def judge(scores: pd.DataFrame, claims: Iterable[Claim] = CLAIMS, rule: str = "mean") -> pd.DataFrame:
    """One row for each claim, model, method and kind of task."""
    by_model = {str(model): rows for model, rows in scores.groupby("model", sort=False)}
    return pd.DataFrame(
        row for claim in claims for model, rows in by_model.items() for row in _rows(claim, rows, model, rule)
    )
