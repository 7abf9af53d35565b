"""Work that a chunk does not need, left out on a CPU: masked attention, and the last layer where nothing is scored."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from transformers import AttentionInterface

NAME = "icl_tree"
ROWS = 32  # queries that attend together. Neighbours in the tree see nearly the same keys.
# What SDPA calls, which also returns its softmax's denominators. It is private, so a PyTorch may lack it.
_attend: Any = getattr(torch.ops.aten, "_scaled_dot_product_flash_attention_for_cpu", None)

Slots = slice | torch.Tensor


def suits(model: Any) -> bool:
    on_cpu = all(parameter.device.type == "cpu" for parameter in model.parameters())
    is_usual = model.config.get_text_config()._attn_implementation == "sdpa" and model.is_backend_compatible()
    return on_cpu and is_usual and model.dtype == torch.float32 and _attend is not None


def chunk_for(model: Any) -> int:
    """Tokens in one pass. Longer passes multiply faster, but a wide model's would take too much memory."""
    is_narrow = model.config.get_text_config().hidden_size <= 1024
    return 1536 if is_narrow else 768


class Attention:
    """Attention under one mask. The first keys, which all branches see, need no mask, and unseen keys are skipped."""

    def __init__(self, mask: torch.Tensor, in_trunk: int = 0) -> None:
        """The first `in_trunk` queries come before the branches."""
        self.branches = slice(in_trunk, None)
        self.shared = _shared_keys(mask[self.branches])
        self.blocks = [*_blocks(mask, 0, in_trunk, 0), *_blocks(mask, in_trunk, len(mask), self.shared)]

    def __call__(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None
    ) -> torch.Tensor:
        """From three of shape (1, heads, tokens, head size) to one of (1, tokens, heads, head size)."""
        outputs, log_sums = [], []
        for rows, slots, mask in self.blocks:
            keys, values = _pick(key, slots), _pick(value, slots)
            output, log_sum = _attend(query[:, :, rows], keys, values, attn_mask=mask, scale=scale)
            outputs.append(output.transpose(1, 2))
            log_sums.append(log_sum.transpose(1, 2))
        own, own_log_sum = torch.cat(outputs, 1), torch.cat(log_sums, 1)
        if not self.shared:
            return own
        keys, values = key[:, :, : self.shared], value[:, :, : self.shared]
        shared, shared_log_sum = _unmasked(query[:, :, self.branches], keys, values, scale)
        weight = torch.sigmoid(shared_log_sum - own_log_sum[:, self.branches])  # of the softmax, on the shared keys
        own[:, self.branches].lerp_(shared, weight[..., None])
        return own


def _shared_keys(mask: torch.Tensor) -> int:
    """How many of the first keys need no mask."""
    if not len(mask):
        return 0
    is_seen_by_all = (mask == 0).all(0)
    leading = int(is_seen_by_all.cumprod(0).sum())
    return max(0, leading - 1)  # one goes to the blocks, so that no query is left without a key there


def _blocks(mask: torch.Tensor, start: int, stop: int, skipped: int) -> Iterator[tuple[slice, Slots, torch.Tensor]]:
    """A few queries at a time, with the keys that they see after the first `skipped`, and the mask between the two."""
    for first in range(start, stop, ROWS):
        rows = slice(first, min(first + ROWS, stop))
        seen = skipped + (mask[rows, skipped:] == 0).any(0).nonzero()[:, 0]
        span = slice(int(seen[0]), int(seen[-1]) + 1)
        slots = span if len(seen) == span.stop - span.start else seen  # keys with no gap need not be copied
        yield rows, slots, mask[rows, slots]


def _pick(states: torch.Tensor, slots: Slots) -> torch.Tensor:
    return states[:, :, slots] if isinstance(slots, slice) else states.index_select(2, slots)


def _unmasked(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Heads that share their keys attend as one long head, since the kernel is faster with more queries."""
    _, heads, tokens, size = query.shape
    grouped = query.reshape(1, key.shape[1], -1, size)
    output, log_sum = _attend(grouped, key, value, scale=scale)
    output, log_sum = output.reshape(1, heads, tokens, -1), log_sum.reshape(1, heads, tokens)
    return output.transpose(1, 2), log_sum.transpose(1, 2)


@contextmanager
def only_what_is_needed(model: Any, mask: torch.Tensor, in_trunk: int, scored: torch.Tensor) -> Iterator[None]:
    """For one pass of the model. Afterwards its last hidden state is right in the rows `scored` alone."""
    config = model.config.get_text_config()
    everywhere, where_scored = Attention(mask, in_trunk), Attention(mask[scored])

    def in_place(rows: torch.Tensor) -> torch.Tensor:
        whole = rows.new_zeros(1, len(mask), *rows.shape[2:])
        return whole.index_copy_(1, scored, rows)

    def attention(
        module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *unused: Any, **settings: Any
    ) -> tuple[torch.Tensor, None]:
        scale = settings.get("scaling")
        if getattr(module, "layer_idx", None) != config.num_hidden_layers - 1:
            return everywhere(query, key, value, scale), None
        if not len(scored):
            return torch.zeros_like(query.transpose(1, 2)), None
        return in_place(where_scored(query[:, :, scored], key, value, scale)), None

    AttentionInterface.register(NAME, attention)
    with ExitStack() as undo:
        undo.callback(setattr, config, "_attn_implementation", config._attn_implementation)
        config._attn_implementation = NAME
        if (mlp := _last_mlp(model)) is not None:
            undo.enter_context(mlp.register_forward_pre_hook(lambda layer, inputs: inputs[0][:, scored]))
            undo.enter_context(mlp.register_forward_hook(lambda layer, inputs, output: in_place(output)))
        yield


def _last_mlp(model: Any) -> torch.nn.Module | None:
    """A mixture of experts is left whole."""
    ending = f".{model.config.get_text_config().num_hidden_layers - 1}.mlp"
    for name, module in model.get_decoder().named_modules():
        if name.endswith(ending) and type(module).__name__.endswith("MLP"):
            found: torch.nn.Module = module
            return found
    return None
