"""The conclusion of notebooks/learnable_tasks.ipynb."""

import pandas as pd

import icl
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
)

PUBLISHED = "7a1739e2"
GPT2, SMALL, MEDIUM = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-360M"
LARGE, LARGEST = "gpt2-large", "HuggingFaceTB/SmolLM2-1.7B"


def published_run(
    gap: pd.DataFrame,
    gain: pd.DataFrame,
    skill_gap: pd.DataFrame,
    calibrated_gap: pd.DataFrame,
    other_scores: pd.DataFrame,
    mapping: pd.DataFrame,
    prior: pd.DataFrame,
    skills: pd.DataFrame,
    following: pd.DataFrame,
    curve_scores: pd.DataFrame,
    curve_skills: pd.DataFrame,
) -> None:
    cost = {model: average(gap, model=model, method="direct") for model in (GPT2, LARGE, SMALL, MEDIUM, LARGEST)}
    in_skill = average(skill_gap, model=MEDIUM, method="direct")
    assert all(one.sign > 0 for one in cost.values()) and cost[SMALL].low > 10 and cost[MEDIUM].low > 10
    assert cost[MEDIUM].value > 0.9 * average(gain, model=MEDIUM, method="direct").value
    channel = {model: average(gap, model=model, method="channel") for model in (GPT2, LARGE, SMALL, MEDIUM)}
    assert all(one.sign > 0 and one.low < 5 < one.high for one in channel.values())
    assert in_skill.value > 0.7 * cost[MEDIUM].value
    assert average(skill_gap, model=LARGEST).value > 0.7 * cost[LARGEST].value
    answer(
        "They can cost far more than the paper found. With direct scoring they cost SmolLM2-360M about "
        f"{cost[MEDIUM].value:.0f} points, and SmolLM2-1.7B about {cost[LARGEST].value:.0f}. Most of that is "
        f"{SKILL}. With channel scoring they cost the smaller one only {channel[MEDIUM].value:.1f}.",
        figure="Random labels cost every model something here, and the SmolLM2 models most with direct scoring.",
    )

    by_task = each_task(gap, model=MEDIUM, method="direct")
    assert by_task["trec"].low > 20 and by_task["ag_news"].low > 20
    assert by_task["glue-sst2"].sign == 0 and by_task["tweet_eval-emotion"].sign == 0
    levels = each_task(skills, model=MEDIUM, variant="gold")
    assert levels["glue-sst2"].value < 6 and levels["tweet_eval-emotion"].value < 6
    largest = each_task(gap, model=LARGEST)
    assert [task for task, one in largest.items() if one.sign <= 0] == ["glue-sst2"]
    unaided = each_task(skills, model=LARGEST, variant="none")
    assert unaided.pop("glue-sst2").low > 15 and max(unaided.values()).value < 5
    other_gap = icl.compare(other_scores, "gold", "random").query("method == 'direct'")
    on_paper, largest_on_paper = averages(other_gap.query("model != @LARGEST")), average(other_gap, model=LARGEST)
    assert max(on_paper).value < 5 and not any(one.sign for one in on_paper)
    sixteen = icl.Experiment(models=GPT2, tasks="paper", kinds="classification", methods="direct").run()
    on_sixteen = average(icl.compare(sixteen, "gold", "random"))
    assert abs(on_sixteen.value - cost[GPT2].value) < 1
    meaning(
        "With direct scoring, on average over the four tasks, random labels cost SmolLM2-1.7B "
        f"{points(cost[LARGEST])}, SmolLM2-360M {points(cost[MEDIUM])}, SmolLM2-135M {points(cost[SMALL])}, "
        f"GPT-2 Large {points(cost[LARGE])}, and GPT-2 124M {points(cost[GPT2])}.",
        f"On the paper's five tasks, SmolLM2-1.7B loses {largest_on_paper.value:.0f} points. The others lose "
        f"at most {max(on_paper).value:.0f}, which three seeds cannot tell from nothing. For "
        "GPT-2 124M, though, the choice of tasks may not be the reason: on all 16 of the paper's classification tasks, "
        f"it loses {on_sixteen.value:.0f} points too.",
        f"The tasks differ widely. SmolLM2-360M loses {by_task['trec'].value:.0f} points on trec and "
        f"{by_task['ag_news'].value:.0f} on ag_news. On glue-sst2 and tweet_eval-emotion it has hardly any skill in "
        "this bare format, even with gold labels, and so has nothing to lose. SmolLM2-1.7B clearly loses on "
        "three of the four. On glue-sst2, the one at which it has much skill with no demonstrations, this run cannot "
        f"tell: it loses {points(largest['glue-sst2'])}.",
    )

    left = {model: average(calibrated_gap, model=model, method="direct") for model in cost}
    assert all(one.sign > 0 for one in left.values())
    assert all(left[model].low > 5 for model in (SMALL, MEDIUM, LARGEST))
    assert 0.45 < left[LARGEST].value / cost[LARGEST].value < 0.55
    meaning(
        f"Calibration is only half a cure for SmolLM2-1.7B, which still loses {points(left[LARGEST])}. With it, every "
        "model loses something in direct scoring, and all three SmolLM2 models lose more than the paper's 5 points."
    )

    channel_gain = average(gain, model=MEDIUM, method="channel")
    channel_skill = average(skill_gap, model=MEDIUM, method="channel")
    assert channel[MEDIUM].value < channel_gain.value / 3 and channel_skill.sign > 0
    meaning(
        "With channel scoring, much of the paper's lesson survives. Demonstrations give SmolLM2-360M "
        f"{channel_gain.value:.0f} points, and random labels take back only {points(channel[MEDIUM])}, or "
        f"{channel_skill.value:.1f} in skill. The four models that have channel scores all lose something, "
        "but this run cannot tell whether that is more than the paper's 5 points."
    )

    for model in (SMALL, MEDIUM, LARGEST):
        assert average(mapping, model=model).value > 0.7 * cost[model].value and average(mapping, model=model).sign > 0
    assert average(mapping, model=GPT2).sign == 0 and average(prior, model=GPT2).sign > 0
    assert average(gain, model=GPT2, method="direct").value < 0
    meaning(
        "For all three SmolLM2 models, most of the loss in direct scoring is the mapping. Shuffling the labels, "
        f"which keeps their frequencies, already costs the largest {points(average(mapping, model=LARGEST))}. "
        f"GPT-2 124M is another case: it loses {points(average(prior, model=GPT2))} to the frequencies, and nothing "
        "clear to the mapping. Nor do gold labels help it here, so random ones do it plain harm."
    )

    large_gain, large_channel_gain = (average(gain, model=LARGE, method=method) for method in ("direct", "channel"))
    large_mapping = average(mapping, model=LARGE)
    assert large_channel_gain.sign > 0 and channel[LARGE].value < large_channel_gain.value / 3
    assert large_gain.sign < 0 and large_mapping.sign > 0 and cost[LARGE].low < 5
    meaning(
        "With direct scoring, GPT-2 Large, the paper's own model, does these tasks best with no demonstrations at all: "
        f"correct ones change its score by {points(large_gain)}. It does read their labels, since shuffling them costs "
        f"a further {points(large_mapping)}. But this run cannot quite tell its cost of random labels from the paper's "
        "5 points. With channel scoring, demonstrations do help it, by "
        f"{large_channel_gain.value:.0f} points, and random labels take back only {points(channel[LARGE])}."
    )

    words = {model: average(skills, model=model, variant="english-words-gold") for model in cost}
    assert all(one.sign > 0 for one in words.values()) and max(words.values()) == words[SMALL]
    assert all(one.value < average(skills, model=model, variant="gold").value / 2 for model, one in words.items())
    pulls = {model: each_task(following, model=model) for model in cost}
    on_trec = [tasks["trec"] for tasks in pulls.values()]
    elsewhere = {model for model, tasks in pulls.items() for task, one in tasks.items() if one.sign and task != "trec"}
    assert all(one.sign > 0 for one in on_trec)
    assert elsewhere == {LARGEST} and pulls[LARGEST]["glue-sst2"].sign > 0
    assert each_task(skills, model=LARGEST, variant="flipped")["glue-sst2"].sign > 0
    meaning(
        "From 16 examples, these models only begin to learn a new rule. With random words for classes, each has a "
        "little skill, which can only have come from the pairs. It is less than half of its skill with the real words, "
        f"and at best {points(words[SMALL])}, for SmolLM2-135M.",
        f"Flipped labels pull every model their way on trec, by {min(on_trec).value:.0f} to {max(on_trec).value:.0f} "
        "points of skill. On the other tasks they clearly pull only SmolLM2-1.7B. Even that is not won over: on "
        "glue-sst2 it still leans to the true answers.",
    )

    gold, permuted, in_words = (
        each_task(curve_skills, k=256, variant=variant) for variant in ("gold", "permuted", "english-words-gold")
    )
    assert min(permuted["trec"].low, in_words["trec"].low) > gold["trec"].value / 2
    assert permuted["glue-sst2"].sign > 0 >= each_task(curve_skills, k=64, variant="permuted")["glue-sst2"].sign
    long_gap = each_task(icl.compare(curve_scores, "gold", "random"), k=256)
    assert long_gap["trec"].low > by_task["trec"].high
    meaning(
        f"From 256 examples, SmolLM2-360M does learn. On trec its skill is {gold['trec'].value:.0f} points with the "
        f"real labels, {in_words['trec'].value:.0f} with random words, and {permuted['trec'].value:.0f} with labels "
        "that all mean another class. On glue-sst2 it leans to calling good reviews “negative”, as the prompt does, "
        f"with a skill of {points(permuted['glue-sst2'])}; 64 examples did not bring that about. And a model that "
        f"learns from labels is hurt by random ones: on trec they now cost {points(long_gap['trec'])}."
    )

    emotion = "tweet_eval-emotion"
    longest = curve_scores.query("task == @emotion and variant == 'gold' and k == 256")
    share_sad = icl.predictions(longest)["predicted_label"].eq("sadness").mean()
    uncovered = average(icl.summarise(longest, metric="skill", calibrate=True))
    assert not (curve_skills.query("task == @emotion")["low"] > 0).any() and share_sad > 0.9 and uncovered.sign > 0
    assert longest.groupby("label")["target_tokens"].max().idxmax() == "sadness"
    meaning(
        f"On {emotion}, no number of examples gives it clear skill. Even after 256 correct ones it answers “sadness” "
        f"to {share_sad:.0%} of the tweets. That label has the most tokens, and choosing by the mean loss per token "
        "can favour long labels. The model does read a little: after calibration, the same scores show a skill of "
        f"{points(uncovered)}."
    )


def any_run(scores: pd.DataFrame, gap: pd.DataFrame) -> None:
    answer_for_rerun(scores, in_brief(gap, "random labels do worse than correct ones"))
