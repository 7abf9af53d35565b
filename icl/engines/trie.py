"""Requests as one tree of tokens, in which a shared beginning appears once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from icl.scoring import Request, common_length

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class TokenTree:
    """Nodes are numbered depth first, so node `a` is node `b` or one of its ancestors when `a <= b < end[a]`."""

    token: Ints
    depth: Ints  # the node's position in its own prompt
    end: Ints
    trunk: int  # how many nodes begin every request and predict no target
    # One entry for each target token, in the order of the nodes:
    asked_at: Ints  # the node whose logits predict it
    asked_for: Ints  # the token
    asked_by: Ints  # its request


def grow(requests: Sequence[Request]) -> TokenTree:
    inputs = [(request.context + request.target)[:-1] for request in requests]
    token: list[int] = []
    depth: list[int] = []
    end: list[int] = []
    asked: list[tuple[int, int, int]] = []
    path: list[int] = []  # the nodes of the previous request
    trunk = min(len(request.context) for request in requests) - 1
    previous = np.empty(0, dtype=np.int64)

    # In sorted order, a request shares at least as much with the one before it as with any earlier one.
    for r in sorted(range(len(requests)), key=inputs.__getitem__):
        ids = np.array(inputs[r])
        shared = common_length(ids, previous)
        trunk = min(trunk, shared) if path else trunk
        for node in path[shared:]:
            end[node] = len(token)
        path[shared:] = range(len(token), len(token) + len(ids) - shared)
        token += inputs[r][shared:]
        depth += range(shared, len(ids))
        end += [0] * (len(ids) - shared)
        target = requests[r].target
        asked += [(node, wanted, r) for node, wanted in zip(path[-len(target) :], target, strict=True)]
        previous = ids
    for node in path:
        end[node] = len(token)
    asked_at, asked_for, asked_by = np.array(sorted(asked)).T.copy()
    return TokenTree(np.array(token), np.array(depth), np.array(end), trunk, asked_at, asked_for, asked_by)
