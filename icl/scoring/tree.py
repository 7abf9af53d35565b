"""The tree engine: every token of the token tree goes through the model once, a chunk at a time."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from icl.prompts.layout import Request, common_length
from icl.scoring.cache import PathCache
from icl.scoring.kernels import kernels_for
from icl.scoring.memory import is_out_of_memory
from icl.scoring.trie import TokenTree, grow

CHUNK = {"cpu": 256, "mps": 512, "cuda": 2048}  # tokens in one pass
LOGITS = {"cpu": 7_500_000, "mps": 2**25, "cuda": 2**27}  # logits in memory at once


class TreeScorer:
    """Exact for a model whose tokens meet only in attention, and that obeys a mask and position ids."""

    def __init__(self, model: Any, chunk: int | None = None) -> None:
        self.model = model
        device = model.device.type if model.device.type in CHUNK else "cuda"
        self.chunk = chunk or CHUNK[device]
        self.block = max(1, LOGITS[device] // model.config.get_text_config().vocab_size)  # positions with logits
        self._cache_argument = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self._kernels = kernels_for(model)
        self._cache = PathCache()
        self._cached: list[int] = []  # the trunk that the last call left in the cache

    @torch.inference_mode()
    def score(self, requests: Sequence[Request]) -> list[float]:
        if not requests:
            return []
        tree = grow(requests)
        while True:
            try:
                nll = self._walk(tree)
                return list(map(float, np.bincount(tree.asked_by, weights=nll)))
            except RuntimeError as error:
                if self.chunk == 1 or not is_out_of_memory(error):
                    raise
            self.chunk //= 2
            self.block = max(1, self.block // 2)
            self._cache = PathCache()

    def _walk(self, tree: TokenTree) -> list[float]:
        """The loss of every target token. Nothing is read back from the device until the end."""
        scored, row_of_asked = np.unique(tree.asked_at, return_inverse=True)  # the nodes whose logits are needed
        arrays = tree.token, tree.depth, tree.end, scored, row_of_asked, tree.asked_for
        token, depth, end, scored_nodes, rows, wanted = (torch.from_numpy(a).to(self.model.device) for a in arrays)
        nodes = torch.arange(len(token), device=self.model.device)

        def scored_before(node: int) -> int:
            return int(np.searchsorted(scored, node))

        trunk = tree.token[: tree.trunk].tolist()
        start = self._reuse(trunk, nodes)
        path = nodes[:start]  # the ancestors of the next node, whose keys and values are in the cache
        head = _Head(self.model.get_output_embeddings())
        losses = []
        done = 0  # scored nodes whose logits have been taken
        with head, self._kernels():
            while start < len(token):
                first = scored_before(start)
                stop = min(start + self.chunk, len(token))
                if first + self.block < len(scored):  # no more than a block of logits at once
                    stop = min(stop, int(scored[first + self.block]))
                last = scored_before(stop)
                chunk = nodes[start:stop]

                # The output layer is slow on few rows, so they wait for as long as the next chunk's will fit too.
                head.take = scored_nodes[first:last] - start
                with_next_chunk = scored_before(stop + self.chunk) - done
                head.release = stop == len(token) or with_next_chunk > self.block

                logits = self._forward(token[start:stop], depth[start:stop], self._mask(path, chunk, end))
                if head.release and last > done:
                    asked = slice(*np.searchsorted(row_of_asked, [done, last]))
                    losses.append(_nll(logits, rows[asked] - done, wanted[asked]))
                    done = last
                del logits

                if stop < len(token):
                    path = self._keep_ancestors(
                        path, chunk, goes_on=end[chunk] > stop, depths=tree.depth[start : stop + 1]
                    )
                start = stop
        self._cached = trunk
        return torch.cat(losses).tolist()

    def _reuse(self, trunk: list[int], nodes: torch.Tensor) -> int:
        """How many nodes need not be run again, since the batches of one cell have the same demonstrations."""
        common = common_length(trunk, self._cached)
        self._cached = []  # until this walk has ended
        kept = common if common > 0.9 * len(trunk) else 0
        self._cache.keep(kept, nodes[:0])
        return kept

    def _mask(self, path: torch.Tensor, chunk: torch.Tensor, end: torch.Tensor) -> torch.Tensor:
        """Each node of the chunk sees itself and its ancestors."""
        slots, node = torch.cat([path, chunk]), chunk[:, None]
        sees = (slots <= node) & (node < end[slots])
        mask = torch.zeros(sees.shape, dtype=self.model.dtype, device=sees.device)
        return mask.masked_fill_(~sees, torch.finfo(mask.dtype).min)

    def _forward(self, token: torch.Tensor, depth: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        inputs = {"input_ids": token[None], "position_ids": depth[None], "attention_mask": mask[None, None]}
        logits: torch.Tensor = self.model(**inputs, use_cache=True, **{self._cache_argument: self._cache}).logits
        return logits[0]

    def _keep_ancestors(
        self, path: torch.Tensor, chunk: torch.Tensor, goes_on: torch.Tensor, depths: np.ndarray
    ) -> torch.Tensor:
        """The path to the next node: the nodes whose subtree goes on. `depths` are the chunk's and then that node's."""
        in_place = min(int(depths.min()), len(path))
        ancestors_first = (~goes_on).int().argsort(stable=True)  # `nonzero` would wait for a GPU
        moved = ancestors_first[: int(depths[-1]) - in_place]
        self._cache.keep(in_place, moved + len(path))
        return torch.cat([path[:in_place], chunk[moved]])


def _nll(logits: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    logits = logits.float()
    torch.log_softmax(logits, -1, out=logits)  # in place: fresh memory of this size costs more than the arithmetic
    return -logits[rows.to(logits.device), tokens.to(logits.device)]


class _Head:
    """Chooses the rows that reach the output layer. The model still scales or caps the logits in its own way."""

    take: torch.Tensor  # the scored rows of this chunk
    release: bool  # whether the waiting rows go through now

    def __init__(self, layer: torch.nn.Module) -> None:
        self._layer = layer
        self._waiting: list[torch.Tensor] = []

    def _choose(self, layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        [hidden] = inputs
        self._waiting.append(hidden[:, self.take.to(hidden.device)])
        if not self.release:
            return hidden[:, :0]
        waiting, self._waiting = self._waiting, []
        return torch.cat(waiting, dim=1)

    def __enter__(self) -> None:
        self._hook = self._layer.register_forward_pre_hook(self._choose)

    def __exit__(self, *error: object) -> None:
        self._hook.remove()
