"""Sending one model's batches to where they are scored: this process, a server, or a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from icl.prompts.layout import Request
from icl.scoring import Scorer
from icl.scoring.checkpoint import Checkpoint
from icl.scoring.options import RunOptions
from icl.scoring.served import ServedScorer

T = TypeVar("T")
Batches = Callable[[int], Iterator[tuple[T, Sequence[Request]]]]  # from items in a batch to labelled batches
ITEMS, ITEMS_ON_GPU = 32, 256  # in a batch, which is what an interrupted run can lose


def try_server(checkpoint: Checkpoint) -> None:
    """One small request, so that a server that cannot score is refused before any work."""
    if server := checkpoint.source.server:
        encode = checkpoint.vocabulary.encode
        ServedScorer(server).score([Request(encode("Does this"), encode(" work?"))])


def score_all(checkpoint: Checkpoint, options: RunOptions, batches: Batches[T]) -> Iterator[tuple[T, list[float]]]:
    """Each batch's label with its losses, in any order. Imports wait until here, since torch takes seconds."""
    scorer: Scorer
    size = ITEMS
    if checkpoint.source.server:
        scorer = ServedScorer(checkpoint.source.server)
    elif options.ray:
        from icl.scoring.cluster import Cluster

        with Cluster(checkpoint, options) as cluster:
            yield from cluster.score(batches(ITEMS_ON_GPU if cluster.has_gpus else ITEMS))
        return
    else:
        from icl.scoring.loading import choose_device
        from icl.scoring.local import LocalScorer

        scorer = LocalScorer(checkpoint, options)
        size = ITEMS if choose_device(options.device).type == "cpu" else ITEMS_ON_GPU
    for label, requests in batches(size):
        yield label, scorer.score(requests)
