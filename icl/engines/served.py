"""Scoring through a server, several requests at a time."""

from collections.abc import Sequence
from multiprocessing.pool import ThreadPool

from icl.models.server import CONCURRENCY, ServedCheckpoint
from icl.scoring import Request


class ServedScorer:
    def __init__(self, checkpoint: ServedCheckpoint) -> None:
        self._checkpoint, self._client = checkpoint, checkpoint.client

    def score(self, requests: Sequence[Request]) -> list[float]:
        with ThreadPool(CONCURRENCY) as pool:  # nothing waits for its threads, so Ctrl-C ends a stalled run at once
            losses = list(pool.imap(self._nll, requests))
        self._checkpoint.confirm_unchanged()  # after every batch, since a retry outlasts a restart
        return losses

    def _nll(self, request: Request) -> float:
        return sum(self._client.losses(request.context + request.target, first=len(request.context)))
