"""The conclusion of notebooks/meta_training.ipynb."""

import pandas as pd

import icl
from icl.common.words import short_names
from icl.models.names import ADAPTERS
from icl_tools.book.pages.takeaways import (
    answer,
    answer_for_rerun,
    average,
    averages,
    each_task,
    in_brief,
    meaning,
    points,
)

PUBLISHED = "eb56ff00"
BASE, CONTROL, META = "HuggingFaceTB/SmolLM2-135M", "smollm2-control", "smollm2-meta"
CHOOSING = {"method": "direct", "kind": "multi-choice"}
SORTING = {"method": "channel", "kind": "classification"}


def published_run(
    scores: pd.DataFrame,
    other_scores: pd.DataFrame,
    mapping: pd.DataFrame,
    inputs: pd.DataFrame,
    words: pd.DataFrame,
    gain: pd.DataFrame,
    changes: list[pd.DataFrame],
    beyond: list[pd.DataFrame],
    summary: pd.DataFrame,
    other_gap: pd.DataFrame,
    other_summary: pd.DataFrame,
) -> None:
    mapping_change, inputs_change, words_change = changes
    before, control, after = (average(inputs, model=model, **CHOOSING) for model in (BASE, CONTROL, META))
    past_control = average(beyond[1], **CHOOSING)
    assert average(inputs_change, **CHOOSING).sign < 0 and past_control.sign == 0 and control.value < after.value
    answer(
        "In some ways less, as the paper says. In multi-choice tasks with direct scoring, unrelated inputs cost a "
        f"small model {before.value:.0f} points before meta-training, and {after.value:.0f} after. But the prompts are "
        f"not needed for that: after training on the same examples one by one, the cost is {control.value:.0f}.",
        figure="In direct multi-choice, both kinds of training take away most of what unrelated inputs cost.",
    )

    lift = icl.compare(scores, META, BASE, on="model")
    with_gold, with_ood = (average(lift, variant=variant, **CHOOSING) for variant in ("gold", "ood"))
    assert with_gold.sign == 0 and with_ood.sign > 0
    assert sum(bool(one.sign) for one in averages(inputs_change)) == 1
    assert all(one.sign > 0 for one in averages(inputs, model=META, method="channel"))
    meaning(
        "In direct multi-choice, meta-training changes the cost of unrelated inputs by "
        f"{points(average(inputs_change, **CHOOSING))}, and its difference from the control is {points(past_control)}. "
        "The model has become harder to mislead, and not clearly better: its score rises by "
        f"{with_ood.value:.0f} points with unrelated inputs, and by {with_gold.value:.0f} with a correct prompt. In "
        "the other settings the cost does not clearly change. With channel scoring the model still needs the inputs, "
        "as MetaICL does."
    )

    before, after = (average(words, model=model, **SORTING) for model in (BASE, META))
    direct = {"method": "direct", "kind": "classification"}
    assert average(words_change, **SORTING).sign < 0 and average(words_change, **CHOOSING).sign < 0
    assert average(words_change, **direct).sign > 0
    assert average(words_change, method="channel", kind="multi-choice").sign == 0
    levels = summary.query("task == 'average' and method == 'direct' and kind == 'classification'")
    assert (levels["score"] < levels["chance"]).all()
    meaning(
        f"In channel classification, English words for labels cost {before.value:.0f} points before and "
        f"{after.value:.0f} after, a change of {points(average(words_change, **SORTING))}. That is the paper's pattern "
        "too. Their cost also falls in direct multi-choice, and does not clearly change in channel multi-choice. It "
        "rises in direct classification, where all three models score below guessing."
    )

    from_base, from_control = (
        average(icl.compare(other_scores, "gold", "random", between=("model", META, model)))
        for model in (BASE, CONTROL)
    )
    gaps = each_task(other_gap, model=META)
    sentiment = other_summary.query("task == 'glue-sst2' and model == @META").set_index("variant")
    assert not any(one.sign for one in averages(mapping_change) + averages(mapping, model=BASE))
    assert from_base.sign < 0 and from_control.sign == 0
    [unlike_control] = [one for one in averages(beyond[0]) if one.sign]
    assert unlike_control == average(beyond[0], **CHOOSING)
    assert [task for task, one in gaps.items() if one.sign] == ["trec"]
    meaning(
        "As for the mapping, the base model has no clear use for it on the paper's tasks, so there is none to train "
        "away. Only in direct multi-choice does its cost differ between the meta-trained model and the control, and "
        f"barely: by {points(unlike_control)}.",
        "On the classic tasks the base does use the mapping. Meta-training changes the cost of random labels by "
        f"{points(from_base)}, with no clear difference from the control. On glue-sst2, whose family it trained "
        f"on, the model now scores {sentiment['score']['gold']:.0f} with correct labels and "
        f"{sentiment['score']['random']:.0f} with random ones. But on trec, a kind of task that it never met, "
        f"random labels still cost {points(gaps['trec'])}.",
    )

    gains = {model: averages(gain, model=model, method="channel") for model in (BASE, CONTROL, META)}
    assert all(one.sign > 0 for one in gains[BASE] + gains[META]) and all(one.value < 0 for one in gains[CONTROL])
    lead = average(icl.compare(scores, META, CONTROL, on="model"), variant="gold", **SORTING)
    other_lead = average(icl.compare(other_scores, META, CONTROL, on="model"), variant="gold")
    last = {name: pd.read_csv(folder / "losses.csv")["loss"].tail(340).mean() for name, folder in ADAPTERS.items()}
    assert lead.sign > 0 and other_lead.sign > 0 and abs(last[META] - last[CONTROL]) < 0.05
    meaning(
        "What, then, do prompts add? With channel scoring the control has lost its gain from demonstrations, so its "
        "costs there say little. The meta-trained model has kept it. With correct labels it beats the control by "
        f"{points(lead)} in channel classification, and by {points(other_lead)} on the classic tasks. Yet on the "
        f"training tasks the two losses end alike, near {last[META]:.1f} nats a token. A model that "
        "knows its tasks gets almost nothing from their demonstrations, which may be why it learns to skim them."
    )

    twins = ["HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-360M"]
    instructed = icl.Experiment(models=twins, tasks="ablation", methods="direct", variants=["random", "ood"]).run()
    change = average(icl.compare(instructed, "random", "ood", between=("model", *twins)), **CHOOSING)
    assert change.sign == 0
    meaning(
        "Tuning to follow instructions also uses many tasks, but has no clear effect of this kind. In SmolLM2-360M it "
        f"changes the cost of unrelated inputs in direct multi-choice by {points(change)}."
    )


def any_run(scores: pd.DataFrame, base: str, tuned: str, changes: list[pd.DataFrame]) -> None:
    if not changes:
        answer_for_rerun(scores, "This run has only one model, so it cannot tell what training changes. Give two.")
        return
    before, after = short_names([base, tuned]).values()
    answer_for_rerun(
        scores,
        in_brief(changes[0], f"random labels cost {after} more than they cost {before}"),
        in_brief(changes[1], f"unrelated inputs cost {after} more"),
        in_brief(changes[2], f"English words cost {after} more"),
    )
