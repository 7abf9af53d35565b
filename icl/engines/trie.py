"""Requests as one tree of tokens, in which a shared beginning appears once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl.scoring import Ids, Request, common_length

Ints = NDArray[np.int64]


class Branches(NamedTuple):
    """A batch of requests, cut where they part. The trunk is most of each, and no later step reads it twice."""

    trunk: Ids  # begins every request, and predicts no target
    tails: list[tuple[Ids, Ids]]  # for each request, the rest of its context, and its target

    @classmethod
    def of(cls, requests: Sequence[Request]) -> "Branches":
        contexts = [request.context for request in requests]
        if not contexts:
            return cls((), [])
        # Whatever the first and the last in sorted order share, all share.
        shared = min(common_length(min(contexts), max(contexts)), min(map(len, contexts)) - 1)
        return cls(contexts[0][:shared], [(context[shared:], target) for context, target in requests])

    def requests(self) -> list[Request]:
        return [Request(self.trunk + context, target) for context, target in self.tails]

    @property
    def longest(self) -> int:
        """The tokens of the longest request."""
        return len(self.trunk) + max(len(context) + len(target) for context, target in self.tails)

    @property
    def tokens(self) -> int:
        """About how many nodes the tree has."""
        contexts = {context for context, _ in self.tails}
        return len(self.trunk) + sum(map(len, contexts)) + sum(len(target) - 1 for _, target in self.tails)


@dataclass(frozen=True)
class TokenTree:
    """Nodes are numbered depth first, so node `a` is node `b` or one of its ancestors when `a <= b < end[a]`."""

    token: Ints
    depth: Ints  # the node's position in its own prompt
    end: Ints
    # One entry for each target token, in the order of the nodes:
    asked_at: Ints  # the node whose logits predict it
    asked_for: Ints  # the token
    asked_by: Ints  # its request
    trunk: int = 0  # how many nodes begin every request of the first batch, and predict no target

    @classmethod
    def of(cls, requests: Sequence[Request]) -> "TokenTree":
        return cls.of_batches([Branches.of(requests)])

    @classmethod
    def of_batches(cls, batches: Sequence[Branches]) -> "TokenTree":
        """One batch after another. A trunk takes over the beginning that it shares with the trunk before it."""
        token, depth, end, asked_at, asked_for, asked_by = [], [], [], [], [], []
        trunk_ends = []
        previous: Ids = ()
        trunk_nodes = np.arange(0)
        nodes = requests = 0  # so far
        for trunk, tails in batches:
            shared, below = common_length(previous, trunk), _tree_of(tails)
            first = nodes + len(trunk) - shared  # the first node below the trunk
            token += [_flat([trunk[shared:]]), below.token]
            depth += [np.arange(shared, len(trunk)), below.depth + len(trunk)]
            end += [np.zeros(first - nodes, np.int64), below.end + first]
            asked_at.append(below.asked_at + first)
            asked_for.append(below.asked_for)
            asked_by.append(below.asked_by + requests)
            trunk_nodes = np.concatenate([trunk_nodes[:shared], np.arange(nodes, first)])
            previous, nodes, requests = trunk, first + len(below.token), requests + len(tails)
            trunk_ends.append((trunk_nodes, nodes))
        tree = cls(
            token=np.concatenate(token),
            depth=np.concatenate(depth),
            end=np.concatenate(end),
            asked_at=np.concatenate(asked_at),
            asked_for=np.concatenate(asked_for),
            asked_by=np.concatenate(asked_by),
            trunk=len(batches[0].trunk),
        )
        for trunk_nodes, nodes in trunk_ends:
            tree.end[trunk_nodes] = nodes
        return tree


def _flat(sequences: Iterable[Ids]) -> Ints:
    return np.fromiter(chain.from_iterable(sequences), np.int64)


def _tree_of(tails: list[tuple[Ids, Ids]]) -> TokenTree:
    """Write the inputs one below the other, sorted. Where a line begins as the one above it does, they share nodes."""
    inputs = [context + target[:-1] for context, target in tails]
    order = sorted(range(len(inputs)), key=inputs.__getitem__)
    lines, targets = [inputs[r] for r in order], [tails[r][1] for r in order]
    lengths, target_lengths = np.array(list(map(len, lines))), np.array(list(map(len, targets)))
    starts = np.cumsum(lengths) - lengths

    # From here on, an array has an entry for each token of each line.
    token = _flat(lines)
    place, line = np.arange(len(token)), np.repeat(np.arange(len(lines)), lengths)
    depth = place - starts[line]
    length_above = np.append(0, lengths)[line]
    above = place - length_above
    differs = (depth >= length_above) | (token != token[above])
    first_difference = np.minimum.reduceat(np.where(differs, depth, lengths[line]), starts)
    is_new = depth >= first_difference[line]

    # A token that is not new has the node of the one above it. Each round looks twice as far up.
    origin = np.where(is_new, place, above)
    while not is_new[origin].all():
        origin = origin[origin]
    nodes_so_far = np.cumsum(is_new)
    node = nodes_so_far[origin] - 1
    end = np.zeros(nodes_so_far[-1], np.int64)  # a subtree ends with the last line that passes through its root
    np.maximum.at(end, node, nodes_so_far[starts + lengths - 1][line])

    is_asked = depth >= (lengths - target_lengths)[line]
    asked_at = node[is_asked]
    by_node = np.argsort(asked_at, kind="stable")
    following = np.roll(token, -1)
    following[starts + lengths - 1] = [target[-1] for target in targets]
    asked_for, asked_by = following[is_asked], np.repeat(order, target_lengths)
    return TokenTree(token[is_new], depth[is_new], end, asked_at[by_node], asked_for[by_node], asked_by[by_node])
