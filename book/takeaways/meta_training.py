"""The conclusion of notebooks/meta_training.ipynb."""

import pandas as pd

import icl
from icl import plot
from icl.common.words import short_names
from icl_tools.book.pages.takeaways import answer, answer_for_rerun, average, averages, in_brief, meaning, points, skill

PUBLISHED = "4ef3e1db"


def published_run(
    scores: pd.DataFrame,
    experiment: icl.Experiment,
    inputs: pd.DataFrame,
    base: str,
    tuned: str,
    changes: list[pd.DataFrame],
    gain: pd.DataFrame,
    mapping: pd.DataFrame,
    summary: pd.DataFrame,
) -> None:
    choosing = {"kind": "multi-choice"}
    before, after = (average(inputs, model=model, **choosing) for model in (base, tuned))
    assert not any(one.sign for change in changes for one in averages(change))
    assert before.sign > 0 and after.sign > 0
    answer(
        "Less, by the paper's bars. But tuning to follow instructions, our stand-in, barely moves SmolLM2-360M: in "
        f"multi-choice tasks, unrelated inputs cost it {before.value:.0f} points before, and {after.value:.0f} after.",
        figure="The tuned twin behaves as its base model does, and unlike the paper's MetaICL.",
    )

    mapping_change, inputs_change = (average(change, **choosing) for change in changes)
    assert all(one.sign > 0 for one in averages(gain, **choosing) + averages(mapping, **choosing))
    bars = plot.paper_scores(10).query("method == 'direct' and kind == 'multi-choice'")
    bars = bars.pivot(index="model", columns="variant", values="score")
    papers_cost = bars["random"] - bars["ood"]
    assert inputs_change.low > papers_cost["MetaICL"] - papers_cost["GPT-J"]
    sorting = summary.query("task == 'average' and kind == 'classification'")
    assert (sorting["score"] < sorting["chance"]).all()
    sorting_gap = average(mapping, model=tuned, kind="classification")
    in_skill = average(skill(scores, "gold", "random"), model=tuned)
    assert sorting_gap.sign > 0 and in_skill.sign == 0

    formats = experiment.replace(models=tuned, variants=["none", "gold", "random"], templates=["minimal", "chat"]).run()
    assert not any(one.sign for one in averages(icl.compare(formats, "chat", "minimal", on="template")))
    chat_gap = average(icl.compare(formats, "gold", "random"), template="chat", **choosing)
    meaning(
        "Multi-choice is the real test, since demonstrations clearly help both twins there. Tuning changes the cost of "
        f"unrelated inputs by {points(inputs_change)}. That rules out anything like the paper's contrast, in which "
        f"they cost GPT-J {papers_cost['GPT-J']:.0f} points and MetaICL {papers_cost['MetaICL']:.0f}. Tuning changes "
        f"the cost of random labels by {points(mapping_change)}, and both twins still lose a little to them.",
        f"In classification, random labels cost the tuned twin {points(sorting_gap)} of macro-F1, but no "
        f"clear skill: {points(in_skill)}. With direct scoring both "
        "twins average below guessing there, whatever the prompt, so that says little about learning from it.",
        "The figure gives the tuned twin the paper's bare format. In the chat format that it was tuned on, none of its "
        f"averages clearly changes, and random labels cost it {points(chat_gap)} in multi-choice tasks.",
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
    )
