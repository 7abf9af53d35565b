"""The conclusion of notebooks/practice.ipynb."""

import pandas as pd

from icl_tools.book.pages.takeaways import averages, in_brief, meaning

PUBLISHED = "e1a9808d"


def published_run(gain: pd.DataFrame, unlabelled: pd.DataFrame) -> None:
    channel = averages(gain, method="channel")
    assert all(one.sign > 0 for one in channel) and not any(one.sign for one in averages(gain, method="direct"))
    sorting = unlabelled.query("task == 'average' and kind == 'classification'")
    assert (sorting["score"] < sorting["chance"]).all()
    meaning(
        f"With channel scoring, random labels lift both models by {min(channel).value:.0f} to "
        f"{max(channel).value:.0f} points without one labelled example, though in classification neither gets above "
        "chance. With direct scoring they bring no clear gain."
    )


def any_run(gain: pd.DataFrame) -> None:
    meaning(in_brief(gain))
