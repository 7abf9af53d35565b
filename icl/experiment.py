"""A grid of cells: the one object that a user of the package builds."""

import os
from itertools import product
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BeforeValidator, InstanceOf

from icl import demonstrations, tasks, templates
from icl.cells import CELL, Cell
from icl.errors import IclError, warn
from icl.models import served
from icl.own_variants import own_variant
from icl.parameters import Parameters, Several, Text, Whole, as_list, checked_by, one_of
from icl.prompts import SEPARATORS
from icl.protocols import PROTOCOLS
from icl.published import published
from icl.reading.task import read_task
from icl.running import Plan, Sample
from icl.scoring.options import RunOptions
from icl.sources import Sources
from icl.tasks import corpus
from icl.tasks.task import Task

PAPER_METHOD = {"classification": "channel", "multi-choice": "direct"}


def _expand(given: Any) -> list[str | Task]:
    """Groups become names, and frames and datasets become tasks. Files are read when they are needed."""
    expanded: list[str | Task] = []
    for task in as_list(given):
        if isinstance(task, str | os.PathLike):
            expanded += tasks.expand(os.fspath(task))
        else:
            expanded.append(task if isinstance(task, Task) else read_task(task))
    return expanded


def _check_variant(variant: Any) -> None:
    own_variant(variant) if callable(variant) else demonstrations.variant(str(variant))


def _count_or_all(value: Any) -> Any:
    if value != "all" and not (str(value).isdecimal() and int(value) > 0):
        raise ValueError("it should be a whole number above 0, or 'all'")
    return value


class Experiment(Parameters):
    """Every combination of models, tasks, variants, methods, templates, ks and seeds. The manual describes each."""

    models: Several[Annotated[Text, checked_by(served.split)]] = ["openai-community/gpt2"]
    tasks: Annotated[Several[str | InstanceOf[Task]], BeforeValidator(_expand)] = ["glue-rte", "openbookqa"]
    variants: Several[Annotated[Any, checked_by(_check_variant)]] = ["none", "gold", "random"]
    methods: Several[Annotated[str, one_of("method", "direct", "channel", "paper")]] = ["direct", "channel"]
    ks: Several[Whole] = [16]
    seeds: Several[Whole] = [100, 13, 21, 42, 87]
    n_eval: Annotated[int | Literal["all"], BeforeValidator(_count_or_all)] = 32
    items: Several[Whole] | None = None
    templates: Several[Annotated[str, one_of("template", "minimal", "manual")]] = ["minimal"]
    separators: Annotated[str, one_of("separators", "auto", *SEPARATORS)] = "auto"
    corpus: Text = "auto"
    protocol: Annotated[str, one_of("protocol", *PROTOCOLS)] = "revised"

    def __init__(self, **arguments: Any) -> None:
        """Tells type checkers that arguments need not have their final types: a single value stands for a list."""
        super().__init__(**arguments)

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
        ray: str | None = None,
    ) -> pd.DataFrame:
        """One row for each option of each item, with `nll` summed over its target.

        Only what is neither published nor stored is scored, unless `fresh`. `device_map="auto"` spreads a model over
        several GPUs. `ray` is a Ray cluster's address, or "local".
        """
        where: dict[str, Any] = {"device": device, "device_map": device_map} | ({"ray": ray} if ray else {})
        return self._plan(RunOptions(fresh=fresh, engine=engine, dtype=dtype, **where)).run()

    def _plan(self, options: RunOptions, sources: Sources | None = None, may_be_empty: bool = False) -> Plan:
        sources = sources or Sources(published())
        return Plan(self._cells(sources, options.dtype, may_be_empty), self._sample, sources, options)

    def _but(self, **changes: Any) -> "Experiment":
        return Experiment(**dict(self) | changes)

    @property
    def _sample(self) -> Sample:
        return Sample(None if self.n_eval == "all" else self.n_eval, self.items)

    def _cells(self, sources: Sources, dtype: str, may_be_empty: bool = False) -> list[Cell]:
        cells: list[Cell] = []
        left_out: dict[str, dict[str, None]] = {}
        for model, method, task, template, name, k, seed in product(
            self.models,
            self.methods,
            map(sources.add, self.tasks),
            self.templates,
            map(sources.add_variant, self.variants),
            self.ks,
            self.seeds,
        ):
            kind = sources.kind(task)
            name, k = ("none", 0) if name == "none" or k == 0 else (name, k)
            variant = sources.own_variants.get(name) or demonstrations.variant(name)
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
        if not (cells or may_be_empty):
            raise IclError(f"{' '.join(reasons)} Nothing is left to run: choose other tasks.")
        for reason in reasons:
            warn(f"{reason} Those cells are left out.")
        return list(dict.fromkeys(cells))
