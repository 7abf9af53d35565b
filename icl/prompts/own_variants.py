"""A user's function as a variant."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from icl.common.errors import IclError
from icl.prompts.draws import Demos, Draws
from icl.prompts.variants import VARIANTS, Variant
from icl.tasks.task import Example

VariantFunction = Callable[[list[Example], np.random.RandomState], Sequence[Example]]


def name_of(variant: Any) -> Any:
    """A variant may be given as its function. Anything else stays as it is."""
    return getattr(variant, "__name__", variant)


def own_variant(function: VariantFunction) -> tuple[str, Variant]:
    """The function's name, and the variant that calls it."""
    name = getattr(function, "__name__", "")
    if not re.fullmatch(r"\w+", name) or name in VARIANTS:
        raise IclError(
            f"A variant takes its function's name, and {name!r} will not do. Define it with def and a new name."
        )

    def vary(demos: Demos, draws: Draws) -> Demos:
        varied = function(list(demos), draws.stream("labels"))
        if not isinstance(varied, Sequence) or not all(
            isinstance(d, Example) and isinstance(d.input, str) and isinstance(d.output, str) for d in varied
        ):
            raise IclError(
                f"The variant {name} must return a list of icl.Example, each with text for input and output."
            )
        return [Example(d.input.strip(), d.output.strip(), tuple(d.options)) for d in varied]

    return name, Variant("", f"whatever {name} makes", vary)
