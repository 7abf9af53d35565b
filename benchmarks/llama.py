"""llama.cpp as a contender, driven as its own multiple-choice evaluation drives it, and with a cached prefix."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import llama_cpp as api
import numpy as np
import torch
from torch.nn.functional import cross_entropy

from icl.scoring import Request, common_length

SEQUENCES = 255  # requests in one batch. Sequence 0 holds the prefix.


class Settings(NamedTuple):
    flash_attention: bool
    batch: int  # tokens

    def __str__(self) -> str:
        return f"flash attention {'on' if self.flash_attention else 'off'}, batches of {self.batch}"


class _Token(NamedTuple):
    id: int
    position: int
    sequences: list[int]
    is_scored: bool


class LlamaCpp:
    """The demonstrations run once. A batch then holds several items, and what their requests share runs once too."""

    def __init__(self, file: Path, settings: Settings) -> None:
        logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
        api.llama_backend_init()
        self._size = settings.batch
        self._model = api.llama_model_load_from_file(bytes(file), api.llama_model_default_params())
        self._vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self._model))
        wanted = api.llama_context_default_params()
        wanted.n_ctx, wanted.n_batch, wanted.n_ubatch = 2048, 1024, settings.batch
        wanted.n_seq_max, wanted.kv_unified = SEQUENCES + 1, True
        wanted.n_threads = wanted.n_threads_batch = torch.get_num_threads()
        wanted.flash_attn_type = int(settings.flash_attention)
        wanted.type_k = wanted.type_v = api.GGML_TYPE_F32
        self._context = api.llama_init_from_model(self._model, wanted)
        self._memory = api.llama_get_memory(self._context)
        self._batch = api.llama_batch_init(wanted.n_batch, 0, wanted.n_seq_max)

    def close(self) -> None:
        api.llama_batch_free(self._batch)
        api.llama_free(self._context)
        api.llama_model_free(self._model)

    def score(self, requests: Sequence[Request], options: int) -> list[float]:
        contexts = [request.context[:-1] for request in requests]
        shared = common_length(min(contexts), max(contexts))
        api.llama_memory_clear(self._memory, False)
        self._decode([_Token(token, position, [0], False) for position, token in enumerate(contexts[0][:shared])])
        return [loss for group in self._groups(requests, options, shared) for loss in self._score(group, shared)]

    def _groups(self, requests: Sequence[Request], options: int, shared: int) -> Iterator[list[Request]]:
        """As many whole items as fill a batch."""
        group: list[Request] = []
        size = 0
        for start in range(0, len(requests), options):
            item = requests[start : start + options]
            tokens, _ = _tokens(item, shared)
            if group and (size + len(tokens) > self._size or len(group) + options > SEQUENCES):
                yield group
                group, size = [], 0
            group += item
            size += len(tokens)
        yield group

    def _score(self, requests: Sequence[Request], shared: int) -> list[float]:
        sequences = range(1, len(requests) + 1)
        for sequence in sequences:
            api.llama_memory_seq_cp(self._memory, 0, sequence, -1, -1)
        tokens, places = _tokens(requests, shared)
        self._decode(tokens)
        losses = []
        for request, own in zip(requests, places, strict=True):
            logits = np.stack([self._logits(place) for place in own[-len(request.target) :]])
            losses.append(cross_entropy(torch.from_numpy(logits), torch.tensor(request.target), reduction="sum").item())
        for sequence in sequences:
            api.llama_memory_seq_rm(self._memory, sequence, -1, -1)
        return losses

    def _logits(self, place: int) -> np.ndarray:
        return np.ctypeslib.as_array(api.llama_get_logits_ith(self._context, place), (self._vocabulary,))

    def _decode(self, tokens: list[_Token]) -> None:
        batch = self._batch
        batch.n_tokens = len(tokens)
        for i, token in enumerate(tokens):
            batch.token[i], batch.pos[i], batch.logits[i] = token.id, token.position, token.is_scored
            batch.n_seq_id[i] = len(token.sequences)
            for j, sequence in enumerate(token.sequences):
                batch.seq_id[i][j] = sequence
        if status := api.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode returned {status}.")


def _tokens(requests: Sequence[Request], shared: int) -> tuple[list[_Token], list[list[int]]]:
    """A batch's tokens past the prefix, and for each request the places of its own."""
    tokens: list[_Token] = []
    place_of: dict[tuple[int, int], int] = {}  # from a token and the place of the one before it
    places = []
    for sequence, (context, target) in enumerate(requests, start=1):
        own = [-1]
        for position, token in enumerate((context + target)[shared:-1], start=shared):
            place = place_of.setdefault((own[-1], token), len(tokens))
            if place == len(tokens):
                tokens.append(_Token(token, position, [], False))
            tokens[place].sequences.append(sequence)
            if position >= len(context) - 1:
                tokens[place] = tokens[place]._replace(is_scored=True)
            own.append(place)
        places.append(own[1:])
    return tokens, places
