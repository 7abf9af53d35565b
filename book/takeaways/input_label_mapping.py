"""The conclusion of notebooks/input_label_mapping.ipynb."""

import pandas as pd

import icl
from icl_tools.book.pages.takeaways import SKILL, answer, answer_for_rerun, average, in_brief, meaning, points, skill

PUBLISHED = "dd860d76"


def published_run(
    classification: pd.DataFrame, costs: list[pd.DataFrame], calibrated: list[pd.DataFrame], gap: pd.DataFrame
) -> None:
    shared_seeds = classification.loc[classification["variant"] == "flipped", "seed"]
    levels = icl.summarise(classification[classification["seed"].isin(shared_seeds)])
    gold, chance = average(levels, variant="gold"), levels.query("task == 'average'")["chance"].mean()
    _, _, flipped, permuted, words = map(average, costs)
    by_shares = average(icl.compare(classification, "true-distribution", "random"))
    assert gold.low > chance and permuted.sign > 0 and flipped.sign > 0 and words.sign > 0
    level = {variant: average(levels, variant=variant) for variant in ("permuted", "flipped", "english-words-gold")}
    assert all(one.low < chance < one.high for one in level.values())
    in_skill = average(skill(classification, "gold", "flipped"))
    assert in_skill.sign > 0 and abs(in_skill.value - flipped.value) < 1
    answer(
        "The mapping is not ignored, but a new one is hardly learnt. Labels that are consistently wrong cost "
        f"SmolLM2-360M about {flipped.value:.0f} points, nearly all of them {SKILL}. Yet when those labels count as "
        "right, its score cannot be told from guessing.",
        figure="Every consistent new mapping costs points, even where the test is marked by that mapping.",
    )

    calibrated_flipped = average(calibrated[2])
    assert calibrated_flipped.sign > 0
    ranking = average(icl.summarise(classification, metric="auc"), variant="english-words-gold")
    assert 50 < ranking.low < 52
    random_gap, random_skill = average(gap, kind="classification"), average(skill(classification, "gold", "random"))
    assert random_gap.sign > 0 and random_skill.sign > 0 and by_shares.sign == 0 and by_shares.value > 0
    meaning(
        f"On the {shared_seeds.nunique()} seeds that every mapping has, the model scores {gold.value:.0f} with gold "
        f"labels, and guessing scores {chance:.0f}. With each label moved to the next class, it scores "
        f"{level['flipped'].value:.0f} by the true answers, and "
        f"{level['permuted'].value:.0f} by the moved ones. So the demonstrations pull it away from what the words "
        "mean, without winning it over. That is not from counting labels: once calibrated, flipping still costs "
        f"{points(calibrated_flipped)}.",
        f"Random words have no meaning to overcome, and still it scores only {level['english-words-gold'].value:.0f} "
        f"with them. AUC, which asks how it ranks the items, shows a trace of learning:"
        f" it is {points(ranking)}, where guessing has "
        "50. In the terms of Pan et al., this model mostly recognises these tasks.",
        f"Random labels are a milder test, since many are right by luck. Over {classification['seed'].nunique()} "
        f"seeds they cost {points(random_gap)}, and {random_skill.value:.1f} of skill. On the "
        f"{shared_seeds.nunique()} shared seeds, drawing them by the classes' true shares gives back "
        f"{by_shares.value:.1f}, which is the paper's direction, but well within the noise.",
    )


def any_run(scores: pd.DataFrame, classification: pd.DataFrame, gap: pd.DataFrame) -> None:
    if classification.empty:
        needs = "A new mapping needs classification tasks, and this run has none."
        answer_for_rerun(scores, in_brief(gap, "the mapping helps"), needs)
        return
    flipping = icl.compare(classification, "gold", "flipped")
    learning = icl.summarise(classification.query("variant == 'english-words-gold'"), metric="skill")
    answer_for_rerun(
        classification,
        in_brief(flipping, "consistently wrong labels do worse than correct ones"),
        in_brief(learning, "a new mapping to meaningless words beats guessing"),
    )
