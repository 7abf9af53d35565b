"""The conclusion of notebooks/practice.ipynb."""

import pandas as pd

import icl
from icl_tools.book.pages.takeaways import SKILL, average, averages, in_brief, meaning, points, skill

PUBLISHED = "e1a9808d"


def published_run(scores: pd.DataFrame, gain: pd.DataFrame, unlabelled: pd.DataFrame) -> None:
    channel = averages(gain, method="channel")
    assert all(one.sign > 0 for one in channel) and not any(one.sign for one in averages(gain, method="direct"))
    sorting = unlabelled.query("task == 'average' and kind == 'classification'")
    assert (sorting["score"] < sorting["chance"]).all()
    in_skill = skill(scores, "random", "none")
    assert not any(one.sign for one in averages(in_skill, method="channel"))
    ablation = icl.Experiment(models="HuggingFaceTB/SmolLM2-360M", tasks="ablation", variants=["none", "random"])
    harm = average(icl.compare(ablation.run(), "none", "random"), method="direct", kind="classification")
    assert harm.sign > 0
    meaning(
        f"With channel scoring, random labels lift both models by {min(channel).value:.0f} to "
        f"{max(channel).value:.0f} points without one labelled example. In classification, though, neither gets above "
        f"chance, and neither clearly gains {SKILL}.",
        "With direct scoring they bring no clear gain, and they can do harm. In the classification tasks of the "
        f"ablations, they cost SmolLM2-360M {points(harm)} against no demonstrations at all.",
    )


def any_run(gain: pd.DataFrame) -> None:
    meaning(in_brief(gain, "random labels beat no demonstrations"))
