"""A grid of cells: the one object that a user of the package builds."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BeforeValidator, InstanceOf

from icl import tasks
from icl.common.errors import IclError, unknown, warn
from icl.common.parameters import Parameters, Several, Text, Whole, as_list, checked_by, one_of
from icl.prompts import variants
from icl.prompts.cell import CELL, Cell
from icl.prompts.layout import SEPARATORS
from icl.prompts.own_templates import as_template
from icl.prompts.own_variants import own_variant
from icl.prompts.protocols import PROTOCOLS
from icl.prompts.templates import Template
from icl.reading.names import expand
from icl.reading.task import read_task
from icl.runs.cells import Sample, applicable
from icl.runs.limits import check_size, not_too_many
from icl.runs.plan import Plan
from icl.runs.published import published
from icl.runs.sources import Sources
from icl.scoring.names import hub_id, source
from icl.scoring.options import RunOptions
from icl.tasks import corpus
from icl.tasks.task import Task

PerModel = Mapping[str, Mapping[str, Any]]
PAPER_METHOD = {"classification": "channel", "multi-choice": "direct"}


def _expand(given: Any) -> list[str | Task]:
    """Groups become names, and frames and datasets become tasks. Files are read when they are needed."""
    expanded: list[str | Task] = []
    for task in as_list(given):
        if isinstance(task, str | os.PathLike):
            expanded += expand(os.fspath(task))
        else:
            expanded.append(task if isinstance(task, Task) else read_task(task))
    return expanded


def _check_variant(variant: Any) -> None:
    own_variant(variant) if callable(variant) else variants.variant(str(variant))


def _count_or_all(value: Any) -> Any:
    if value != "all" and not (str(value).isdecimal() and int(value) > 0):
        raise ValueError("it should be a whole number above 0, or 'all'")
    return value


class Experiment(Parameters):
    """Every combination of models, tasks, variants, methods, templates, ks and seeds.

    Every argument is a keyword and has a default. A single value stands for a list of one. A combination that does not
    apply to its task is left out, with a warning. One run takes up to 50,000 cells.

    Args:
        models: Hub ids, with or without `@REVISION`, folders, the paper's names such as `gpt2-large`, or served models.
            Default: GPT-2 124M.
        tasks: Names, groups such as `paper`, files, frames, datasets, or what `read_task` returns. Default: `glue-rte`
            and `openbookqa`.
        variants: Names, `correct-0` to `correct-100`, or functions `(demos, rng) -> demos`. Default: `none`, `gold` and
            `random`.
        methods: `direct`, `channel`, or `paper`: channel for classification and direct for multi-choice. Default: the
            first two.
        ks: Numbers of demonstrations. `none` is scored once, as k = 0. Default: 16.
        seeds: Each draws its own demonstrations and items. Default: the paper's 100, 13, 21, 42 and 87.
        n_eval: Test items for each task and seed, drawn in proportion to the classes, or `"all"`. A larger number
            extends the same list. Default: 32.
        items: Exact rows of the evaluation split, in place of `n_eval`.
        kinds: Keeps only the tasks of these kinds, `classification` or `multi-choice`. Default: both.
        templates: `minimal`, the default, `manual`, or `chat`. Or your own: an `icl.Template`, a mapping of its fields,
            or a YAML file that holds them.
        separators: `space`, `newline`, `single-newline`, or by default `auto`, which goes by the model.
        corpus: Sentences for `ood`: `ag_news`, `bundled`, a text file, or by default `auto`, which goes by the task.
        protocol: `revised`, the default, or `authors`, which is their published code token for token.

    Example:
        >>> experiment = icl.Experiment(tasks="six", variants=["gold", "random"], methods="channel")
        >>> experiment.tasks[:2]
        ['glue-mrpc', 'glue-rte']
    """

    models: Several[Annotated[Text, checked_by(source)]] = ["openai-community/gpt2"]
    tasks: Annotated[Several[str | InstanceOf[Task]], BeforeValidator(_expand)] = ["glue-rte", "openbookqa"]
    variants: Several[Annotated[Any, checked_by(_check_variant)]] = ["none", "gold", "random"]
    methods: Several[Annotated[str, one_of("method", "direct", "channel", "paper")]] = ["direct", "channel"]
    ks: Annotated[Several[Whole], BeforeValidator(not_too_many)] = [16]
    seeds: Annotated[Several[Whole], BeforeValidator(not_too_many)] = [100, 13, 21, 42, 87]
    n_eval: Annotated[int | Literal["all"], BeforeValidator(_count_or_all)] = 32
    items: Several[Whole] | None = None
    kinds: Several[Annotated[str, one_of("kind", *PAPER_METHOD)]] = list(PAPER_METHOD)
    templates: Several[Annotated[str | InstanceOf[Template], BeforeValidator(as_template)]] = ["minimal"]
    separators: Annotated[str, one_of("separators", "auto", *SEPARATORS)] = "auto"
    corpus: Text = "auto"
    protocol: Annotated[str, one_of("protocol", *PROTOCOLS)] = "revised"

    def __init__(self, **arguments: Any) -> None:
        """Tells type checkers that arguments need not have their final types: a single value stands for a list."""
        super().__init__(**arguments)
        check_size(self._size())

    def _size(self) -> int:
        """How many cells there are, before those that do not apply are left out."""
        varied = len(set(self.variants) - {"none"}) * len(set(self.ks) - {0})
        has_none = "none" in self.variants or 0 in self.ks
        others = len(self.models) * len(self.tasks) * len(self.methods) * len(self.templates) * len(self.seeds)
        return (varied + has_none) * others

    def replace(self, **changes: Any) -> "Experiment":
        """Copy the experiment with other arguments.

        Args:
            **changes: Any arguments of `Experiment`.

        Returns:
            A new experiment. This one stays as it is.

        Example:
            >>> icl.Experiment().replace(ks=[4, 8]).ks
            [4, 8]
        """
        return Experiment(**dict(self) | changes)

    def prompts(self) -> pd.DataFrame:
        """Build the prompts, which needs the datasets and the tokenizer, but no weights.

        Returns:
            A row for each option of each item. It has the cell, `item`, `option`, `is_gold`, `ids`, and
            `target_tokens`, the number of final ids that are scored.

        Example:
            >>> experiment = icl.Experiment(tasks="bundled-sentiment", variants="gold", methods="direct", n_eval=1)
            >>> experiment.prompts()["target_tokens"].head(2).tolist()
            [1, 1]
        """
        sources, frames = Sources(published()), []
        for cell, sample in wanted([self], sources):
            items = sample.of(sources.task(cell.task), cell.seed)
            rows, requests = sources.prompts(cell).build(items)
            ids = [[*request.context, *request.target] for request in requests]
            frames.append(pd.DataFrame(rows).assign(ids=ids, **cell._asdict()))
        return pd.concat(frames, ignore_index=True)[[*CELL, "item", "option", "is_gold", "ids", "target_tokens"]]

    def run(self, **options: Any) -> pd.DataFrame:
        """Score whatever is neither published nor stored, and return all the experiment's scores.

        Args:
            **options: Where and how to score, as for `icl.run`.

        Returns:
            A row for each option of each item. It has the cell, `kind`, `item`, `option`, `label` (the class, or empty
            in multi-choice), `is_gold`, `nll` (the loss in nats, summed over the target), `target_tokens` and `k_kept`.
            Its `attrs["revisions"]` gives the commit of each model of the Hub.

        Example:
            >>> scores = icl.Experiment(tasks="glue-rte", variants="gold", methods="direct").run()
            >>> len(scores)  # 5 seeds, 32 items, 2 options
            320
        """
        return run(self, **options)

    def _cells(self, sources: Sources, dtype: str) -> Iterator[Cell]:
        """Every combination, whether or not it applies to its task."""
        task_names = [sources.add(task) for task in self.tasks]
        task_names = [name for name in task_names if sources.kind(name) in self.kinds]
        variant_names = [sources.add_variant(variant) for variant in self.variants]
        template_names = [sources.add_template(template) for template in self.templates]
        axes = self.models, self.methods, task_names, template_names, variant_names, self.ks, self.seeds
        for model, method, task, template, variant, k, seed in product(*axes):
            if variant == "none" or k == 0:
                variant, k = "none", 0
            if method == "paper":
                method = PAPER_METHOD[sources.kind(task)]
            separators = self._separators_for(model, method, template, sources)
            text = self._corpus_for(task) if sources.variant(variant).needs_corpus else ""
            yield Cell(model, dtype, task, variant, text, template, method, separators, k, seed, self.protocol)

    def _separators_for(self, model: str, method: str, template: str, sources: Sources) -> str:
        if sources.template(template).chat:
            return "turns"
        return sources.separators(model, method) if self.separators == "auto" else self.separators

    def _corpus_for(self, task: str) -> str:
        if self.corpus != "auto":
            return self.corpus
        return corpus.BUNDLED if task in tasks.BUNDLED else corpus.NEWS


def run(*experiments: Experiment, per_model: PerModel | None = None, **options: Any) -> pd.DataFrame:
    """Run several experiments as one. A cell that they share is scored once.

    Args:
        *experiments: What to run.
        per_model: Arguments that replace the experiments' own for one model, as in `{"gpt-j": {"tasks": "six"}}`.
        **options: Any of these. `fresh=True` ignores stored and published scores. `engine` is `auto`, `tree` or
            `plain`. `device` is `auto`, `cpu`, `cuda` or `mps`. `dtype` is `float32`, `bfloat16` or `float16`.
            `device_map="auto"` spreads a model over several GPUs. `ray` is a Ray cluster's address, or `local`.

    Returns:
        One frame of scores, as `Experiment.run` gives.

    Example:
        >>> experiment = icl.Experiment(tasks="six", methods="channel", seeds=[100, 13, 21])
        >>> scores = icl.run(experiment, experiment.replace(variants="permuted", kinds="classification"))
        >>> scores.groupby("variant")["task"].nunique().to_dict()
        {'gold': 6, 'none': 6, 'permuted': 3, 'random': 6}
    """
    return plan(by_model(experiments, per_model), RunOptions(**options)).run()


def by_model(experiments: Sequence[Experiment], per_model: PerModel | None) -> list[Experiment]:
    """One experiment for each model, with that model's own arguments."""
    if not experiments or not all(isinstance(experiment, Experiment) for experiment in experiments):
        raise IclError("Give one or more experiments, as in icl.run(one, another). For a list, write *experiments.")
    per_model = per_model or {}
    if not isinstance(per_model, Mapping) or not all(isinstance(own, Mapping) for own in per_model.values()):
        raise IclError("per_model should give each model its arguments. Write it as {gpt-j: {tasks: six}}.")
    names = {hub_id(model): model for experiment in experiments for model in experiment.models}
    for name in map(str, per_model):
        if hub_id(name) not in names:  # no refusal, since one parameter file serves sections with different models
            warn(f"{unknown('model in per_model', name, names.values())} Its arguments are not used.")
    own = {hub_id(str(name)): arguments for name, arguments in per_model.items()}
    return [
        experiment.replace(**{"models": [model], **own.get(hub_id(model), {})})
        for experiment in experiments
        for model in experiment.models
    ]


def plan(experiments: Sequence[Experiment], options: RunOptions, sources: Sources | None = None) -> Plan:
    sources = sources or Sources(published())
    return Plan(wanted(experiments, sources, options.dtype), sources, options)


def wanted(experiments: Sequence[Experiment], sources: Sources, dtype: str = "float32") -> list[tuple[Cell, Sample]]:
    """Each cell that applies to its task, with the items to score."""
    check_size(sum(experiment._size() for experiment in experiments))
    entries = []
    for experiment in experiments:
        size = None if experiment.n_eval == "all" else experiment.n_eval
        sample = Sample(size, tuple(experiment.items) if experiment.items else None)
        entries += [(cell, sample) for cell in experiment._cells(sources, dtype)]
    return applicable(list(dict.fromkeys(entries)), sources)
