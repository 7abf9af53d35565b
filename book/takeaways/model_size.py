"""The conclusion of notebooks/model_size.ipynb."""

import pandas as pd

import icl
from icl import plot
from icl.common.words import number, short_names
from icl.store.published import published
from icl_tools.book.pages.takeaways import (
    SKILL,
    answer,
    answer_for_rerun,
    average,
    averages,
    each_task,
    in_brief,
    meaning,
    points,
    skill,
)

PUBLISHED = "7c6cd686"
GPT2 = "gpt2-large", "openai-community/gpt2"


def published_run(
    scores: pd.DataFrame,
    experiment: icl.Experiment,
    growth: pd.DataFrame,
    gap: pd.DataFrame,
    largest: str,
    gain: pd.DataFrame,
    smallest: str,
    classic_scores: pd.DataFrame,
    wider: pd.DataFrame,
    calibrated: pd.DataFrame,
) -> None:
    direct, channel = averages(growth, method="direct"), averages(growth, method="channel")
    assert all(round(one.value) == 3 for one in direct) and all(round(one.value) == -1 for one in channel)
    assert not any(one.sign for one in direct + channel)
    assert not any(one.sign for one in averages(skill(scores, "gold", "random", between=("model", largest, smallest))))
    bars = plot.paper_scores(3, "fairseq 13B").query("method == 'channel' and kind == 'classification'")
    bars = bars.set_index("variant")["score"]
    assert round(bars["gold"] - bars["random"]) == -9

    wider_in_skill = average(skill(classic_scores, "gold", "random", between=("model", largest, smallest)))
    assert average(wider).sign > 0 and wider_in_skill.sign > 0 and average(calibrated).sign == 0
    answer(
        "Perhaps. On four tasks that they can learn, with direct scoring, random labels cost SmolLM2-1.7B "
        f"about {average(wider).value:.0f} points more than they cost SmolLM2-135M, or {wider_in_skill.value:.0f} in "
        f"{SKILL}. But after calibration, or on the paper's tasks, these runs cannot tell.",
        figure="On the paper's tasks there is no clear trend with size, in our models or in its own. Its fairseq 13B "
        "even gains 9 points once.",
    )

    medium = "HuggingFaceTB/SmolLM2-360M"
    by_task = each_task(wider)
    cost, to_lose = (average(icl.compare(classic_scores, "gold", b), model=largest) for b in ("random", "none"))
    more_gain = average(icl.compare(classic_scores, "gold", "none", between=("model", largest, smallest)))
    assert by_task["ag_news"].sign > 0 > by_task["trec"].sign and more_gain.value > average(wider).value
    summed = average(icl.compare(classic_scores, "gold", "random", between=("model", largest, smallest), rule="sum"))
    assert summed.sign == 0
    in_smol, in_gpt2, families = (
        average(icl.compare(classic_scores, "gold", "random", between=("model", *pair)))
        for pair in [(medium, smallest), GPT2, (smallest, "gpt2-large")]
    )
    assert in_smol.sign == 0 and in_gpt2.sign == 0 and families.sign > 0
    meaning(
        f"On the classic tasks, SmolLM2-1.7B loses {cost.value:.0f} points to random labels, which is "
        f"{points(average(wider))} more than SmolLM2-135M. It also has more to lose: demonstrations give it "
        f"{to_lose.value:.0f} points, {more_gain.value:.0f} more than they give the small model. And the trend does "
        f"not hold on every task. The gap widens by {by_task['ag_news'].value:.0f} points on ag_news, but narrows by "
        f"{-by_task['trec'].value:.0f} on trec.",
        "The trend also rests on the rule of prediction. Calibration, which removes a model's leaning to one label, "
        f"leaves {points(average(calibrated))} of it. Choosing by the summed loss, as the paper's formula does, leaves "
        f"{points(summed)}.",
        f"Smaller steps in size show nothing clear there. From SmolLM2-135M to 360M the gap changes by "
        f"{points(in_smol)}, and from GPT-2 124M to Large by {points(in_gpt2)}. The family matters too: SmolLM2-135M "
        f"loses {points(families)} more than GPT-2 Large, which is over five times its size.",
    )

    choosing = {"method": "direct", "kind": "multi-choice"}
    sorting = {"method": "direct", "kind": "classification"}
    choosing_gap, sorting_gap = average(gap, model=largest, **choosing), average(gap, model=largest, **sorting)
    assert choosing_gap == max(averages(gap, **choosing)) and sorting_gap == max(averages(gap, **sorting))
    assert choosing_gap.sign > 0 and choosing_gap.value < average(gain, model=largest, **choosing).value / 2
    assert sorting_gap.sign > 0 and sorting_gap.value > max(5, 0.9 * average(gain, model=largest, **sorting).value)
    assert not any(one.sign for one in averages(gap, model=largest, method="channel"))
    levels = icl.summarise(scores).query("task == 'average' and kind == 'classification'")
    gold = average(levels, model=largest, variant="gold", method="direct")
    assert gold.value < levels["chance"].mean()
    meaning(
        "The paper's tasks give only a hint. With direct scoring, SmolLM2-1.7B has the widest gaps of the five, about "
        "3 points wider than SmolLM2-135M's. That is within the noise, and so is the change in skill. In "
        f"multi-choice tasks it loses {points(choosing_gap)}, under half of its gain. In classification it loses "
        f"{points(sorting_gap)}, which is nearly all of its gain. That is more than the paper's 0 to 5, though the "
        f"paper's random draw is not ours, and even gold labels only bring the model to {gold.value:.0f}, where "
        f"guessing scores {levels['chance'].mean():.0f}. With channel scoring it loses nothing that is clear of zero."
    )

    in_skill = average(skill(scores, "gold", "random"), model=largest, method="direct")
    assert in_skill.sign > 0 and in_skill.value < sorting_gap.value / 2
    meaning(f"Less than half of that loss in classification is skill: {points(in_skill)}.")

    smol_steps = averages(icl.compare(scores, "gold", "random", between=("model", medium, smallest)))
    gpt2 = averages(icl.compare(scores, "gold", "random", between=("model", *GPT2)))
    assert sum(one.value > 0 for one in smol_steps) == 2 and sum(one.value > 0 for one in gpt2) == 3
    assert not any(one.sign for one in smol_steps + gpt2)
    meaning(
        "Nor do the smaller steps show a trend there. From SmolLM2-135M to 360M the gap grows in two settings of the "
        f"four. From GPT-2 124M to Large it grows in three, with changes of {number(min(gpt2).value, signed=True)} to "
        f"{number(max(gpt2).value, signed=True)} points. All are within the noise."
    )

    assert len(averages(gap)) == 20 and sum(one.sign != 0 for one in averages(gap)) == 3
    seeds = published().scores.query("model == @medium and kind == 'multi-choice'")["seed"].unique().tolist()
    surer = experiment.replace(models=medium, kinds="multi-choice", seeds=seeds).run()
    surer_gap, surer_gain = (icl.compare(surer, "gold", other) for other in ("random", "none"))
    directly, by_channel = (average(surer_gap, method=method) for method in ("direct", "channel"))
    assert directly.sign > 0 and max(directly, by_channel).value < min(averages(surer_gain)).value / 2
    meaning(
        "With the three seeds that all share on the paper's tasks, only three of the 20 gaps are clear of zero. Read "
        f"that as too little evidence, and not as no effect. In multi-choice tasks, SmolLM2-360M has {len(seeds)} "
        f"seeds. There random labels cost it {points(directly)} with direct scoring, and {points(by_channel)} with "
        "channel scoring. Both are less than half of its gain."
    )


def any_run(scores: pd.DataFrame, smallest: str, largest: str, growth: pd.DataFrame | None = None) -> None:
    if growth is None:
        answer_for_rerun(scores, "This run has only one model, so it cannot tell what size changes. Give several.")
    else:
        small, large = short_names([smallest, largest]).values()
        finding = f"random labels cost {large}, given as the largest, more than they cost {small}"
        answer_for_rerun(scores, in_brief(growth, finding))
