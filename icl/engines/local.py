"""Scoring in this process. The last model stays loaded, so that a notebook's second run does not load it again."""

import hashlib
import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, NamedTuple, TypeVar

from icl.common.errors import IclError
from icl.engines import head, precision
from icl.engines.checked import CheckedScorer
from icl.engines.dispatch import ITEMS, ITEMS_ON_GPU
from icl.engines.tree import Pending
from icl.engines.trie import Branches
from icl.models import architecture
from icl.models.checkpoint import Checkpoint
from icl.models.loading import choose_device, load_model
from icl.models.memory import is_out_of_memory
from icl.models.options import RunOptions
from icl.scoring import Ids, PlainScorer, Request

T = TypeVar("T")


class _Plain(PlainScorer):
    """Plain scoring, called as `CheckedScorer` is."""

    group_size = 0

    def start(self, batches: Sequence[Branches]) -> Pending:
        losses = self.score([request for batch in batches for request in batch.requests()])
        return lambda: losses


_loaded: dict[object, CheckedScorer | _Plain] = {}


def load_scorer(checkpoint: Checkpoint, options: RunOptions) -> CheckedScorer | _Plain:
    model = load_model(checkpoint, options)
    head.give_float32(model)
    if architecture.sees_ahead(model):
        raise architecture.masked(checkpoint.source.repo)
    if options.engine == "plain":
        return _Plain(model)
    return CheckedScorer(model, checkpoint.source.repo, checkpoint.tokenizer.window, fall_back=options.engine == "auto")


def _packed(ids: Ids) -> bytes:
    return struct.pack(f"{len(ids)}i", *ids)


def _digests(batch: Branches) -> list[bytes]:
    """For each request, of all its tokens, wherever the trunk ends."""
    of_trunk, digests = hashlib.blake2b(_packed(batch.trunk), digest_size=16), []
    for context, target in batch.tails:
        of_request = of_trunk.copy()
        of_request.update(_packed((*context, -1, *target)))
        digests.append(of_request.digest())
    return digests


class _Batch(NamedTuple, Generic[T]):
    label: T
    digests: list[bytes]  # of all its requests
    new_digests: list[bytes]  # of those that no earlier batch has asked
    new: Branches


class LocalScorer:
    """Keeps a GPU busy: small batches share its passes, and it works on one group while the next is built."""

    def __init__(self, checkpoint: Checkpoint, options: RunOptions) -> None:
        self._checkpoint, self._device = checkpoint, choose_device(options.device)
        self._options = options.model_copy(update={"fresh": False, "ray": None})  # neither changes what is loaded
        self.batch_size = ITEMS if self._device.type == "cpu" else ITEMS_ON_GPU
        self._known: dict[bytes, float] = {}  # with no demonstrations, seeds that draw one item ask the same thing

    def score(self, requests: Sequence[Request]) -> list[float]:
        [(_, losses)] = self.score_batches(iter([(None, requests)]))
        return losses

    def score_batches(self, batches: Iterator[tuple[T, Sequence[Request]]]) -> Iterator[tuple[T, list[float]]]:
        with self._scoring():
            scorer = self._load()
        running: list[tuple[list[_Batch[T]], Pending]] = []
        for group in self._groups(batches, scorer):
            new = [batch.new for batch in group if batch.new_digests]
            with self._scoring():
                running.append((group, scorer.start(new) if new else list))
            if len(running) > 1 or not scorer.group_size:  # a CPU has finished already
                yield from self._finish(*running.pop(0))
        for group, pending in running:
            yield from self._finish(group, pending)

    def _groups(
        self, batches: Iterator[tuple[T, Sequence[Request]]], scorer: CheckedScorer | _Plain
    ) -> Iterator[list[_Batch[T]]]:
        group: list[_Batch[T]] = []
        tokens = 0
        for label, requests in batches:
            whole = Branches.of(requests)
            digests = _digests(whole)
            new = {key: tail for key, tail in zip(digests, whole.tails, strict=True) if key not in self._known}
            self._known.update(dict.fromkeys(new, math.nan))  # until this group is finished, which is before the next
            group.append(_Batch(label, digests, list(new), Branches(whole.trunk, list(new.values()))))
            tokens += group[-1].new.tokens + len(requests)  # known requests count a little, so that a group ends
            if tokens >= scorer.group_size:
                yield group
                group, tokens = [], 0
        if group:
            yield group

    def _finish(self, group: list[_Batch[T]], pending: Pending) -> Iterator[tuple[T, list[float]]]:
        self._known.update(zip((key for batch in group for key in batch.new_digests), pending(), strict=True))
        self._checkpoint.confirm_unchanged()  # every time, since loaded weights may be a view of their file
        for batch in group:
            yield batch.label, [self._known[key] for key in batch.digests]

    def _load(self) -> CheckedScorer | _Plain:
        key = self._checkpoint.fingerprint, self._checkpoint.versions, self._options
        if key not in _loaded:
            _loaded.clear()
            self._checkpoint.confirm_unchanged()
            _loaded[key] = load_scorer(self._checkpoint, self._options)
        return _loaded[key]

    @contextmanager
    def _scoring(self) -> Iterator[None]:
        try:
            with precision.pinned(self._device):
                yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise IclError(
                f"{self._checkpoint.source.repo} does not fit in the device's memory.\n"
                "Try dtype='bfloat16', or device_map='auto' to spread it over several GPUs."
            ) from error
