"""Other ways to score the same token ids. Each takes requests and returns summed losses."""

import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch.nn.functional import cross_entropy
from transformers import DynamicCache

from benchmarks.commits import engines_of, source_of
from icl.common.errors import IclError
from icl.engines.tree import TreeScorer
from icl.scoring import Request, common_length

Score = Callable[[Sequence[Request]], list[float]]


def tree(model: Any, engine: type[TreeScorer] = TreeScorer) -> Score:
    scorer = engine(model)

    def score(requests: Sequence[Request]) -> list[float]:
        scorer._cached = ()  # no timing may profit from the one before
        return scorer.score(requests)

    return score


def engine_at(version: str) -> type[TreeScorer]:
    """The tree engine of another commit or folder, imported beside today's."""
    with source_of(version) as source, patch.dict(sys.modules), patch("sys.path", [str(source), *sys.path]):
        for name in [name for name in sys.modules if name.partition(".")[0] == "icl"]:
            del sys.modules[name]
        engine: type[TreeScorer] = importlib.import_module(f"{engines_of(source)}.tree").TreeScorer
    return engine


def cached_by_hand(model: Any, options: int) -> Score:
    """What a careful user would write: the demonstrations run once, and then each item's options as one batch."""
    argument = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"

    def score_item(item: Sequence[Request], shared: int, cache: Any) -> list[torch.Tensor]:
        rows = [torch.tensor((context + target)[shared:-1]) for context, target in item]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(model.device)  # padding comes last, unseen
        first = min(len(context) for context, _ in item) - shared - 1  # the first position whose logits are needed
        logits = model(ids, use_cache=True, logits_to_keep=ids.shape[1] - first, **{argument: cache}).logits
        cache.crop(-ids.shape[1])
        losses = []
        for own, (context, target) in zip(logits, item, strict=True):
            start = len(context) - shared - 1 - first
            wanted = torch.tensor(target, device=model.device)
            losses.append(cross_entropy(own[start : start + len(target)].float(), wanted, reduction="sum"))
        return losses

    @torch.inference_mode()
    def score(requests: Sequence[Request]) -> list[float]:
        contexts = [request.context[:-1] for request in requests]
        shared = common_length(min(contexts), max(contexts))
        cache = DynamicCache()
        prefix = torch.tensor([contexts[0][:shared]], device=model.device)
        model(prefix, use_cache=True, logits_to_keep=1, **{argument: cache})
        cache.batch_repeat_interleave(options)
        losses = []
        for start in range(0, len(requests), options):
            losses += score_item(requests[start : start + options], shared, cache)
        return torch.stack(losses).tolist()

    return score


def harness(model: Any, tokenizer: Any, batch_size: int) -> Score:
    try:
        from lm_eval.models.huggingface import HFLM
    except ImportError as error:
        raise IclError("lm-evaluation-harness is not installed. Run: pip install '.[benchmark]'") from error
    lm = HFLM(pretrained=model, tokenizer=tokenizer, batch_size=batch_size)

    def score(requests: Sequence[Request]) -> list[float]:
        given = [(None, list(context), list(target)) for context, target in requests]
        return [-logprob for logprob, _ in lm._loglikelihood_tokens(given, disable_tqdm=True)]

    return score


def padded(model: Any, batch_size: int) -> Score:
    """The authors' way: each option is padded to 1,024 tokens, with logits and a loss at every position."""

    @torch.inference_mode()
    def score(requests: Sequence[Request]) -> list[float]:
        ids, seen, scored = torch.zeros(3, len(requests), 1024, dtype=torch.long)
        for i, (context, target) in enumerate(requests):
            end = len(context) + len(target)
            ids[i, :end], seen[i, :end], scored[i, len(context) : end] = torch.tensor(context + target), 1, 1
        losses = []
        for x, mask, keep in zip(*(t.to(model.device).split(batch_size) for t in (ids, seen, scored)), strict=True):
            logits = model(input_ids=x, attention_mask=mask, use_cache=False).logits[:, :-1].flatten(0, 1)
            each = cross_entropy(logits, x[:, 1:].flatten(), reduction="none").view(len(x), -1)
            losses += (each * keep[:, 1:]).sum(dim=1).tolist()
        return losses

    return score
