"""Scoring in this process. The last model stays loaded, so that a notebook's second run does not load it again."""

import hashlib
from array import array
from collections.abc import Sequence

from icl.common.errors import IclError
from icl.engines.checked import CheckedScorer
from icl.models import architecture
from icl.models.checkpoint import Checkpoint
from icl.models.loading import load_model
from icl.models.memory import is_out_of_memory
from icl.models.options import RunOptions
from icl.scoring import PlainScorer, Request, Scorer

_loaded: dict[object, Scorer] = {}


def _digest(request: Request) -> bytes:
    ids = array("q", (len(request.context), *request.context, *request.target))
    return hashlib.blake2b(ids, digest_size=16).digest()


def load_scorer(checkpoint: Checkpoint, options: RunOptions) -> Scorer:
    model = load_model(checkpoint, options)
    if architecture.sees_ahead(model):
        raise architecture.masked(checkpoint.source.repo)
    if options.engine == "plain":
        return PlainScorer(model)
    return CheckedScorer(model, checkpoint.source.repo, checkpoint.tokenizer.window, fall_back=options.engine == "auto")


class LocalScorer:
    def __init__(self, checkpoint: Checkpoint, options: RunOptions) -> None:
        self._checkpoint = checkpoint
        self._options = options.model_copy(update={"fresh": False, "ray": None})  # neither changes what is loaded
        self._known: dict[bytes, float] = {}  # with no demonstrations, seeds that draw one item ask the same thing

    def score(self, requests: Sequence[Request]) -> list[float]:
        keys = [_digest(request) for request in requests]
        new = {key: request for key, request in zip(keys, requests, strict=True) if key not in self._known}
        self._known.update(zip(new, self._score(list(new.values())), strict=True))
        return [self._known[key] for key in keys]

    def _score(self, requests: Sequence[Request]) -> list[float]:
        checkpoint = self._checkpoint
        key = checkpoint.fingerprint, checkpoint.versions, self._options
        try:
            if key not in _loaded:
                _loaded.clear()
                checkpoint.confirm_unchanged()
                _loaded[key] = load_scorer(checkpoint, self._options)
            losses = _loaded[key].score(requests)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise IclError(
                f"{checkpoint.source.repo} does not fit in the device's memory.\n"
                "Try dtype='bfloat16', or device_map='auto' to spread it over several GPUs."
            ) from error
        checkpoint.confirm_unchanged()  # after every batch, since loaded weights may be a view of their file
        return losses
