"""GPT-1's recipe: a task as token sequences, a linear head, and training with the language-model loss beside it."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from icl.scoring import Ids

# GPT-1 learnt new tokens for these three. We borrow ordinary ones, so that the embeddings can stay frozen.
START, DELIMITER, EXTRACT = "<", " $", " >"
LM_WEIGHT, EPOCHS, BATCH = 0.5, 6, 8


def transform(kind: str, first: str, others: Sequence[str] = ()) -> list[str]:
    """The sequences that GPT-1 reads for one example of each kind of task."""
    orders = {
        "classification": [[first]],
        "entailment": [[first, *others]],
        "similarity": [[first, *others], [*others, first]],
        "multiple choice": [[first, answer] for answer in others],
    }
    return [f"{START} {f'{DELIMITER} '.join(texts)}{EXTRACT}" for texts in orders[kind]]


def read(model: Any, sequences: Sequence[Ids]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The last token's vector for each sequence; and, for each token after a first, the vector before it and its id."""
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(s) for s in sequences], batch_first=True).to(model.device)
    last = torch.tensor([len(s) - 1 for s in sequences], device=model.device)
    hidden = model.base_model(input_ids=ids, use_cache=False).last_hidden_state  # padding comes last, so it is unseen
    predicts = torch.arange(ids.shape[1] - 1, device=model.device) < last[:, None]
    return hidden[torch.arange(len(ids)), last], hidden[:, :-1][predicts], ids[:, 1:][predicts]


def fine_tune(
    model: Any, train: Sequence[Ids], labels: Sequence[int], test: Sequence[Ids], classes: int, seed: int
) -> tuple[list[list[float]], float]:
    """Train the last block and a head. Returns each test item's loss for each class, and the share of `train` fitted.

    The block gets its own weights back afterwards.
    """
    block = max((m for m in model.modules() if isinstance(m, torch.nn.ModuleList)), key=len)[-1]
    pretrained = copy.deepcopy(block.state_dict())
    model.requires_grad_(False)
    with torch.no_grad():  # a few dimensions of GPT-2's vectors are huge, so the head reads them standardised
        spread, centre = torch.std_mean(read(model, train)[0], dim=0)
    weight = torch.zeros(classes, len(centre), device=model.device, requires_grad=True)
    y = torch.tensor(labels, device=model.device)

    def head(vectors: torch.Tensor) -> torch.Tensor:
        return functional.linear((vectors - centre) / (spread.nan_to_num(1) + 1e-3), weight)

    block.requires_grad_(True)
    optimiser = torch.optim.Adam([{"params": block.parameters(), "lr": 6.25e-5}, {"params": [weight], "lr": 2e-3}])
    shuffle = torch.Generator().manual_seed(seed)
    try:
        for _ in range(EPOCHS):
            for batch in torch.randperm(len(train), generator=shuffle).split(BATCH):
                summary, before, following = read(model, [train[i] for i in batch.tolist()])
                task_loss = functional.cross_entropy(head(summary), y[batch])
                lm_loss = functional.cross_entropy(model.get_output_embeddings()(before), following)
                optimiser.zero_grad()
                (task_loss + LM_WEIGHT * lm_loss).backward()
                optimiser.step()
        with torch.no_grad():
            fitted = (head(read(model, train)[0]).argmax(-1) == y).float().mean().item()
            vectors = torch.cat([read(model, test[i : i + 32])[0] for i in range(0, len(test), 32)])
            return (-head(vectors).log_softmax(-1)).tolist(), fitted
    finally:
        block.load_state_dict(pretrained)
