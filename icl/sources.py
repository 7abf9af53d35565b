"""The models, tasks and corpora of one run. Each is loaded when first needed, and compared with the manifest."""

from functools import cache

from icl import tasks
from icl.cells import Cell, CellPrompts
from icl.errors import warn
from icl.files import fingerprint
from icl.models.checkpoint import Checkpoint, source
from icl.published import Published
from icl.store import FORMAT
from icl.tasks import corpus
from icl.tasks.corpus import Corpus
from icl.tasks.task import Task


class Sources:
    def __init__(self, published: Published) -> None:
        self.published = published
        self.unlike_published: set[tuple[str, str]] = set()
        self._checkpoint, self._task, self._corpus = cache(Checkpoint), cache(tasks.load), cache(corpus.load)

    def checkpoint(self, model: str, method: str) -> Checkpoint:
        return self._checkpoint(source(model, method))

    def task(self, name: str) -> Task:
        return self._task(name)

    def corpus(self, name: str) -> Corpus | None:
        return self._corpus(name) if name else None

    def separators(self, model: str, method: str) -> str:
        if entry := self.published.manifest["models"].get(model):
            return str(entry["separators"])
        return self.checkpoint(model, method).separators

    def prompts(self, cell: Cell) -> CellPrompts:
        task = self.task(cell.task)
        return CellPrompts(cell, task, self.checkpoint(cell.model, cell.method).vocabulary, self.corpus(cell.corpus))

    def fingerprints(self, cell: Cell) -> dict[tuple[str, str], str]:
        """Of all that a cell is computed from, under the manifest's headings. Data comes first: it fails sooner."""
        found = {("tasks", cell.task): self.task(cell.task).fingerprint}
        if sentences := self.corpus(cell.corpus):
            found["corpora", cell.corpus] = sentences.fingerprint
        return found | {("models", cell.model): self.checkpoint(cell.model, cell.method).fingerprint}

    def identity(self, cell: Cell) -> str:
        """The key of a cell's stored scores. Content stands in for names, so a moved file hits and an edited one misses."""
        fingerprints = self.fingerprints(cell)
        for (heading, name), found in fingerprints.items():
            expected = self.published.manifest[heading].get(name, {}).get("fingerprint", found)
            if found != expected and (heading, name) not in self.unlike_published:
                self.unlike_published.add((heading, name))
                warn(f"Your {name} is not the one behind the published results, so all its cells are scored here.")
        named = cell._replace(model="", corpus="", task=cell.task if tasks.is_named(cell.task) else "")
        return fingerprint(FORMAT, named, *fingerprints.values())

    def may_use_published(self, cell: Cell) -> bool:
        return not self.unlike_published & {("models", cell.model), ("tasks", cell.task), ("corpora", cell.corpus)}
