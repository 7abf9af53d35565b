"""The models, tasks and corpora of one run. Each is loaded when first needed, and compared with the manifest."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from icl import tasks
from icl.common.errors import IclError, warn
from icl.common.files import fingerprint
from icl.prompts import variants
from icl.prompts.cell import Cell, CellPrompts
from icl.prompts.own_variants import VariantFunction, own_variant
from icl.prompts.protocols import PROTOCOLS
from icl.prompts.templates import TEMPLATES, Template
from icl.prompts.variants import Variant
from icl.prompts.vocabulary import Vocabulary
from icl.reading.names import load_corpus, load_task
from icl.runs import older_rules
from icl.runs.published import Published
from icl.runs.store import FORMAT
from icl.scoring.address import SPARE_TOKENS
from icl.scoring.checkpoint import Checkpoint, hub_id, source
from icl.tasks import catalogue
from icl.tasks.corpus import Corpus
from icl.tasks.task import Kind, Task


class Sources:
    def __init__(self, published: Published, download_weights: bool = True) -> None:
        self.published, self._download_weights = published, download_weights
        self.unlike_published: set[tuple[str, str]] = set()
        self._checkpoint, self._corpus = cache(Checkpoint), cache(load_corpus)
        self._tasks: dict[str, Task] = {}
        self.own_variants: dict[str, Variant] = {}
        self._functions: dict[str, VariantFunction] = {}
        self._templates = dict(TEMPLATES)
        self._own_prompts: dict[Cell, CellPrompts] = {}

    def checkpoint(self, model: str, method: str) -> Checkpoint:
        found = source(model, method)
        name = self.published.name_of(model)
        if found.revision and name != hub_id(model):  # the cache knows a commit only by its whole name
            found = replace(found, revision=self.published.manifest["models"][name]["revision"])
        return self._checkpoint(found)

    def add(self, task: Task | str) -> str:
        """Make a task known by its name, and return that name."""
        if isinstance(task, str):
            return task
        task = catalogue.swap_if_inverted(task)  # back to the authors' labels, which are the protocol's to correct
        if self._tasks.setdefault(task.name, task).fingerprint != task.fingerprint:
            raise IclError(f"Two different tasks are both named {task.name}. Run them in separate experiments.")
        self._compare_with_published("tasks", task.name, task.fingerprint)
        return task.name

    def task(self, name: str) -> Task:
        if name not in self._tasks:
            self._tasks[name] = load_task(name)
        return self._tasks[name]

    def kind(self, name: str) -> Kind:
        """A task's kind, without fetching a dataset."""
        return tasks.CATALOGUE[name].kind if name in tasks.CATALOGUE else self.task(name).kind

    def corpus(self, name: str) -> Corpus | None:
        return self._corpus(name) if name else None

    def separators(self, model: str, method: str) -> str:
        if entry := self.published.manifest["models"].get(self.published.name_of(model)):
            return str(entry["separators"])
        return self.checkpoint(model, method).separators

    def add_variant(self, variant: VariantFunction | str) -> str:
        """Make a variant known by its name, and return that name."""
        if isinstance(variant, str):
            return variant
        name, self.own_variants[name] = own_variant(variant)
        if self._functions.setdefault(name, variant) is not variant:
            raise IclError(f"Two different variants are both named {name}. Rename one of the functions.")
        return name

    def variant(self, name: str) -> Variant:
        return self.own_variants.get(name) or variants.variant(name)

    def add_template(self, template: Template | str) -> str:
        """Make a template known by its name, and return that name."""
        if isinstance(template, str):
            return template
        if self._templates.setdefault(template.name, template) != template:
            raise IclError(f"Two different templates are both named {template.name}. Rename one.")
        return template.name

    def template(self, name: str) -> Template:
        return self._templates[name]

    def vocabulary(self, cell: Cell) -> Vocabulary:
        checkpoint = self.checkpoint(cell.model, cell.method)
        return checkpoint.chat_vocabulary if self.template(cell.template).chat else checkpoint.vocabulary

    def prompts(self, cell: Cell) -> CellPrompts:
        if cell in self._own_prompts:
            return self._own_prompts[cell]
        task, own = self.task(cell.task), self.own_variants.get(cell.variant)
        template, corpus = self.template(cell.template), self.corpus(cell.corpus)
        prompts = CellPrompts(cell, task, self.vocabulary(cell), corpus, own, template)
        if own:  # a user's function is called once, since a second call might give something else
            self._own_prompts[cell] = prompts
        return prompts

    def ingredients(self, cell: Cell) -> Iterator[tuple[str, str, Callable[[], str]]]:
        """What a cell is computed from: the manifest's heading, the name, and a function that gives the fingerprint."""
        yield "tasks", cell.task, lambda: self.task(cell.task).fingerprint
        if cell.corpus:
            yield "corpora", cell.corpus, lambda: self._corpus(cell.corpus).fingerprint
        checkpoint = self.checkpoint(cell.model, cell.method)
        # Weights that are not here have no stored scores either, so an estimate can do without them.
        if self._download_weights or checkpoint.has_weights:
            yield "models", self.published.name_of(cell.model), lambda: checkpoint.fingerprint

    def fingerprints(self, cell: Cell) -> dict[tuple[str, str], str]:
        return {(heading, name): find() for heading, name, find in self.ingredients(cell)}

    def identity(self, cell: Cell) -> str:
        """The key of a cell's stored scores. Content stands for names: a moved file hits, an edited one misses."""
        fingerprints = self.fingerprints(cell)
        for (heading, name), found in fingerprints.items():
            self._compare_with_published(heading, name, found)
        named = cell._replace(model="", corpus="", task=cell.task if tasks.is_named(cell.task) else "")
        template = self.template(cell.template)
        if template.name not in ("minimal", "manual"):
            named = named._replace(template=template.fingerprint)
        more: list[object] = []
        if cell.variant in self.own_variants:  # known by what it makes, so no edit to its code can go unseen
            more.append([(d.input, d.output) for d in self.prompts(cell).demos])
        if template.chat:
            more.append(self.vocabulary(cell).chat_fingerprint)
        if not tasks.is_named(cell.task) and older_rules.were_capped(self.prompts(cell)):
            more.append("long examples")
        if self._fills_a_server(cell):
            more.append(SPARE_TOKENS)
        return fingerprint(FORMAT, named, *fingerprints.values(), *more)

    def _fills_a_server(self, cell: Cell) -> bool:
        if not self.checkpoint(cell.model, cell.method).source.server:
            return False
        window, cut_at = self.vocabulary(cell).window, PROTOCOLS[cell.protocol].cut_left_at
        if not window or (cut_at and window >= cut_at):
            return False
        return older_rules.would_use(self.prompts(cell), SPARE_TOKENS - 1)

    def _compare_with_published(self, heading: str, name: str, found: str) -> None:
        entry = self.published.manifest[heading].get(name, {})
        if found == entry.get("fingerprint", found) or (heading, name) in self.unlike_published:
            return
        self.unlike_published.add((heading, name))
        remedy = f" To use that one, write {name}@{entry['revision']}." if entry.get("revision") else ""
        warn(f"Your {name} is not the one behind the published results, so all its cells are scored here.{remedy}")

    def may_use_published(self, cell: Cell) -> bool:
        used = {("models", self.published.name_of(cell.model)), ("tasks", cell.task), ("corpora", cell.corpus)}
        return not used & self.unlike_published
