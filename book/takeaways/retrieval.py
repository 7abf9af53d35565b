"""The conclusion of notebooks/retrieval.ipynb."""

import pandas as pd

import icl
from icl.tasks import PAPER
from icl_tools.book.pages.takeaways import (
    SKILL,
    answer,
    answer_for_rerun,
    average,
    each_task,
    in_brief,
    meaning,
    points,
)

PUBLISHED = "eaaf22c7"


def published_run(
    scores: pd.DataFrame,
    gap: pd.DataFrame,
    skill_gap: pd.DataFrame,
    widening: pd.DataFrame,
    lift: pd.DataFrame,
    lead: pd.DataFrame,
    copying: pd.DataFrame,
) -> None:
    sampled, nearest = (average(gap, selection=name) for name in ("sampled", "nearest"))
    assert average(widening).sign > 0 and 2.5 < nearest.value / sampled.value < 3.5
    assert average(skill_gap, selection="nearest").value > 0.9 * nearest.value
    answer(
        f"No. Random labels cost SmolLM2-360M {nearest.value:.0f} points when its examples resemble the question, "
        f"against {sampled.value:.0f} when they are sampled. Nearly all of that is {SKILL}.",
        figure="With the nearest examples, random labels cost about three times as much.",
    )

    with_gold, with_random = (average(lift, variant=variant) for variant in ("gold", "random"))
    assert with_random.sign > 0 and with_gold.value > 3 * with_random.value
    meaning(
        f"Retrieval widens the gap by {points(average(widening))}. It does so from above: with correct labels it adds "
        f"{points(with_gold)}, and with random ones only {points(with_random)}. So most of what retrieval brings is "
        "the neighbours' labels."
    )

    own = scores[scores["task"].isin(PAPER)]
    own_gap = icl.compare(own, "gold", "random")
    own_sampled, own_balanced, own_nearest = (
        average(own_gap, selection=name) for name in ("sampled", "balanced", "nearest")
    )
    assert own_sampled.high < 5 < own_nearest.low and own_balanced.sign > 0
    assert average(icl.summarise(own, metric="skill"), selection="sampled", variant="gold").sign == 0
    assert average(icl.compare(own, "balanced", "sampled", on="selection"), variant="random").sign < 0
    signs = {task: one.sign for task, one in each_task(widening).items() if task in PAPER}
    assert signs == {"financial_phrasebank": 1, "poem_sentiment": 0, "tweet_eval-hate": 1}
    meaning(
        "The lesson breaks on the paper's own ground too. Three of the seven tasks are the paper's. With sampled "
        f"examples their gap is {points(own_sampled)}, but the model has no clear skill to lose. With the nearest it "
        f"is {points(own_nearest)}: it widens on financial_phrasebank and tweet_eval-hate, and not clearly on "
        "poem_sentiment. Merely balancing the classes also opens a gap on these three, of "
        f"{points(own_balanced)}, partly because random labels then score less."
    )

    leads = each_task(lead, variant="gold")
    behind = average(lead, variant="gold")
    assert behind.sign < 0 and {task: one.sign for task, one in leads.items() if one.sign} == {"tweet_eval-emotion": -1}
    assert leads["tweet_eval-emotion"].value < sum(one.value for one in leads.values()) / 2
    meaning(
        "The model adds nothing clear to correct labels on any task. A plain vote among the same neighbours does a "
        f"little better: the model's score minus the vote's is {points(behind)}. Most of that is from "
        f"tweet_eval-emotion, where the model is {-leads['tweet_eval-emotion'].value:.0f} points behind."
    )

    closest, farthest = (average(copying, selection="nearest", place=place) for place in ("last", "first"))
    recent, chance = average(copying, selection="sampled", place="last"), copying["chance"].mean()
    assert farthest.low < chance < farthest.high < closest.low and closest.high < 50
    assert recent.low < chance and closest.value < recent.high
    meaning(
        "The model leans to its nearest neighbour, as Lyu et al. found, but does not simply copy it. It gives that "
        f"one's random label {closest.value:.0f}% of the time (95% interval {closest.low:.0f} to {closest.high:.0f}), "
        f"and the farthest one's {farthest.value:.0f}%, where chance would give {chance:.0f}%. The cause may be its "
        "likeness, or its place at the end. Sampled examples would tell the two apart, but there all of a seed's items "
        "share one last label, and five seeds are too few."
    )


def any_run(scores: pd.DataFrame, widening: pd.DataFrame) -> None:
    finding = "random labels cost more with the nearest examples than with sampled ones"
    answer_for_rerun(scores, in_brief(widening, finding))
