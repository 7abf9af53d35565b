"""Tables of what the paper's own bars say."""

import pandas as pd

from icl.common.words import listing, number
from icl.plot import paper_scores
from icl_tools.book.pages.html import show, table

_READ = "Read from the paper's figures."


def _bars(figure: int) -> pd.DataFrame:
    """A column for each variant."""
    return paper_scores(figure).pivot_table("score", ["model", "method", "kind"], "variant")


def costs_of_aspects() -> None:
    bars = _bars(10)
    costs = [bars["gold"] - bars["random"], bars["random"] - bars["ood"], bars["random"] - bars["english-words"]]
    rows = [
        [f"{model}, {method} {kind}", *(number(cost[model, method, kind]) for cost in costs)]
        for model, method, kind in bars.index
    ]
    caption = f"In points: gold − random, random − ood, and random − english-words. {_READ}"
    show(table(["Setting", "Mapping", "Inputs", "Label words"], rows, caption))


def text_against_bars() -> None:
    main, wrong = _bars(3), _bars(4).xs("multi-choice", level="kind")
    gaps = main["gold"] - main["random"]
    by_kind = gaps.groupby("kind").mean()
    metaicl = gaps["MetaICL"].xs("classification", level="kind")
    kept = ((wrong["correct-0"] - wrong["none"]) / (wrong["gold"] - wrong["none"])).droplevel("method")
    rows = [
        [
            "Gold minus random labels, on average",
            "2.6 in classification and 1.7 in multi-choice",
            f"{listing(map(number, by_kind))}, over all six models and both methods",
        ],
        [
            "The same for MetaICL",
            "0.1 to 0.9",
            f"{number(metaicl['direct'])} (direct) and {number(metaicl['channel'])} (channel) in classification",
        ],
        [
            "The gain kept in multi-choice with every label wrong",
            "100% for MetaICL and 97% for GPT-J",
            f"{kept['MetaICL']:.0%} and {kept['GPT-J']:.0%}, by our formula, since the paper gives none",
        ],
    ]
    show(table(["Quantity", "The text", "The bars"], rows, _READ))
