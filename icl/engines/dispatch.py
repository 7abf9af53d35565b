"""Where one model's batches are scored: in this process, by a server, or on a Ray cluster."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeVar

from icl.common.errors import IclError
from icl.models.checkpoint import Checkpoint
from icl.models.in_memory import Snapshot
from icl.models.options import RunOptions
from icl.models.server import ServedCheckpoint
from icl.scoring import Request, Scorer

T = TypeVar("T")
ITEMS, ITEMS_ON_GPU = 32, 512  # in a batch, which is stored as one file


class Engine(Protocol):
    @property
    def batch_size(self) -> int:
        """Test items in a batch."""
        ...

    def score_batches(self, batches: Iterator[tuple[T, Sequence[Request]]]) -> Iterator[tuple[T, list[float]]]:
        """Each batch's label with its losses, in any order."""
        ...


@dataclass
class OneByOne:
    scorer: Scorer
    batch_size: int = ITEMS

    def score_batches(self, batches: Iterator[tuple[T, Sequence[Request]]]) -> Iterator[tuple[T, list[float]]]:
        for label, requests in batches:
            yield label, self.scorer.score(requests)


@dataclass
class _Pinned:
    """A model in memory, scored in its own dtype whatever PyTorch's settings are."""

    snapshot: Snapshot

    def score(self, requests: Sequence[Request]) -> list[float]:
        from icl.engines.precision import pinned

        with pinned(self.snapshot.model.device):
            return self.snapshot.score(requests)


@contextmanager
def few_collections() -> Iterator[None]:
    """A run makes millions of objects and no cycles, so Python's garbage collector would search them for nothing."""
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, 200_000), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)


@contextmanager
def open_engine(model: Checkpoint | Snapshot, options: RunOptions) -> Iterator[Engine]:
    """Imports wait until here, since torch takes seconds."""
    if isinstance(model, Snapshot):
        if options.engine == "tree":
            raise IclError(f"The tree engine could miss a hook or an edit of {model.name}. Leave out engine.")
        yield OneByOne(_Pinned(model))
    elif isinstance(model, ServedCheckpoint):
        from icl.engines.served import ServedScorer

        yield OneByOne(ServedScorer(model))
    elif options.ray:
        from icl.engines.cluster import Cluster

        with Cluster(model, options) as cluster:
            yield cluster
    else:
        from icl.engines.local import LocalScorer

        yield LocalScorer(model, options)
