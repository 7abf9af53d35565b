"""How and where to score. Of these options only `dtype` changes a score by more than rounding."""

import os
from typing import Annotated

from pydantic import BeforeValidator, Field

from icl.common.parameters import Parameters, one_of

RAY, FRESH = "ICL_RAY", "ICL_FRESH"


def set_for_every_run(fresh: bool, ray: str) -> None:
    """`--fresh` and `--ray` go into the environment, so that a notebook's kernel inherits them."""
    if fresh:
        os.environ[FRESH] = "1"
    if ray:
        os.environ[RAY] = ray


def _given_or_inherited(address: str | None) -> str | None:
    return address or os.environ.get(RAY) or None


class RunOptions(Parameters):
    fresh: bool = Field(default_factory=lambda: os.environ.get(FRESH) == "1")
    engine: Annotated[str, one_of("engine", "auto", "tree", "plain")] = "auto"
    device: str = "auto"
    dtype: Annotated[str, one_of("dtype", "float32", "bfloat16", "float16")] = "float32"
    device_map: Annotated[str, one_of("device_map", "auto", "balanced", "sequential")] | None = None
    ray: Annotated[str | None, BeforeValidator(_given_or_inherited)] = None
