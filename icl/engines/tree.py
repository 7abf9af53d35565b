"""The tree engine: every token of the token tree goes through the model once."""

import inspect
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch

from icl.engines import head, sparse
from icl.engines.kernels import kernels_for
from icl.engines.passes import Pass, PathCache, even_parts, passes_over, tree_mask
from icl.engines.trie import Branches, Ints, TokenTree
from icl.models.memory import is_out_of_memory, keep_freed_memory
from icl.scoring import Ids, Request, common_length

Pending = Callable[[], list[float]]  # waits for losses that a GPU may still be computing


class Sizes(NamedTuple):
    chunk: int  # tokens in one pass
    row: int  # tokens in one row of it
    logits: int  # in memory at once


SIZES = {"cpu": Sizes(256, 256, 7_500_000), "mps": Sizes(512, 512, 2**25), "cuda": Sizes(16_384, 256, 2**27)}
PATH_TO_ROW = 4  # each row gets a copy of its path, so longer prompts have wider rows
BY_CHANCE = 32  # tokens that unrelated prompts may share. Reusing them would make rounding depend on what ran before.


class TreeScorer:
    """Exact for a model whose tokens meet only in attention, and that obeys a mask and position ids."""

    def __init__(self, model: Any, may_skip: bool = True) -> None:
        self.model = model
        self.sizes = SIZES.get(model.device.type, SIZES["cuda"])
        self.is_sparse = may_skip and sparse.suits(model)
        self.chunk = sparse.chunk_for(model) if self.is_sparse else self.sizes.chunk
        self.row = self.chunk if self.is_sparse else self.sizes.row
        is_sliced = may_skip and head.suits_slices(model)
        self._losses = head.losses_by_slices if is_sliced else head.losses
        width = head.SLICE if is_sliced else model.config.get_text_config().vocab_size
        self.block = max(1, self.sizes.logits // width)  # positions with logits
        self._cache_argument = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self._kernels = kernels_for(model)
        if model.device.type == "cpu":
            keep_freed_memory()
        self.forget()

    def forget(self) -> None:
        self._cache = PathCache()
        self._cached: Ids = ()  # the trunk that the last call left in the cache

    def score(self, requests: Sequence[Request], longest_chunk: int = sys.maxsize) -> list[float]:
        return self.start([Branches.of(requests)], longest_chunk)() if requests else []

    @torch.inference_mode()
    def start(self, batches: Sequence[Branches], longest_chunk: int = sys.maxsize) -> Pending:
        """Hands the device all the work for these batches, and does not wait for it."""
        tree = TokenTree.of_batches(batches)
        width = self.row * math.ceil((tree.depth.max() + 1) / (PATH_TO_ROW * self.row))
        while True:
            reused = self._reuse(batches[0].trunk)
            passes = list(passes_over(tree, reused, min(self.chunk, longest_chunk), width))
            try:
                losses = _download(self._walk(tree, passes))
                self._cached = batches[-1].trunk
                return lambda: list(np.bincount(tree.asked_by, weights=losses()).tolist())
            except RuntimeError as error:
                if self.chunk == 1 or not is_out_of_memory(error):
                    raise
            self.chunk //= 2
            self.block = max(1, self.block // 2)
            self.forget()

    def _reuse(self, trunk: Ids) -> int:
        """How many nodes need not be run again, since the last call ended with the same demonstrations."""
        common = common_length(trunk, self._cached)
        self._cached = ()  # until this walk has ended
        return common if common > min(0.9 * len(trunk), BY_CHANCE) else 0

    def _walk(self, tree: TokenTree, passes: list[Pass]) -> torch.Tensor:
        """The loss of every target token. Nothing is read back from the device."""
        scored, row_of_asked = np.unique(tree.asked_at, return_inverse=True)  # the nodes whose logits are needed
        rows, wanted = self._upload(row_of_asked), self._upload(tree.asked_for)
        losses, cached = [], passes[0].start
        with self._kernels():
            for one in passes:
                first, last = np.searchsorted(scored, [one.start, one.stop]).tolist()
                in_trunk = min(max(one.start, tree.trunk), one.stop) - one.start
                self._cache.cut(cached)
                hidden = self._forward(one, in_trunk, self._upload(scored[first:last] - one.start))
                cached = len(one.kept)
                for low, high in even_parts(first, last, self.block):
                    asked = slice(*np.searchsorted(row_of_asked, [low, high]))
                    block = hidden[low - first : high - first]
                    losses.append(self._losses(self.model, block, rows[asked] - low, wanted[asked]))
        return torch.cat(losses)

    def _forward(self, one: Pass, in_trunk: int, scored: torch.Tensor) -> torch.Tensor:
        """What the pass's nodes `scored` bring to the output layer."""
        upload, width = self._upload, one.token.shape[1]
        mask = tree_mask(upload(one.key_node), upload(one.key_end), width, self.model.dtype)
        self._cache.begin_pass(upload(one.key_place), upload(one.kept), width)
        inputs = {"input_ids": upload(one.token), "position_ids": upload(one.depth), "attention_mask": mask}
        savings = sparse.only_what_is_needed(self.model, mask[0, 0], in_trunk, scored) if self.is_sparse else None
        with savings or nullcontext(), head.intercepted(self.model) as hidden:
            self.model(**inputs, use_cache=True, **{self._cache_argument: self._cache})
        return hidden[0][scored.to(hidden[0].device)]

    def _upload(self, array: Ints) -> torch.Tensor:
        """A copy from ordinary memory would wait for all that a GPU has yet to do. One from pinned memory does not."""
        tensor, device = torch.from_numpy(array), self.model.device
        return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def _download(tensor: torch.Tensor) -> Callable[[], np.ndarray]:
    """On CUDA the copy is queued now, so that reading it does not wait for work that is queued later."""
    if not tensor.is_cuda:
        return lambda: tensor.cpu().numpy()
    copy = tensor.to("cpu", non_blocking=True)
    copied = torch.cuda.current_stream(tensor.device).record_event()

    def read() -> np.ndarray:
        copied.synchronize()
        return copy.numpy()

    return read
