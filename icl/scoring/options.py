"""How and where to score. Of these options only `dtype` changes a score by more than rounding."""

import os
from typing import Annotated

from pydantic import Field

from icl.parameters import Parameters, one_of

RAY = "ICL_RAY"  # how `--ray` reaches a notebook


class RunOptions(Parameters):
    fresh: bool = False
    engine: Annotated[str, one_of("engine", "auto", "tree", "plain")] = "auto"
    device: str = "auto"
    dtype: Annotated[str, one_of("dtype", "float32", "bfloat16", "float16")] = "float32"
    device_map: Annotated[str, one_of("device_map", "auto", "balanced", "sequential")] | None = None
    ray: str | None = Field(default_factory=lambda: os.environ.get(RAY) or None)
