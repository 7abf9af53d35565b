"""How and where to score. Of these options only `dtype` changes a score by more than rounding."""

import os
from typing import Annotated

from pydantic import BeforeValidator

from icl.common.parameters import Parameters, one_of

RAY = "ICL_RAY"  # `--ray` sets this, and a notebook's kernel inherits it


def _given_or_inherited(address: str | None) -> str | None:
    return address or os.environ.get(RAY) or None


class RunOptions(Parameters):
    fresh: bool = False
    engine: Annotated[str, one_of("engine", "auto", "tree", "plain")] = "auto"
    device: str = "auto"
    dtype: Annotated[str, one_of("dtype", "float32", "bfloat16", "float16")] = "float32"
    device_map: Annotated[str, one_of("device_map", "auto", "balanced", "sequential")] | None = None
    ray: Annotated[str | None, BeforeValidator(_given_or_inherited)] = None
