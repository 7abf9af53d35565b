"""Scoring in this process. The last model stays loaded, so that a notebook's second run does not load it again."""

from collections.abc import Sequence

import torch

from icl.errors import IclError
from icl.models.checkpoint import Checkpoint
from icl.prompts import Request
from icl.scoring import Scorer
from icl.scoring.loading import choose_device, load_scorer

_loaded: dict[tuple[object, ...], Scorer] = {}


class LocalScoring:
    def __init__(self, dtype: str, engine: str, device: str, device_map: str | None) -> None:
        self._options = dtype, engine, device, device_map
        self.batch = 32 if choose_device(device).type == "cpu" else 256  # items between two writes to the store

    def score(self, checkpoint: Checkpoint, requests: Sequence[Request]) -> list[float]:
        key = checkpoint.fingerprint, *self._options
        try:
            if key not in _loaded:
                _loaded.clear()
                _loaded[key] = load_scorer(checkpoint, *self._options)
            return _loaded[key].score(requests)
        except torch.OutOfMemoryError as error:
            raise IclError(
                f"{checkpoint.source.repo} does not fit in the device's memory.\n"
                "Try dtype='bfloat16', or device_map='auto' to spread it over several GPUs."
            ) from error
