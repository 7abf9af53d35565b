"""The conclusion of notebooks/label_prior.ipynb."""

import pandas as pd

from icl_tools.book.pages.takeaways import answer, average, averages, in_brief, meaning, points

PUBLISHED = "7b220af6"


def published_run(
    prior: pd.DataFrame,
    gap: pd.DataFrame,
    mapping: pd.DataFrame,
    calibrated_gain: pd.DataFrame,
    gain: pd.DataFrame,
    calibrated_gap: pd.DataFrame,
    calibrated_mapping: pd.DataFrame,
    skew: pd.DataFrame,
    authors_gap: pd.DataFrame,
) -> None:
    small = {"model": "openai-community/gpt2", "method": "direct"}
    large = {"model": "gpt2-large", "method": "direct"}
    channel = {"model": "gpt2-large", "method": "channel"}
    assert all(average(prior, **one).value > average(gap, **one).value / 2 for one in (small, large))
    assert all(one.sign > 0 for one in averages(prior))
    answer(
        "More the frequencies than the mapping. With direct scoring, random labels cost GPT-2 Large "
        f"{average(gap, **large).value:.1f} points, and {average(prior, **large).value:.1f} of them come back once "
        "each label occurs as often as it should, however wrongly it is placed. For GPT-2 124M it is "
        f"{average(prior, **small).value:.1f} of {average(gap, **small).value:.1f}."
    )

    assert all(one.sign == 0 for one in averages(mapping))
    assert average(prior, **small).low > average(mapping, **small).high
    assert average(prior, **large).low < average(mapping, **large).high
    assert average(calibrated_gain, **small).value < average(gain, **small).value / 2
    assert average(calibrated_gain, **large).value > average(gain, **large).value
    assert all(one.sign > 0 for one in averages(calibrated_gap, method="direct") + averages(calibrated_mapping))
    assert average(calibrated_gain, **channel).value < average(gain, **channel).value / 2
    assert average(calibrated_gap, **channel).sign == 0 and average(skew, **channel).sign == 0
    assert average(skew, **large).sign > 0 and all(one.value > 0 for one in averages(skew))
    assert abs(average(authors_gap, **large).value - 1.7) < 1  # the paper's bars are 35.6 and 33.9
    meaning(
        f"The mapping itself is worth {points(average(mapping, **large))} to GPT-2 Large, and "
        f"{points(average(mapping, **small))} to GPT-2 124M. Neither can quite be told from nothing. For the smaller "
        "model the frequencies clearly matter more; for the larger one that is only the best estimate.",
        "With direct scoring, calibration tells the two models apart. It shrinks the smaller one's gain from "
        f"demonstrations from {average(gain, **small).value:.1f} points to "
        f"{average(calibrated_gain, **small).value:.1f}, which is thus mostly a corrected leaning. GPT-2 Large "
        f"keeps its whole gain, and a gap of {points(average(calibrated_gap, **large))}. So its gold labels do more "
        "than shift a constant leaning. Once calibrated, both models also show a small effect of the mapping.",
        "With channel scoring, though, GPT-2 Large's gain is mostly a corrected leaning. Calibration shrinks it from "
        f"{average(gain, **channel).value:.1f} points to {average(calibrated_gain, **channel).value:.1f}, and leaves a "
        f"gap of {points(average(calibrated_gap, **channel))}, which cannot be told from nothing.",
        "The authors' skewed draw makes random labels look better than a fair one does, by "
        f"{points(average(skew, **large))} for GPT-2 Large with direct scoring. With their draw its gap is "
        f"{average(authors_gap, **large).value:.1f}, much as in the paper's bars. With channel scoring the draw adds "
        f"{average(skew, **channel).value:.1f} points, which is within the noise.",
    )


def any_run(mapping: pd.DataFrame) -> None:
    answer(in_brief(mapping))
