"""The tree engine as far as it is shown to be right for a model, and plain scoring beyond that."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from icl.common.errors import IclError, brief, warn
from icl.engines.tree import Pending, TreeScorer
from icl.engines.trie import Branches
from icl.models.architecture import TOLERANCE
from icl.models.memory import is_out_of_memory
from icl.scoring import PlainScorer, Request

FIRST_CHECK = 32  # tokens


def _length(request: Request) -> int:
    return len(request.context) + len(request.target)


class CheckedScorer:
    """Compares the engines when the model is loaded, and again before any prompt longer than those compared so far.

    So a fault that only long prompts show, such as a sliding window, is found without running a model's whole window.
    """

    def __init__(self, model: Any, name: str, window: int | None, fall_back: bool = True) -> None:
        self._model, self._name, self._fall_back = model, name, fall_back
        self._window = window or sys.maxsize
        self.plain, self.tree = PlainScorer(model), TreeScorer(model)
        self.trusted = 0  # the tree engine is right for prompts up to this length
        self._failed = False
        self._check(FIRST_CHECK)

    @property
    def group_size(self) -> int:
        """Tokens that are worth starting at once. Two passes' worth, cut evenly, leaves no pass half empty."""
        return 2 * self.tree.chunk if self.tree.chunk > self.tree.row and not self._failed else 0

    def score(self, requests: Sequence[Request]) -> list[float]:
        return self.start([Branches.of(requests)])() if requests else []

    def start(self, batches: Sequence[Branches]) -> Pending:
        longest = max(batch.longest for batch in batches)
        if longest > self.trusted and not self._failed:
            next_power_of_two = 2 ** (longest - 1).bit_length()
            self._check(next_power_of_two)
        if longest <= self.trusted:
            return self.tree.start(batches)
        if not self._fall_back:
            raise IclError(f"The tree engine is not exact for {self._name} at {longest} tokens. Use engine='auto'.")
        requests = [request for batch in batches for request in batch.requests()]
        short = [request for request in requests if _length(request) <= self.trusted]
        long = [request for request in requests if _length(request) > self.trusted]
        by_tree, plainly = iter(self.tree.score(short)), iter(self.plain.score(long))
        return lambda: [next(by_tree if _length(request) <= self.trusted else plainly) for request in requests]

    def _check(self, length: int) -> None:
        length = min(length, self._window)
        config = self._model.config.get_text_config()
        # Our mask overrides local attention. In half precision the difference could pass for rounding.
        local = min(getattr(config, key, None) or sys.maxsize for key in ("sliding_window", "attention_chunk_size"))
        fault = self._fault(min(length, local)) if local > self.trusted else None
        if not fault:
            self.trusted = min(length, local)
            fault = f"it attends only to the last {local} tokens" if length > local else None
        if fault:
            self._failed = True
            which = f"prompts of over {self.trusted} tokens" if self.trusted else "all prompts"
            if self._fall_back:
                warn(
                    f"The tree engine does not suit {self._name} ({fault}), so {which} are scored plainly, which is "
                    "slower."
                )

    def _fault(self, length: int) -> str | None:
        fault = self._compare(length)
        if fault and self.tree.is_sparse:  # the model's own attention may do what ours does not
            self.tree = TreeScorer(self._model, may_skip=False)
            return self._compare(length)
        return fault

    def _compare(self, length: int) -> str | None:
        """What goes wrong on a tree of random tokens: a long trunk, then enough branches to fill more than a chunk."""
        random = np.random.RandomState(0)

        def ids(n: int) -> tuple[int, ...]:
            return tuple(random.randint(self._model.config.get_text_config().vocab_size, size=n).tolist())

        tail = max(1, min(8, length // 3))
        trunk = ids(max(1, length - 2 * tail))
        chunk = min(self.tree.chunk, self.tree.sizes.chunk, 2 * self.tree.sizes.row)
        branches = chunk // (2 * tail) + 2
        requests = sorted(Request(trunk + ids(tail), ids(tail)) for _ in range(branches))
        sample = [len(requests) // 2, -1] if length <= FIRST_CHECK else [-1]  # late branches stand behind all others
        # A model may treat a whole pass by its last position, as LongRoPE does. A short prompt then differs.
        requests.insert(0, Request(trunk[:tail], ids(tail)))
        sample.append(0)
        expected = np.array(self.plain.score([requests[i] for i in sample]))
        if not np.isfinite(expected).all():
            return "its losses are not finite"
        try:
            found = np.array(self.tree.score(requests, chunk))[sample]
        except Exception as error:  # an architecture may refuse the mask, the positions or the cache in any way
            if is_out_of_memory(error):
                raise
            return f"it fails with: {brief(error)}"
        gap = np.abs(found - expected).max() / tail
        return None if gap <= TOLERANCE[self._model.dtype] else f"its losses differ by {gap:.1g} at {length} tokens"
