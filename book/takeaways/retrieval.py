"""The conclusion of notebooks/retrieval.ipynb."""

import pandas as pd

import icl
from icl_tools.book.pages.takeaways import SKILL, answer, answer_for_rerun, average, in_brief, meaning, points

PUBLISHED = "a05852df"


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
    assert average(widening).sign > 0 and nearest.value > 2 * sampled.value
    assert average(skill_gap, selection="nearest").value > 0.9 * nearest.value
    answer(
        f"No. Random labels cost SmolLM2-135M {nearest.value:.0f} points when its examples resemble the question, "
        f"against {sampled.value:.0f} when they are sampled. Nearly all of that is {SKILL}.",
        figure="With the nearest examples, random labels cost more than twice as much.",
    )

    with_gold, with_random = (average(lift, variant=variant) for variant in ("gold", "random"))
    balancing = average(icl.compare(scores, "gold", "random", between=("selection", "balanced", "sampled")))
    assert with_gold.sign > 0 and with_random.sign == 0 and balancing.sign == 0
    meaning(
        f"Retrieval widens the gap by {points(average(widening))}. It does so from above: with correct labels it adds "
        f"{points(with_gold)}, and with random ones nothing clear. So what retrieval brings is the neighbours' labels. "
        "Merely balancing the classes does not clearly change the gap."
    )

    behind = average(lead, variant="gold")
    assert behind.sign < 0
    meaning(
        "The model adds nothing to those labels. A plain vote among the same neighbours does better: the model's "
        f"score minus the vote's is {points(behind)}."
    )

    copies, chance = average(copying, selection="nearest"), copying["chance"].mean()
    assert chance < copies.low and copies.high < 50
    meaning(
        f"But it does not simply copy its nearest neighbour. It gives that one's random label {copies.value:.0f}% of "
        f"the time (95% interval {copies.low:.0f} to {copies.high:.0f}), where chance would give {chance:.0f}%. The "
        "copying that Lyu et al. found is weak here, and the model seems to draw on many of its neighbours.",
        "This is one small model with three seeds. The gap with sampled examples is known better from "
        "the chapter before, which has ten.",
    )


def any_run(scores: pd.DataFrame, widening: pd.DataFrame) -> None:
    finding = "random labels cost more with the nearest examples than with sampled ones"
    answer_for_rerun(scores, in_brief(widening, finding))
