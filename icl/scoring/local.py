"""Scoring in this process. The last model stays loaded, so that a notebook's second run does not load it again."""

from collections.abc import Sequence

import torch

from icl.common.errors import IclError
from icl.prompts.layout import Request
from icl.scoring import Scorer
from icl.scoring.checkpoint import Checkpoint
from icl.scoring.loading import load_scorer
from icl.scoring.options import RunOptions

_loaded: dict[tuple[str, RunOptions], Scorer] = {}


class LocalScorer:
    def __init__(self, checkpoint: Checkpoint, options: RunOptions) -> None:
        self._checkpoint = checkpoint
        self._options = options.model_copy(update={"fresh": False, "ray": None})  # neither changes what is loaded

    def score(self, requests: Sequence[Request]) -> list[float]:
        key = self._checkpoint.fingerprint, self._options
        try:
            if key not in _loaded:
                _loaded.clear()
                _loaded[key] = load_scorer(self._checkpoint, self._options)
            return _loaded[key].score(requests)
        except torch.OutOfMemoryError as error:
            raise IclError(
                f"{self._checkpoint.source.repo} does not fit in the device's memory.\n"
                "Try dtype='bfloat16', or device_map='auto' to spread it over several GPUs."
            ) from error
