"""A key-value cache that is written in place. The stock one copies all that it holds at every step."""

from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer


class _Layer(DynamicLayer):
    def __init__(self) -> None:
        super().__init__()
        self.length = 0
        self.slots: list[torch.Tensor] = []  # for keys and for values: (1, heads, capacity, head size)

    def update(self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        new = key_states, value_states
        start, stop = self.length, self.length + key_states.shape[2]
        if not self.slots or stop > self.slots[0].shape[2]:
            larger = [states.new_empty(*states.shape[:2], stop + stop // 4, states.shape[3]) for states in new]
            for slots, old in zip(larger, self.slots, strict=False):
                slots[:, :, :start] = old[:, :, :start]
            self.slots = larger
        for slots, states in zip(self.slots, new, strict=True):
            slots[:, :, start:stop] = states
        self.length, self.is_initialized = stop, True
        self.keys, self.values = (slots[:, :, :stop] for slots in self.slots)
        return self.keys, self.values

    def get_seq_length(self) -> int:
        return self.length


class PathCache(Cache):
    """Between chunks it holds one path of the token tree: slot d has the ancestor at depth d."""

    def __init__(self) -> None:
        super().__init__(layer_class_to_replicate=_Layer)

    def keep(self, first: int, others: torch.Tensor) -> None:
        """Keep the `first` slots where they are, move the slots `others` up behind them, and forget the rest."""
        for layer in self.layers:
            assert isinstance(layer, _Layer)
            layer.length = first + len(others)
            for slots in layer.slots if len(others) else ():
                slots[:, :, first : layer.length] = slots[:, :, others.to(slots.device)]
