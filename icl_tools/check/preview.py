"""What the model gets to see of a user's file: one example, how many demonstrations fit, and what is cut."""

from statistics import median_low
from typing import NamedTuple

from icl.common.words import count
from icl.experiment import Experiment, jobs_of
from icl_tools.check.budget import K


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


def preview(experiment: Experiment) -> Preview:
    """For the experiment's first model. It needs the tokenizer, and no weights."""
    method = "direct" if "direct" in experiment.methods else experiment.methods[0]
    one = experiment.replace(models=experiment.models[:1], methods=method, variants="gold")
    kept, seen, cut = [], set(), set()
    for job in jobs_of([one]):
        for item in job.items:
            prompt = job.prompts.prompt(item)
            kept.append(prompt.k_kept)
            seen.add(item)
            if prompt.cut:
                cut.add(item)
    [alone] = jobs_of([one.replace(variants="none", methods="direct", seeds=one.seeds[0])])
    item = alone.items[0]
    read, scored = alone.prompts.text(item)
    options = alone.prompts.example(item).options
    return Preview(read, scored, options, one.ks[0], len(alone.task.train), kept, len(seen), len(cut))
