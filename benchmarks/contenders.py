"""Other ways to score the same token ids. Each takes requests and returns summed losses."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch

from icl.common.errors import IclError
from icl.prompts.layout import Request
from icl.scoring.tree import TreeScorer

Score = Callable[[Sequence[Request]], list[float]]


def tree(model: Any, stock_kernels: bool = False) -> Score:
    scorer = TreeScorer(model)
    if stock_kernels:
        scorer._kernels = nullcontext

    def score(requests: Sequence[Request]) -> list[float]:
        scorer._cached = []  # no timing may profit from the one before
        return scorer.score(requests)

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
            each = torch.nn.functional.cross_entropy(logits, x[:, 1:].flatten(), reduction="none").view(len(x), -1)
            losses += (each * keep[:, 1:]).sum(dim=1).tolist()
        return losses

    return score
