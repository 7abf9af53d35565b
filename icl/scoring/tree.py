"""The tree engine: every token of the token tree goes through the model once, a chunk at a time."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from icl.prompts.layout import Request, common_length
from icl.scoring.cache import PathCache
from icl.scoring.kernels import kernels_for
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
            except torch.OutOfMemoryError:
                if self.chunk == 1:
                    raise
            self.chunk, self.block, self._cache = self.chunk // 2, max(1, self.block // 2), PathCache()

    def _walk(self, tree: TokenTree) -> list[float]:
        """The loss of every target token. Nothing is read back from the device until the end."""
        device, dtype = self.model.device, self.model.dtype
        scored, row_of_asked = np.unique(tree.asked_at, return_inverse=True)
        token, depth, end, scored_nodes, rows, wanted = (
            torch.from_numpy(a).to(device)
            for a in (tree.token, tree.depth, tree.end, scored, row_of_asked, tree.asked_for)
        )
        nodes = torch.arange(len(token), device=device)

        # Batches of one cell have the same demonstrations, which then need not be run again.
        trunk, cached, self._cached = tree.token[: tree.trunk].tolist(), self._cached, []
        common = common_length(trunk, cached)
        start = common if common > 0.9 * len(trunk) else 0
        self._cache.keep(start, nodes[:0])

        path, losses = nodes[:start], []
        head = _Head(self.model.get_output_embeddings())
        done = 0  # scored nodes whose logits have been taken
        with head, self._kernels():
            while start < len(token):
                first = int(np.searchsorted(scored, start))
                stop = min(start + self.chunk, len(token), *scored[first + self.block :][:1].tolist())
                last = int(np.searchsorted(scored, stop))
                # The output layer is slow on few rows, so they wait for as long as the next chunk's will fit too.
                head.take = scored_nodes[first:last] - start
                head.release = stop == len(token) or int(np.searchsorted(scored, stop + self.chunk)) - done > self.block

                chunk = nodes[start:stop]
                slots = torch.cat([path, chunk])
                sees = (slots <= chunk[:, None]) & (chunk[:, None] < end[slots])
                mask = torch.zeros(sees.shape, dtype=dtype, device=device).masked_fill_(~sees, torch.finfo(dtype).min)
                logits = self.model(
                    input_ids=token[None, start:stop],
                    position_ids=depth[None, start:stop],
                    attention_mask=mask[None, None],
                    use_cache=True,
                    **{self._cache_argument: self._cache},
                ).logits[0]
                if head.release and last > done:
                    asked = slice(*np.searchsorted(row_of_asked, [done, last]))
                    losses.append(_nll(logits, rows[asked] - done, wanted[asked]))
                    done = last
                del logits

                if stop < len(token):  # keep the ancestors of the next node, which are those whose subtree goes on
                    in_place = min(int(tree.depth[start : stop + 1].min()), len(path))
                    ancestors_first = (end[chunk] <= stop).int().argsort(stable=True)  # `nonzero` would wait for a GPU
                    moved = ancestors_first[: int(tree.depth[stop]) - in_place]
                    self._cache.keep(in_place, moved + len(path))
                    path = torch.cat([path[:in_place], chunk[moved]])
                start = stop
        self._cached = trunk
        return torch.cat(losses).tolist()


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
