"""How the token tree goes through a model: in passes of a few rows each, with a cache that keeps one path.

A pass takes the next nodes in depth-first order and folds them into rows, as text is into lines. A node's ancestors are
either before it in its row, or are ancestors of that row's first node. So a row attends to that one path and to itself,
however many rows the pass has, and whichever cells they are of. The path may run through earlier rows of the same pass:
a layer has the keys and values of all its rows before it attends.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers.cache_utils import Cache, DynamicLayer

from icl.engines.trie import Ints, TokenTree

ALIGNED = 16  # keys. With any other multiple, a GPU's attention copies the mask in every layer.


class Pass(NamedTuple):
    """The nodes from `start` to `stop`. A layer's pool is the path in its cache, followed by the new nodes."""

    start: int
    stop: int
    token: Ints  # (rows, width)
    depth: Ints  # (rows, width)
    key_node: Ints  # (rows, keys): the row's path, then the row itself
    key_end: Ints  # (rows, keys): where each of their subtrees ends
    key_place: Ints  # (rows, keys): their places in the pool
    kept: Ints  # the places in the pool of the path that the next pass needs


def even_parts(start: int, stop: int, longest: int) -> list[tuple[int, int]]:
    """A range cut evenly, so that no part is a short remainder."""
    count = math.ceil((stop - start) / longest)
    bounds = np.linspace(start, stop, count + 1).round().astype(int)
    return list(pairwise(bounds.tolist()))


def passes_over(tree: TokenTree, cached: int, chunk: int, width: int) -> Iterator[Pass]:
    """Passes of up to `chunk` nodes, after the first `cached`. The last one keeps the path to the last node."""
    path = np.arange(cached)
    for start, stop in even_parts(cached, len(tree.token), chunk):
        columns = min(width, stop - start)
        rows = math.ceil((stop - start) / columns)
        new = np.arange(start, start + rows * columns)
        real = np.minimum(new, stop - 1)  # the last row is filled up with copies, which no other node sees
        node = np.concatenate([path, new])
        end = np.concatenate([tree.end[path], np.where(new < stop, tree.end[real], new + 1)])
        own = np.arange(len(path), len(node)).reshape(rows, columns)

        paths = [np.arange(len(path))]  # places in the pool: for each row, and then for the next pass
        for places in own:
            following = min(node[places[-1]] + 1, stop, len(tree.token) - 1)
            so_far = np.concatenate([paths[-1], places])
            paths.append(so_far[(end[so_far] > following) & (node[so_far] < stop)])
        *paths, kept = paths

        longest = max(map(len, paths))
        if rows > 1:
            longest += -(longest + columns) % ALIGNED
        key_place = np.concatenate([np.zeros((rows, longest), np.int64), own], axis=1)
        key_end = np.concatenate([np.zeros((rows, longest), np.int64), end[own]], axis=1)  # 0 hides a key from all
        for row, places in enumerate(paths):
            key_place[row, : len(places)], key_end[row, : len(places)] = places, end[places]
        token, depth = tree.token[real].reshape(own.shape), tree.depth[real].reshape(own.shape)
        yield Pass(start, stop, token, depth, node[key_place], key_end, key_place, kept)
        path = node[kept]


def tree_mask(key_node: torch.Tensor, key_end: torch.Tensor, width: int, dtype: torch.dtype) -> torch.Tensor:
    """Each node sees itself and its ancestors. The shape is (rows, 1, width, keys)."""
    node = key_node[:, None, -width:, None]
    hidden = (node < key_node[:, None, None]) | (node >= key_end[:, None, None])
    return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)


class PathCache(Cache):
    """Keys and values of one path of the tree. The stock cache keeps every token that it has seen."""

    def __init__(self) -> None:
        super().__init__(layers=[])
        self._key_place = self._kept = torch.empty(0, 0)
        self._cached = self._before_row = 0

    def cut(self, length: int) -> None:
        """Forget all but the path's first nodes."""
        self._cached = length

    def begin_pass(self, key_place: torch.Tensor, kept: torch.Tensor, width: int) -> None:
        self._key_place, self._kept, self._before_row = key_place, kept, key_place.shape[1] - width

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self._before_row

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        while len(self.layers) <= layer_idx:
            self.layers.append(DynamicLayer())
        layer: Any = self.layers[layer_idx]
        keys, layer.keys = self._extend(layer.keys, key_states)
        values, layer.values = self._extend(layer.values, value_states)
        layer.is_initialized = True
        return keys, values

    def _extend(self, path: torch.Tensor | None, new: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """What each row attends to, and the path that stays. All have the shape (rows, heads, tokens, head size)."""
        path = (new[:1] if path is None else path)[:, :, : self._cached]
        key_place, kept = self._key_place.to(new.device), self._kept.to(new.device)
        if len(new) == 1:  # it attends to the whole pool
            pool = torch.cat([path, new], 2)
            return pool, pool.index_select(2, kept)
        pool = torch.cat([path.transpose(1, 2)[0], new.transpose(1, 2).flatten(0, 1)])  # a token's numbers lie together
        attended = pool.index_select(0, key_place.flatten()).unflatten(0, key_place.shape)
        return attended.transpose(1, 2), pool.index_select(0, kept)[None].transpose(1, 2)
