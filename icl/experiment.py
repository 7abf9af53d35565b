"""A grid of cells: the one object that a user of the package builds."""

from itertools import product
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import AfterValidator, BeforeValidator

from icl import demonstrations, tasks, templates
from icl.cells import CELL, Cell
from icl.errors import IclError, warn
from icl.parameters import Parameters, Several, Text, Whole, checked_by, one_of
from icl.prompts import SEPARATORS
from icl.protocols import PROTOCOLS
from icl.published import published
from icl.running import Plan, RunOptions, Sample
from icl.sources import Sources
from icl.tasks import corpus

PAPER_METHOD = {"classification": "channel", "multi-choice": "direct"}


def _expand(names: list[str]) -> list[str]:
    return list(dict.fromkeys(task for name in names for task in tasks.expand(name)))


def _count_or_all(value: Any) -> Any:
    if value != "all" and not (str(value).isdecimal() and int(value) > 0):
        raise ValueError("it should be a whole number above 0, or 'all'")
    return value


class Experiment(Parameters):
    """Every combination of models, tasks, variants, methods, templates, ks and seeds. The manual describes each."""

    models: Several[Text] = ["openai-community/gpt2"]
    tasks: Annotated[Several[Text], AfterValidator(_expand)] = ["glue-rte", "openbookqa"]
    variants: Several[Annotated[str, checked_by(demonstrations.variant)]] = ["none", "gold", "random"]
    methods: Several[Annotated[str, one_of("method", "direct", "channel", "paper")]] = ["direct", "channel"]
    ks: Several[Whole] = [16]
    seeds: Several[Whole] = [100, 13, 21, 42, 87]
    n_eval: Annotated[int | Literal["all"], BeforeValidator(_count_or_all)] = 32
    items: Several[Whole] | None = None
    templates: Several[Annotated[str, one_of("template", "minimal", "manual")]] = ["minimal"]
    separators: Annotated[str, one_of("separators", "auto", *SEPARATORS)] = "auto"
    corpus: Text = "auto"
    protocol: Annotated[str, one_of("protocol", *PROTOCOLS)] = "revised"

    def prompts(self) -> pd.DataFrame:
        """The token ids of every option of every item. Needs the datasets and the tokenizer, but no weights."""
        sources, frames = Sources(published()), []
        for cell in self._cells(sources, "float32"):
            rows, requests = sources.prompts(cell).build(self._sample.of(sources.task(cell.task), cell.seed))
            frames.append(pd.DataFrame(rows).assign(ids=[[*r.context, *r.target] for r in requests], **cell._asdict()))
        return pd.concat(frames, ignore_index=True)[[*CELL, "item", "option", "is_gold", "ids", "target_tokens"]]

    def run(
        self,
        *,
        fresh: bool = False,
        engine: str = "auto",
        device: str = "auto",
        dtype: str = "float32",
        device_map: str | None = None,
    ) -> pd.DataFrame:
        """One row for each option of each item, with `nll` summed over its target.

        Only what is neither published nor stored is scored, unless `fresh`. `device_map="auto"` spreads a model over
        several GPUs.
        """
        return self._plan(
            RunOptions(fresh=fresh, engine=engine, device=device, dtype=dtype, device_map=device_map)
        ).run()

    def _plan(self, options: RunOptions) -> Plan:
        sources = Sources(published())
        return Plan(self._cells(sources, options.dtype), self._sample, sources, options)

    @property
    def _sample(self) -> Sample:
        return Sample(None if self.n_eval == "all" else self.n_eval, self.items)

    def _cells(self, sources: Sources, dtype: str) -> list[Cell]:
        cells: list[Cell] = []
        left_out: dict[str, dict[str, None]] = {}
        for model, method, task, template, name, k, seed in product(
            self.models, self.methods, self.tasks, self.templates, self.variants, self.ks, self.seeds
        ):
            kind = tasks.CATALOGUE[task].kind if task in tasks.CATALOGUE else sources.task(task).kind
            name, k = ("none", 0) if name == "none" or k == 0 else (name, k)
            variant = demonstrations.variant(name)
            if template == "manual" and task not in templates.MANUAL:
                left_out.setdefault("There is no manual template for", {})[task] = None
            elif variant.needs_classes and kind != "classification":
                left_out.setdefault(f"{name} needs classes, so it does not apply to", {})[task] = None
            else:
                chosen = PAPER_METHOD[kind] if method == "paper" else method
                separators = sources.separators(model, chosen) if self.separators == "auto" else self.separators
                default = corpus.BUNDLED if task in tasks.BUNDLED else corpus.NEWS
                text = "" if not variant.needs_corpus else default if self.corpus == "auto" else self.corpus
                cells.append(Cell(model, dtype, task, name, text, template, chosen, separators, k, seed, self.protocol))
        reasons = [f"{reason} {', '.join(names)}." for reason, names in left_out.items()]
        if not cells:
            raise IclError(f"{' '.join(reasons)} Nothing is left to run: choose other tasks.")
        for reason in reasons:
            warn(f"{reason} Those cells are left out.")
        return list(dict.fromkeys(cells))
