"""Typed parameters that also accept what a command line gives: strings, single values and `a,b,c`."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from icl.common.errors import IclError, unknown

T = TypeVar("T")


def as_list(value: Any) -> Any:
    if isinstance(value, str) and not os.path.exists(value):  # a path may hold a comma
        return [part.strip() for part in value.strip("[] ").split(",") if part.strip()]
    if hasattr(value, "shape"):  # an array of values, or a frame, which is one value
        return value.tolist() if getattr(value, "ndim", None) == 1 else [value]
    is_one = isinstance(value, str | Mapping | BaseModel) or not isinstance(value, Iterable)
    return [value] if is_one else list(value)


class Named(NamedTuple):
    """A user's function, under the name that a mapping gave it."""

    name: str
    function: Any


def name_of(given: Any) -> Any:
    """What the scores call a task, a model, a template or a function. A name stays as it is."""
    return getattr(given, "name", None) or getattr(given, "__name__", given)


def names_or_functions(what: str, built_in: Callable[[str], object]) -> BeforeValidator:
    """For a list of built-in names, functions, and mappings that name functions. `built_in` refuses unknown names."""

    def is_taken(name: str) -> bool:
        try:
            built_in(name)
        except IclError:
            return False
        return True

    def check(given: Any) -> Any:
        if isinstance(given, Named) and given.name == given.function:  # a built-in one in a mapping, as "gold": "gold"
            given = given.name
        if not (isinstance(given, Named) or callable(given)):
            built_in(str(given))
            return given
        name = name_of(given)
        if isinstance(given, Named) and not callable(given.function):
            raise IclError(f"The {what} {name!r} must be a function. A built-in one keeps its own name.")
        has_name = isinstance(name, str) and name.strip() and (isinstance(given, Named) or re.fullmatch(r"\w+", name))
        if not has_name or is_taken(name):
            raise IclError(
                f"A {what} needs a name of its own, and {name!r:.80} will not do. "
                f"Define it with def and a new name, or name it in a mapping, as in {what}s={{'mine': ...}}."
            )
        return given

    def flatten(given: Any) -> list[Any]:
        entries: list[Any] = []
        for one in [given] if isinstance(given, Named) else as_list(given):
            entries += [Named(*pair) for pair in one.items()] if isinstance(one, Mapping) else [one]
        return [check(entry) for entry in entries]

    return BeforeValidator(flatten)


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a whole number")
    return value


def one_of(what: str, *names: str) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise unknown(what, name, names)
        return name

    return AfterValidator(check)


def checked_by(check: Callable[[Any], object]) -> AfterValidator:
    def run(value: T) -> T:
        check(value)
        return value

    return AfterValidator(run)


Text = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
Whole = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_not_a_truth_value)]
Several = Annotated[
    list[T], Field(min_length=1), BeforeValidator(as_list), AfterValidator(lambda values: list(dict.fromkeys(values)))
]


class Parameters(BaseModel):
    """Keyword arguments that are checked at once. A mistake is an `IclError` of one line."""

    model_config = ConfigDict(frozen=True, validate_default=True)

    def __init__(self, **arguments: Any) -> None:
        for name in arguments.keys() - type(self).model_fields.keys():
            raise unknown("parameter", name, type(self).model_fields)
        try:
            super().__init__(**arguments)
        except ValidationError as error:
            first = error.errors()[0]
            if isinstance(cause := first.get("ctx", {}).get("error"), IclError):
                raise cause from None
            if first["type"] == "missing":
                raise IclError(f"A {type(self).__name__} needs a {first['loc'][0]}. Give it one.") from None
            reason = first["msg"].removeprefix("Value error, ").replace("Input", "it").replace("Value", "it")
            reason = "it needs at least one value" if first["type"] == "too_short" else reason
            raise IclError(f"{first['input']!r:.80} will not do for {first['loc'][0]}: {reason}.") from None
