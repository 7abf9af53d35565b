"""The conclusion of notebooks/index.ipynb."""

import pandas as pd

import icl
from icl import plot
from icl_tools.book.pages.takeaways import answers, average, averages, below_guessing, distances, in_brief

PUBLISHED = "c7403090"
MEDIUM, LARGEST = "HuggingFaceTB/SmolLM2-360M", "HuggingFaceTB/SmolLM2-1.7B"


def published_run(scores: pd.DataFrame, classic_scores: pd.DataFrame) -> None:
    large = scores.query("model == 'gpt2-large'")
    off = distances(icl.summarise(large), plot.paper_scores(3, "GPT-2 Large"))
    as_in_paper = averages(icl.compare(large, "gold", "random-authors"))
    as_in_paper += averages(icl.compare(large, "gold", "random"), kind="multi-choice")
    assert len(off) == 12 and off.max() < 2 and max(as_in_paper).value < 3

    variants = ["none", "random", "ood", "english-words"]
    spoilt = icl.Experiment(models=MEDIUM, tasks="ablation", kinds="multi-choice", methods="direct", variants=variants)
    spoilt_scores = spoilt.run()
    for variant in ("ood", "english-words"):
        assert average(icl.compare(spoilt_scores, "random", variant)).sign > 0
        assert average(icl.compare(spoilt_scores, variant, "none")).sign < 0

    cost = average(icl.compare(classic_scores[classic_scores["model"] == LARGEST], "gold", "random"))
    retrieved = classic_scores[classic_scores["model"] == MEDIUM]
    widening = average(icl.compare(retrieved, "gold", "random", between=("selection", "nearest", "sampled")))
    assert cost.low > 10 and widening.sign > 0
    answers(
        {
            "Do the paper's numbers reproduce?": "Yes: with the paper's own model, tasks and random labels, the score "
            "falls by less than 3 points, much as the paper found.",
            "What else in a prompt matters?": "The examples should look like the real task: with unrelated texts, or "
            "nonsense words for labels, they can be worse than no examples at all.",
            "Where does its lesson break?": "On tasks that a model has to learn from its examples, random labels can "
            f"cost {cost.value:.0f} points, and they cost more still when the examples resemble the question.",
        },
        figure="Random labels cost little where the paper looked, and can cost much more elsewhere.",
    )


def any_run(scores: pd.DataFrame) -> None:
    found = in_brief(icl.compare(scores, "gold", "random"), "random labels do worse than correct ones")
    answers({"Do the labels matter?": f"{found} {below_guessing(scores)}".strip()})
