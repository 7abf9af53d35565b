"""The conclusion of notebooks/label_prior.ipynb."""

import pandas as pd

import icl
from icl_tools.book.pages.takeaways import SKILL, answer, answer_for_rerun, average, averages, in_brief, meaning, points

PUBLISHED = "7b220af6"


def published_run(
    prior: pd.DataFrame,
    gap: pd.DataFrame,
    mapping: pd.DataFrame,
    calibrated_gain: pd.DataFrame,
    gain: pd.DataFrame,
    calibrated_gap: pd.DataFrame,
    calibrated_mapping: pd.DataFrame,
    luck: pd.DataFrame,
    scores: pd.DataFrame,
    skill_mapping: pd.DataFrame,
    skill_prior: pd.DataFrame,
    authors_gap: pd.DataFrame,
) -> None:
    small = {"model": "openai-community/gpt2", "method": "direct"}
    large = {"model": "gpt2-large", "method": "direct"}
    channel = {"model": "gpt2-large", "method": "channel"}
    assert all(one.sign > 0 for one in averages(prior) + averages(skill_mapping))
    assert all(one.sign == 0 for one in averages(skill_prior))
    answer(
        "Both, for different things. The frequencies steer which answers GPT-2 Large gives, which is worth "
        f"{average(prior, **large).value:.0f} points. Only the mapping adds {SKILL}, and it adds just "
        f"{average(skill_mapping, **large).value:.0f}.",
        figure="The frequencies show in the score (macro-F1), and only the mapping shows in skill.",
    )

    without_ethos = average(icl.compare(scores[~scores["task"].str.startswith("ethos")], "shuffled", "random"), **large)
    assert without_ethos.sign == 0 and without_ethos.value < average(prior, **large).value / 2
    assert all(one.sign == 0 for one in averages(mapping))
    assert average(prior, **small).low > average(mapping, **small).high
    assert average(prior, **large).low < average(mapping, **large).high
    assert average(calibrated_gain, **small).value < average(gain, **small).value / 2
    assert average(calibrated_gain, **large).value > average(gain, **large).value
    assert all(one.sign > 0 for one in averages(calibrated_gap, method="direct") + averages(calibrated_mapping))
    assert average(calibrated_gain, **channel).value < average(gain, **channel).value / 2
    assert average(calibrated_gap, **channel).sign == 0 and average(luck, **channel).sign == 0
    assert average(luck, **large).sign > 0 and all(one.value > 0 for one in averages(luck))
    assert abs(average(authors_gap, **large).value - 1.7) < 1  # the paper's bars are 35.6 and 33.9
    meaning(
        f"In macro-F1, the mapping is worth {points(average(mapping, **large))} to GPT-2 Large, and "
        f"{points(average(mapping, **small))} to GPT-2 124M. Neither can quite be told from nothing. In skill both "
        f"can: {points(average(skill_mapping, **large))}, and {points(average(skill_mapping, **small))}.",
        "For the smaller model, the frequencies clearly move macro-F1 more than the mapping does. For GPT-2 Large "
        "this run cannot tell, and without the three ethos tasks the frequencies are worth only "
        f"{points(without_ethos)}.",
        "With direct scoring, calibration tells the two models apart. It shrinks the smaller one's gain from "
        f"demonstrations from {average(gain, **small).value:.1f} points to "
        f"{average(calibrated_gain, **small).value:.1f}, which is thus mostly a corrected leaning. GPT-2 Large "
        f"keeps its whole gain, and a gap of {points(average(calibrated_gap, **large))}. So its gold labels do more "
        "than shift a constant leaning. Once calibrated, both models also show a small effect of the mapping.",
        "With channel scoring, though, GPT-2 Large's gain is mostly a corrected leaning. Calibration shrinks it from "
        f"{average(gain, **channel).value:.1f} points to {average(calibrated_gain, **channel).value:.1f}, and leaves a "
        f"gap of {points(average(calibrated_gap, **channel))}, which cannot be told from nothing.",
        "The luck of the authors' five seeds makes their random labels score higher than fresh ones, by "
        f"{points(average(luck, **large))} for GPT-2 Large with direct scoring. With their draw its gap is "
        f"{average(authors_gap, **large).value:.1f}, much as in the paper's bars. With channel scoring the draw adds "
        f"{average(luck, **channel).value:.1f} points, which is within the noise.",
    )


def any_run(scores: pd.DataFrame, mapping: pd.DataFrame, prior: pd.DataFrame) -> None:
    answer_for_rerun(scores, in_brief(mapping, "the mapping helps"), in_brief(prior, "the label frequencies help"))
