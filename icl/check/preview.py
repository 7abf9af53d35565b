"""What the model gets to see of a user's file: one example, how many demonstrations fit, and what is cut."""

from statistics import median_low
from typing import NamedTuple

from icl.check.budget import K
from icl.common.words import count
from icl.experiment import Experiment, wanted
from icl.runs.sources import Sources


class Preview(NamedTuple):
    read: str  # an example with no demonstrations before it, decoded from the very tokens
    scored: str  # its right answer, under direct scoring
    options: tuple[str, ...]
    k: int
    train_rows: int
    kept: list[int]  # the demonstrations before each item of each seed
    items: int  # different ones
    cut: int

    def fit(self) -> str:
        least, most = min(self.kept), max(self.kept)
        if least == self.k:
            fit = f"All {self.k} demonstrations fit in the model's window."
        else:
            spread = f" (from {least} to {most}, by seed and item)" if least < most else ""
            fit = (
                f"The model sees only {median_low(self.kept)} of the {self.k} demonstrations{spread}, since no more "
                "fit in its window. Shorten the texts, or choose a --model with a larger window."
            )
        if self.k == self.train_rows < K:
            fit += f" The file has too few rows for the usual {K}."
        if not self.cut:
            return f"{fit} No test item is cut."
        return f"{fit} Cut to fit, longest field first: {self.cut:,} of {count(self.items, 'test item')}."


def preview(experiment: Experiment, sources: Sources) -> Preview:
    """For the experiment's first model. It needs the tokenizer, and no weights."""
    method = "direct" if "direct" in experiment.methods else experiment.methods[0]
    one = experiment.replace(models=experiment.models[:1], methods=method, variants="gold")
    cells = wanted([one], sources)
    kept, seen, cut = [], set(), set()
    for cell, sample in cells:
        prompts = sources.prompts(cell)
        for item in sample.of(prompts.task, cell.seed):
            row = prompts.build([item])[0][0]
            kept.append(row["k_kept"])
            seen.add(item)
            if row["cut"]:
                cut.add(item)
    cell, sample = cells[0]
    alone = sources.prompts(cell._replace(variant="none", k=0, method="direct"))
    item = sample.of(alone.task, cell.seed)[0]
    return Preview(
        *alone.text(item), alone.items[item].options, cell.k, len(alone.task.train), kept, len(seen), len(cut)
    )
