"""Scoring through a server, several requests at a time."""

import multiprocessing
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.pool import ThreadPool

from icl.models.server import CONCURRENCY, ServedCheckpoint
from icl.scoring import Request


class ServedScorer:
    def __init__(self, checkpoint: ServedCheckpoint) -> None:
        self._checkpoint, self._client = checkpoint, checkpoint.client

    def score(self, requests: Sequence[Request]) -> list[float]:
        losses: list[float] = []
        with ThreadPool(CONCURRENCY) as pool:  # nothing waits for its threads, so Ctrl-C ends a stalled run at once
            answers = pool.imap(self._nll, requests)
            while len(losses) < len(requests):
                with suppress(multiprocessing.TimeoutError):  # an endless wait would miss a signal to another thread
                    losses.append(answers.next(timeout=0.2))
        self._checkpoint.confirm_unchanged()  # after every batch, since a retry outlasts a restart
        return losses

    def _nll(self, request: Request) -> float:
        return sum(self._client.losses(request.context + request.target, first=len(request.context)))
