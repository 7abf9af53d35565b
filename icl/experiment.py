"""Step 6: a grid of cells, and running it. Each cell becomes a job, which finds its scores or has them made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import product
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BeforeValidator, InstanceOf
from tqdm import tqdm

from icl import arguments, notes
from icl.arguments import GivenModel, GivenTask
from icl.cells import CELL, SCORES, Cell
from icl.chat import ChatLayout
from icl.common.errors import IclError, unknown, warn
from icl.common.parameters import (
    Parameters,
    Several,
    Text,
    Whole,
    checked_by,
    name_of,
    names_or_functions,
    one_of,
)
from icl.engines.dispatch import few_collections, open_engine
from icl.models.checkpoint import Checkpoint
from icl.models.in_memory import Model, Snapshot
from icl.models.names import hub_id, source
from icl.models.options import RunOptions
from icl.models.server import ServedCheckpoint
from icl.prompts import SEPARATORS, Layout, Prompts
from icl.protocols import PROTOCOLS
from icl.scoring import Request
from icl.selections import Selection, selection_named
from icl.store.finding import UNSTORED, Finder
from icl.store.published import Ingredient, Published, published
from icl.store.rows import Rows, gather
from icl.store.scores import Store
from icl.tasks import Corpus, Task
from icl.templates import MANUAL, TEMPLATES, Template, as_template
from icl.variants import Variant, variant_named

PerModel = Mapping[str, Mapping[str, Any]]
PAPER_METHOD = {"classification": "channel", "multi-choice": "direct"}
_BAR = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} tokens, {remaining} left"


class Experiment(Parameters):
    """Every combination of models, tasks, selections, variants, methods, templates, ks and seeds.

    Every argument is a keyword and has a default. A single value stands for a list of one. A combination that does not
    apply to its task is left out, with a warning. One run takes up to 50,000 cells.

    Args:
        models: Hub ids, with or without `@REVISION`, folders, adapters, the paper's names such as `gpt2-large`, served
            models, or an `icl.Model`. Default: GPT-2 124M.
        tasks: Names, groups such as `paper` or `classic`, datasets of the Hub as `hf:ID[:CONFIG]`, files, frames,
            datasets, or what `read_task` returns. Default: `glue-rte` and `openbookqa`.
        selections: `sampled`, the default, `balanced`, `nearest`, or functions `(pool, text, k, rng) -> demos`.
        variants: Names, `correct-0` to `correct-100`, or functions `(demos, rng) -> demos`. A mapping such as
            `{"loud": shouted}` names functions, here and in `selections`. Default: `none`, `gold` and `random`.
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

    models: Several[Annotated[Text, checked_by(source)] | InstanceOf[Model]] = ["openai-community/gpt2"]
    tasks: Annotated[Several[str | InstanceOf[Task]], BeforeValidator(arguments.expand_tasks)] = [
        "glue-rte",
        "openbookqa",
    ]
    selections: Annotated[Several[Any], names_or_functions("selection", selection_named)] = ["sampled"]
    variants: Annotated[Several[Any], names_or_functions("variant", variant_named)] = ["none", "gold", "random"]
    methods: Several[Annotated[str, one_of("method", "direct", "channel", "paper")]] = ["direct", "channel"]
    ks: Annotated[Several[Whole], BeforeValidator(arguments.not_too_many)] = [16]
    seeds: Annotated[Several[Whole], BeforeValidator(arguments.not_too_many)] = [100, 13, 21, 42, 87]
    n_eval: Annotated[int | Literal["all"], BeforeValidator(arguments.count_or_all)] = 32
    items: Several[Whole] | None = None
    kinds: Several[Annotated[str, one_of("kind", *PAPER_METHOD)]] = list(PAPER_METHOD)
    templates: Several[Annotated[str | InstanceOf[Template], BeforeValidator(as_template)]] = ["minimal"]
    separators: Annotated[str, one_of("separators", "auto", *SEPARATORS)] = "auto"
    corpus: Text = "auto"
    protocol: Annotated[str, one_of("protocol", *PROTOCOLS)] = "revised"

    def __init__(self, **given: Any) -> None:
        """Tells type checkers that arguments need not have their final types: a single value stands for a list."""
        super().__init__(**given)
        arguments.check_size(self.size)

    @property
    def size(self) -> int:
        """How many cells there are, before those that do not apply are left out."""
        varied = len(set(self.variants) - {"none"}) * len(set(self.ks) - {0})
        has_none = "none" in self.variants or 0 in self.ks
        others = len(self.models) * len(self.tasks) * len(self.methods) * len(self.templates) * len(self.seeds)
        return (varied + has_none) * len(self.selections) * others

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

    def prompts(self, text: bool = False) -> pd.DataFrame:
        """Build the prompts, which needs the datasets and the tokenizer, but no weights.

        Args:
            text: Adds `input`, the test item's own text, and `text`, the whole prompt as decoded from `ids`.

        Returns:
            A row for each option of each item. It has the cell, `item`, `option`, `is_gold`, `ids`, and
            `target_tokens`, the number of final ids that are scored.

        Example:
            >>> experiment = icl.Experiment(tasks="bundled-sentiment", variants="gold", methods="direct", n_eval=1)
            >>> experiment.prompts()["target_tokens"].head(2).tolist()
            [1, 1]
        """
        frames = []
        for job in jobs_of([self]):
            rows, requests = job.prompts.build(job.items)
            frame = pd.DataFrame(rows).assign(**job.cell._asdict())
            frame["ids"] = [[*request.context, *request.target] for request in requests]
            frame = frame[[*CELL, "item", "option", "is_gold", "ids", "target_tokens"]]
            if text:
                frame["input"] = [job.task.test[item].input for item in frame["item"]]
                frame["text"] = frame["ids"].map(job.prompts.tokenizer.decode)
            frames.append(frame)
        return pd.concat(frames, ignore_index=True)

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
    with few_collections():
        return Plan(by_model(experiments, per_model), RunOptions(**options)).run()


def by_model(experiments: Sequence[Experiment], per_model: PerModel | None) -> list[Experiment]:
    """One experiment for each model, with that model's own arguments."""
    if not experiments or not all(isinstance(experiment, Experiment) for experiment in experiments):
        raise IclError("Give one or more experiments, as in icl.run(one, another). For a list, write *experiments.")
    per_model = per_model or {}
    if not isinstance(per_model, Mapping) or not all(isinstance(own, Mapping) for own in per_model.values()):
        raise IclError("per_model should give each model its arguments. Write it as {gpt-j: {tasks: six}}.")
    names = {hub_id(name): name for experiment in experiments for name in map(name_of, experiment.models)}
    for name in map(str, per_model):
        if hub_id(name) not in names:  # no refusal, since one parameter file serves sections with different models
            warn(f"{unknown('model in per_model', name, names.values())} Its arguments are not used.")
    own = {hub_id(str(name)): changes for name, changes in per_model.items()}
    return [
        experiment.replace(**{"models": [model], **own.get(hub_id(name_of(model)), {})})
        for experiment in experiments
        for model in experiment.models
    ]


# From the grid to jobs.


@dataclass(frozen=True)
class Sample:
    """Which evaluation rows to score: exact `items`, or else the first `size` of a seed's list (None: all of it)."""

    size: int | None
    items: tuple[int, ...] | None

    def of(self, task: Task, seed: int) -> list[int]:
        if self.items and max(self.items) >= len(task.test):
            raise IclError(f"{task.name} has no item {max(self.items)}. Choose items from 0 to {len(task.test) - 1}.")
        return list(self.items) if self.items else task.item_order(seed)[: self.size]

    def among(self, scores: np.ndarray, split_size: int) -> list[int] | None:
        """The same rows, read from the ranks of published scores. None if those do not hold them all."""
        by_rank = scores["rank"].argsort()
        ranked: list[int] = pd.unique(scores["item"][by_rank]).tolist()
        if self.items:
            return list(self.items) if set(self.items) <= set(ranked) else None
        return ranked[: self.size] if len(ranked) >= min(self.size or split_size, split_size) else None


@dataclass(eq=False)
class Job:
    """One cell, with the objects that it names. Published scores need no data, so that is loaded on first use."""

    cell: Cell
    sample: Sample
    model: Checkpoint | Snapshot
    data: GivenTask
    selection: Selection
    variant: Variant
    template: Template
    load_corpus: Callable[[], Corpus]
    rows: Rows = field(default_factory=lambda: Rows([]))  # its scores so far
    keys: dict[str, list[int]] = field(default_factory=dict)  # in the store, each with its items

    @property
    def task(self) -> Task:
        return self.data.task

    @cached_property
    def items(self) -> list[int]:
        return self.sample.of(self.task, self.cell.seed)

    @cached_property
    def prompts(self) -> Prompts:
        task, is_chat = self.task, self.template.chat
        tokenizer = self.model.chat_tokenizer if is_chat else self.model.tokenizer
        layout = (ChatLayout if is_chat else Layout).of(self.cell, task, tokenizer, self.template)
        return Prompts(self.cell, task, tokenizer, layout, self.selection, self.variant, self.load_corpus)

    @property
    def is_served(self) -> bool:
        return isinstance(self.model, ServedCheckpoint)

    def ingredients(self, book: Published) -> dict[Ingredient, Callable[[], str]]:
        """What the cell is computed from, as the manifest names it, each with a way to get its fingerprint."""
        model = self.model
        found = {("tasks", self.cell.task if self.data.is_built_in else ""): lambda: self.task.fingerprint}
        if self.cell.corpus:
            found["corpora", self.cell.corpus] = lambda: self.load_corpus().fingerprint
        if isinstance(model, Checkpoint):
            found["models", book.name_of(self.cell.model)] = lambda: model.fingerprint
        return found

    def objection(self) -> tuple[str, str] | None:
        """Why the cell does not apply, in words that its task's name completes, and what to choose otherwise."""
        cell = self.cell
        if cell.template == "manual" and not (self.data.is_built_in and cell.task in MANUAL):
            return "There is no manual template for", "other tasks"
        if self.variant.needs_classes and self.data.kind != "classification":
            return f"{cell.variant} needs classes, so it does not apply to", "other tasks"
        if self.selection.needs_classes and self.data.kind != "classification":
            return f"{cell.selection} needs classes, so it does not apply to", "other tasks"
        if self.data.is_built_in and cell.corpus == cell.task:
            return f"The corpus of {cell.variant} is the very texts of", "another corpus"
        if self.template.chat and cell.method == "channel":
            return "A chat model writes answers, not inputs, so chat has no channel method for", "methods='direct'"
        if self.template.chat and self.variant.unpaired:
            return f"A chat's turns come in pairs, so {cell.variant} has no meaning in chat for", "other variants"
        return None


def jobs_of(experiments: Sequence[Experiment], dtype: str = "float32", book: Published | None = None) -> list[Job]:
    """A job for each cell that applies to its task. The others are left out aloud."""
    arguments.check_size(sum(experiment.size for experiment in experiments))
    for axis in ("models", "tasks", "selections", "variants", "templates"):
        given = [one for experiment in experiments for one in getattr(experiment, axis)]
        arguments.check_names(axis, given)
    # Experiments that name the same thing share one object, so that it is loaded once.
    open_model = cache(partial(GivenModel, book=book or published()))
    open_task, load_corpus = cache(GivenTask), cache(arguments.load_corpus)

    jobs: dict[tuple[Cell, Sample], Job] = {}
    for grid in experiments:
        sample = Sample(None if grid.n_eval == "all" else grid.n_eval, tuple(grid.items) if grid.items else None)
        data = [task for task in map(open_task, grid.tasks) if task.kind in grid.kinds]
        templates = [TEMPLATES[one] if isinstance(one, str) else one for one in grid.templates]
        selections = map(arguments.as_selection, grid.selections)
        axes = map(open_model, grid.models), grid.methods, data, templates, selections, grid.variants, grid.ks
        for model, method, task, template, selection, given_variant, k in product(*axes):
            if given_variant == "none" or k == 0:
                given_variant, k = "none", 0
            if method == "paper":
                method = PAPER_METHOD[task.kind]
            variant = arguments.as_variant(given_variant, grid.protocol)
            weights, corpus = model.for_method(method), task.corpus_name(grid.corpus)
            for seed in grid.seeds:
                cell = Cell(
                    model=model.name,
                    dtype=weights.precision(dtype),
                    task=task.name,
                    variant=name_of(given_variant),
                    corpus=corpus if variant.needs_corpus else "",
                    template=template.name,
                    method=method,
                    separators="turns" if template.chat else model.separators(grid.separators),
                    k=k,
                    seed=seed,
                    protocol=grid.protocol,
                    selection=selection.name,
                )
                jobs[cell, sample] = Job(
                    cell, sample, weights, task, selection, variant, template, partial(load_corpus, corpus)
                )
    return _applicable(list(jobs.values()))


def _applicable(jobs: list[Job]) -> list[Job]:
    kept = []
    left_out: dict[tuple[str, str], list[str]] = {}
    for job in jobs:
        if objection := job.objection():
            left_out.setdefault(objection, []).append(job.cell.task)
        else:
            kept.append(job)
    reasons = [f"{reason} {', '.join(dict.fromkeys(names))}." for (reason, _), names in left_out.items()]
    if not kept:
        cause = " ".join(reasons) or "No task is of the kind that is needed."
        remedy = " or ".join(dict.fromkeys(remedy for _, remedy in left_out)) or "other tasks"
        raise IclError(f"{cause} Nothing is left to run: choose {remedy}.")
    for template in dict.fromkeys(job.template for job in kept if job.template.words):
        template.check_words(job.task for job in kept if job.template == template)
    for reason in reasons:
        warn(f"{reason} Those cells are left out.")
    return kept


# From jobs to scores.

Batch = tuple[Job, str, dict[str, list[Any]]]  # a job, one of its keys, and columns that wait for their losses


class Plan:
    """Finds what is published or stored, and so what is left to score. Making a plan scores nothing."""

    def __init__(
        self,
        experiments: Sequence[Experiment],
        options: RunOptions,
        book: Published | None = None,
        download_weights: bool = True,
    ) -> None:
        book = book or published()
        self.options, self.store = options, Store()
        self.jobs = jobs_of(experiments, options.dtype, book)
        self._finder = Finder(book, self.store, options.fresh, download_weights)
        self._finder.find(self.jobs)

    def _by_model(self) -> dict[Checkpoint | Snapshot, list[Job]]:
        """The unfinished jobs. Those that differ only in k are neighbours, since their prompts begin alike."""
        by_model: dict[Checkpoint | Snapshot, list[Job]] = {}
        for job in sorted(self.jobs, key=lambda job: (job.cell._replace(k=0), job.cell.k)):
            if job.rows.missing:
                by_model.setdefault(job.model, []).append(job)
        return by_model

    def tokens_left(self, job: Job) -> int:
        if not (missing := job.rows.missing):
            return 0
        one_by_one = job.is_served or isinstance(job.model, Snapshot) or self.options.engine == "plain"
        return job.prompts.tokens(missing, shared=not one_by_one)

    def _tokens_per_item(self, jobs: list[Job]) -> dict[Job, float]:
        """For the progress bar. Counting takes a while, and one seed is a good enough guide to the others."""
        alike = {job: (job.cell._replace(seed=0), len(job.rows.missing)) for job in jobs}
        one_of_each = {kind: job for job, kind in alike.items()}
        counted = {kind: self.tokens_left(job) / len(job.rows.missing) for kind, job in one_of_each.items()}
        return {job: counted[kind] for job, kind in alike.items()}

    def run(self) -> pd.DataFrame:
        scores = self.complete()[SCORES]
        one_of_each = {job.cell.model: job for job in self.jobs}
        revisions = {model: self._finder.revision(job) for model, job in one_of_each.items()}
        scores.attrs["revisions"] = {model: commit for model, commit in revisions.items() if commit}
        return scores

    def complete(self) -> pd.DataFrame:
        """All the scores, in the columns that are stored."""
        if by_model := self._by_model():
            self._score(by_model)
        for job in self.jobs:
            vars(job).pop("prompts", None)  # they take more memory than the scores, and are done with
        scores = gather([job.cell for job in self.jobs], [job.rows for job in self.jobs])
        notes.note_cuts(scores)
        notes.note_lost_demonstrations(scores)
        notes.note_ties((job.cell, job.task, job.rows.in_order()) for job in self.jobs if job.keys)
        return scores

    def _score(self, by_model: dict[Checkpoint | Snapshot, list[Job]]) -> None:
        """Each batch is stored as it ends, so that a run that is stopped loses little."""
        if any(isinstance(model, Checkpoint) for model in by_model):
            self.store.check_writable()
        per_item = self._tokens_per_item([job for jobs in by_model.values() for job in jobs])
        total = sum(tokens * len(job.rows.missing) for job, tokens in per_item.items())
        with tqdm(total=total, desc="Scoring", unit_scale=True, bar_format=_BAR, smoothing=0.05, delay=0.001) as bar:
            for model, jobs in by_model.items():
                with open_engine(model, self.options) as engine:
                    for (job, key, columns), nll in engine.score_batches(_batches(jobs, engine.batch_size)):
                        _check_finite(job.cell, nll)
                        of_cell = {name: pa.repeat(value, len(nll)) for name, value in job.cell._asdict().items()}
                        scores = pa.table(of_cell | columns | {"nll": nll})
                        if key != UNSTORED:
                            self.store.keep(key, scores)
                        job.rows.add(scores, job.keys[key])
                        bar.update(min(per_item[job] * len(set(columns["item"])), total - bar.n))


def _batches(jobs: list[Job], size: int) -> Iterator[tuple[Batch, list[Request]]]:
    for job in jobs:
        missing = set(job.rows.missing)
        rank = {item: i for i, item in enumerate(job.task.item_order(job.cell.seed))}
        for key, items in job.keys.items():
            items = [item for item in items if item in missing]
            for start in range(0, len(items), size):
                rows, requests = job.prompts.build(items[start : start + size])
                columns = {name: [row[name] for row in rows] for name in rows[0]}
                yield (job, key, columns | {"rank": [rank[item] for item in columns["item"]]}), requests


def _check_finite(cell: Cell, nll: list[float]) -> None:
    if not np.isfinite(nll).all():
        remedy = "Check its weights." if cell.dtype == "float32" else "Try dtype='float32' or 'bfloat16'."
        raise IclError(f"{cell.model} gave a loss that is not a number, with dtype {cell.dtype}. {remedy}")
