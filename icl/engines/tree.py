"""The tree engine: every token of the token tree goes through the model once, a chunk at a time."""

import inspect
import math
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from icl.engines import head, sparse
from icl.engines.cache import PathCache
from icl.engines.kernels import kernels_for
from icl.engines.trie import TokenTree, grow
from icl.models.memory import is_out_of_memory, keep_freed_memory
from icl.scoring import Request, common_length

CHUNK = {"cpu": 256, "mps": 512, "cuda": 2048}  # tokens in one pass
LOGITS = {"cpu": 7_500_000, "mps": 2**25, "cuda": 2**27}  # logits in memory at once
BY_CHANCE = 32  # tokens that unrelated prompts may share. Reusing them would make rounding depend on what ran before.


class TreeScorer:
    """Exact for a model whose tokens meet only in attention, and that obeys a mask and position ids."""

    def __init__(self, model: Any, chunk: int | None = None, may_skip: bool = True) -> None:
        self.model = model
        device = model.device.type if model.device.type in CHUNK else "cuda"
        self.is_sparse = may_skip and sparse.suits(model)
        self.dense_chunk = CHUNK[device]
        self.chunk = chunk or (sparse.chunk_for(model) if self.is_sparse else self.dense_chunk)
        is_sliced = may_skip and head.suits_slices(model)
        self._losses = head.losses_by_slices if is_sliced else head.losses
        width = head.SLICE if is_sliced else model.config.get_text_config().vocab_size
        self.block = max(1, LOGITS[device] // width)  # positions with logits
        self._cache_argument = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self._kernels = kernels_for(model)
        if device == "cpu":
            keep_freed_memory()
        self._cache = PathCache()
        self._cached: list[int] = []  # the trunk that the last call left in the cache

    @torch.inference_mode()
    def score(self, requests: Sequence[Request], longest_chunk: int = sys.maxsize) -> list[float]:
        if not requests:
            return []
        tree = grow(requests)
        while True:
            try:
                nll = self._walk(tree, min(self.chunk, longest_chunk))
                return list(map(float, np.bincount(tree.asked_by, weights=nll)))
            except RuntimeError as error:
                if self.chunk == 1 or not is_out_of_memory(error):
                    raise
            self.chunk //= 2
            self.block = max(1, self.block // 2)
            self._cache = PathCache()

    def _walk(self, tree: TokenTree, longest_chunk: int) -> list[float]:
        """The loss of every target token. Nothing is read back from a GPU until the end."""
        scored, row_of_asked = np.unique(tree.asked_at, return_inverse=True)  # the nodes whose logits are needed
        arrays = tree.token, tree.depth, tree.end, scored, row_of_asked, tree.asked_for
        token, depth, end, scored_nodes, rows, wanted = (torch.from_numpy(a).to(self.model.device) for a in arrays)
        nodes = torch.arange(len(token), device=self.model.device)

        trunk = tree.token[: tree.trunk].tolist()
        reused = self._reuse(trunk)
        self._cache.restart(reused, capacity=int(tree.depth.max()) + 1)
        depths = np.append(tree.depth, tree.trunk)  # the walk ends at the trunk's tip, where the next may start
        path = nodes[:reused]  # the ancestors of the next node, whose keys and values are in the cache
        losses = []
        with self._kernels():
            for start, stop in _parts(reused, len(token), longest_chunk):
                chunk = nodes[start:stop]
                first, last = np.searchsorted(scored, [start, stop]).tolist()
                mask = self._mask(path, chunk, end)
                goes_on = (end[chunk] > stop) | (chunk < tree.trunk)
                path = self._keep_ancestors(path, chunk, goes_on, depths[start : stop + 1])
                in_trunk = min(max(start, tree.trunk), stop) - start
                scored_rows = scored_nodes[first:last] - start
                hidden = self._forward(token[start:stop], depth[start:stop], mask, in_trunk, scored_rows)

                for low, high in _parts(first, last, self.block):
                    asked = slice(*np.searchsorted(row_of_asked, [low, high]))
                    block = hidden[low - first : high - first]
                    losses.append(self._losses(self.model, block, rows[asked] - low, wanted[asked]))
        self._cached = trunk
        return torch.cat(losses).tolist()

    def _reuse(self, trunk: list[int]) -> int:
        """How many nodes need not be run again, since the last call began with the same demonstrations."""
        common = common_length(trunk, self._cached)
        self._cached = []  # until this walk has ended
        return common if common > min(0.9 * len(trunk), BY_CHANCE) else 0

    def _mask(self, path: torch.Tensor, chunk: torch.Tensor, end: torch.Tensor) -> torch.Tensor:
        """Each node of the chunk sees itself and its ancestors."""
        slots, node = torch.cat([path, chunk]), chunk[:, None]
        sees = (slots <= node) & (node < end[slots])
        mask = torch.zeros(sees.shape, dtype=self.model.dtype, device=sees.device)
        return mask.masked_fill_(~sees, torch.finfo(mask.dtype).min)

    def _forward(
        self, token: torch.Tensor, depth: torch.Tensor, mask: torch.Tensor, in_trunk: int, scored: torch.Tensor
    ) -> torch.Tensor:
        """What the rows `scored` bring to the output layer."""
        inputs = {"input_ids": token[None], "position_ids": depth[None], "attention_mask": mask[None, None]}
        savings = sparse.only_what_is_needed(self.model, mask, in_trunk, scored) if self.is_sparse else nullcontext()
        with savings, head.intercepted(self.model) as hidden:
            self.model(**inputs, use_cache=True, **{self._cache_argument: self._cache})
        return hidden[0][scored.to(hidden[0].device)]

    def _keep_ancestors(
        self, path: torch.Tensor, chunk: torch.Tensor, goes_on: torch.Tensor, depths: np.ndarray
    ) -> torch.Tensor:
        """The path to the next node: the nodes whose subtree goes on. `depths` are the chunk's and then that node's."""
        in_place = min(int(depths.min()), len(path))
        ancestors_first = (~goes_on).int().argsort(stable=True)  # `nonzero` would wait for a GPU
        moved = ancestors_first[: int(depths[-1]) - in_place]
        self._cache.keep_next(in_place, moved)
        return torch.cat([path[:in_place], chunk[moved]])


def _parts(start: int, stop: int, longest: int) -> list[tuple[int, int]]:
    """A range cut evenly, so that no part is a short remainder."""
    count = math.ceil((stop - start) / longest)
    bounds = np.linspace(start, stop, count + 1).round().astype(int)
    return list(pairwise(bounds.tolist()))
