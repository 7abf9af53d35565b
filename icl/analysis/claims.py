"""The paper's findings, each as a quantity and the range in which the finding holds.

The ranges come from the paper alone. "Little" is at most 5 points, its own bound on gold minus random. "Most of the
gain" is at least 75%, the lowest share that it counts as most.
"""

from dataclasses import dataclass
from math import inf
from pathlib import PurePath
from typing import Any, Literal

Range = tuple[float, float]
Setting = tuple[str, str]  # method and kind

ABOVE, LITTLE, AT_MOST_LITTLE, MOST = (0, inf), (-5, 5), (-inf, 5), (75, inf)
DIRECT = (("direct", "classification"), ("direct", "multi-choice"))
CHANNEL = (("channel", "classification"), ("channel", "multi-choice"))
PAIRED = (CHANNEL[0], DIRECT[1])  # section 4.2 uses the better method for each kind


def is_like_metaicl(model: str) -> bool:
    """What the paper says of MetaICL is tested on any meta-trained model. The last name is a reader's own folder."""
    return PurePath(model).name in ("metaicl", "smollm2-meta", "meta-trained")


@dataclass(frozen=True)
class Claim:
    chapter: str
    section: str
    finding: str
    paper: str  # the paper's own figure
    sides: tuple[Any, ...]  # (a, b) for a minus b; (a,) for a's share of the gain
    holds: Range
    settings: tuple[Setting, ...] = DIRECT + CHANNEL
    on: str = "variant"
    k: int | None = None  # None: 16, or the largest k of a run that has no 16
    template: str = "minimal"
    over: Literal["average", "any task"] = "average"
    only_metaicl: bool = False
    except_metaicl: tuple[Setting, ...] = ()

    def covers(self, model: str, setting: Setting) -> bool:
        if is_like_metaicl(model):
            return setting not in self.except_metaicl
        return not self.only_metaicl

    @property
    def is_about_the_gain(self) -> bool:
        """Whether it says that demonstrations help. Every other claim takes for granted that they do."""
        return self.sides == ("gold", "none")

    @property
    def quantity(self) -> str:
        if len(self.sides) == 1:
            return f"the share of the gain kept by {self.sides[0]}"
        a, b = self.sides
        return f"gold at k = {a} − gold at k = {b}" if self.on == "k" else f"{a} − {b}"


_GAP = "gold", "random"
_AT_K = {4: "4.4 in classification, else 0.8 to 1.6", 8: "0.8 to 1.6", 32: "0.8 to 1.6"}  # 16 is section 4.1's

# fmt: off
CLAIMS = [
    Claim("main_result", "4.1", "Demonstrations help.",
          "above 0, though several direct models stay near chance in classification", ("gold", "none"), ABOVE),
    Claim("main_result", "4.1", "Random labels cost little.",
          "0 to 5; on average 2.6 in classification and 1.7 in multi-choice", _GAP, LITTLE),
    Claim("correct_labels", "4.2", "With every label wrong, most of the gain from demonstrations remains.",
          "92% to 100% for MetaICL and 97% for GPT-J in multi-choice; GPT-J loses almost 10 in classification",
          ("correct-0",), MOST, PAIRED),
    Claim("correct_labels", "4.2", "Wrong labels still beat no demonstrations.",
          "above 0, even for GPT-J in classification", ("correct-0", "none"), ABOVE, PAIRED),
    *(Claim("k_ablation", "4.2", f"Random labels cost little with {k} demonstrations.", figure, _GAP, LITTLE, PAIRED,
            k=k) for k, figure in _AT_K.items()),
    Claim("k_ablation", "4.2", "Four demonstrations already help.", "above 0", ("gold", "none"), ABOVE, PAIRED, k=4),
    Claim("k_ablation", "4.2", "Little is gained past 8 demonstrations.",
          "no figure given", (32, 8), AT_MOST_LITTLE, PAIRED, "k"),
    Claim("templates", "4.2", "Random labels cost little with manual templates too.",
          "the same trend as with minimal ones", _GAP, LITTLE, PAIRED, template="manual"),
    Claim("templates", "4.2", "Manual templates gain little, if anything.",
          "not always better", ("manual", "minimal"), AT_MOST_LITTLE, PAIRED, "template"),
    Claim("input_distribution", "5.1", "Unrelated inputs in the demonstrations cost points.",
          "3 to 16, except for Direct MetaICL", ("random", "ood"), (3, inf), except_metaicl=DIRECT),
    Claim("label_space", "5.2", "Direct models need the real label words.",
          "5 to 16", ("random", "english-words"), (5, inf), DIRECT),
    Claim("label_space", "5.2", "Channel models do not need the real label words.",
          "0 to 2", ("random", "english-words"), LITTLE, CHANNEL),
    Claim("pair_format", "5.3", "Labels alone are about as good as no demonstrations, or worse.",
          "about 0 or below", ("labels-only", "none"), AT_MOST_LITTLE),
    Claim("pair_format", "5.3", "Inputs alone are about as good as no demonstrations, or worse.",
          "about 0 or below", ("no-labels", "none"), AT_MOST_LITTLE),
    Claim("pair_format", "5.3", "In pairs, unrelated inputs keep most of a direct model's gain.",
          "82% to 95%, for Direct MetaICL", ("ood",), MOST, DIRECT),
    Claim("pair_format", "5.3", "In pairs, English words keep most of a channel model's gain.",
          "75% to 87%", ("english-words",), MOST, CHANNEL),
    Claim("meta_training", "5.4", "MetaICL all but ignores the mapping.",
          "0.1 to 0.9", _GAP, (-2, 2), only_metaicl=True),
    Claim("meta_training", "5.4", "Direct MetaICL all but ignores the inputs.",
          "no figure given", ("random", "ood"), (-2, 2), DIRECT, only_metaicl=True),
    Claim("meta_training", "5.4", "Channel MetaICL all but ignores the label space.",
          "0 to 2", ("random", "english-words"), (-2, 2), CHANNEL, only_metaicl=True),
    Claim("main_result", "C.2", "On some task, random labels cost more than a little.",
          "almost 14, for GPT-J on financial_phrasebank", _GAP, (5, inf), over="any task"),
    Claim("input_label_mapping", "C.2", "Labels drawn by the true class shares narrow the gap.",
          "0.6 for Channel MetaICL and 1.5 for Channel GPT-J", ("true-distribution", "random"), ABOVE, CHANNEL[:1]),
    Claim("pair_format", "C.3", "A constant label is worse than English words.",
          "always above 0", ("english-words", "constant-label"), ABOVE),
    Claim("pair_format", "C.3", "Repeating the test input is worse than using other inputs.",
          "well above 0", ("random", "repeated-input"), ABOVE),
]
# fmt: on
