"""A key-value cache that keeps one path of the token tree. The stock one keeps every token that it has seen."""

from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer


class _Layer(DynamicLayer):
    def __init__(self) -> None:
        super().__init__()
        self.length = 0
        self.slots: list[torch.Tensor] = []  # for keys and for values: (1, heads, capacity, head size)

    def advance(self, new: list[torch.Tensor], first: int, rows: torch.Tensor, capacity: int) -> list[torch.Tensor]:
        """The path followed by the `new` chunk. The path is then its `first` slots and the chunk's `rows`."""
        old = self.slots or new
        whole = [torch.cat([slots[:, :, : self.length], states], 2) for slots, states in zip(old, new, strict=True)]
        if not self.slots or capacity > self.slots[0].shape[2]:
            self.slots = [states.new_empty(*states.shape[:2], capacity, states.shape[3]) for states in new]
            for slots, states in zip(self.slots, whole, strict=True):
                slots[:, :, :first] = states[:, :, :first]
        self.length, self.is_initialized = first + len(rows), True
        for slots, states in zip(self.slots, new, strict=True):
            slots[:, :, first : self.length] = states[:, :, rows.to(states.device)]
        return whole

    def get_seq_length(self) -> int:
        return self.length


class PathCache(Cache):
    """Slot d has the ancestor at depth d. A chunk's other nodes are forgotten once a layer has attended to them."""

    def __init__(self) -> None:
        super().__init__(layers=[])
        self._capacity = 0
        self._first, self._rows = 0, torch.empty(0)

    def restart(self, kept: int, capacity: int) -> None:
        """Keep the first slots for a new tree, whose longest path has `capacity` nodes."""
        self._capacity = capacity
        for layer in self.layers:
            assert isinstance(layer, _Layer)
            layer.length = kept

    def keep_next(self, first: int, rows: torch.Tensor) -> None:
        """What the next pass leaves: the `first` slots where they are, and these `rows` of its chunk behind them."""
        self._first, self._rows = first, rows

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        while len(self.layers) <= layer_idx:
            self.layers.append(_Layer())
        layer = self.layers[layer_idx]
        assert isinstance(layer, _Layer)
        keys, values = layer.advance([key_states, value_states], self._first, self._rows, self._capacity)
        return keys, values
