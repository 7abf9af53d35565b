"""Reading and rewriting a notebook's cell of parameters. This needs nothing but the standard library."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

_PLAIN = (bool, int, float, str)


class Parameter(NamedTuple):
    default: Any
    type: Any  # `Any` where neither an annotation nor the default tells
    is_annotated: bool


def _statements(source: str) -> list[ast.stmt]:
    """Lines that only IPython understands, such as `%matplotlib inline`, are passed over."""
    try:
        return ast.parse(source).body
    except SyntaxError:
        return ast.parse(re.sub(r"(?m)^[%!].*", "", source)).body


def _assignments(source: str) -> Iterator[tuple[str, ast.Assign | ast.AnnAssign]]:
    for statement in _statements(source):
        match statement:
            case ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]):
                yield name, statement


def _type_of(default: Any) -> Any:
    if type(default) in (*_PLAIN, dict):
        return type(default)
    if isinstance(default, list | tuple | range):
        kinds = {type(entry) for entry in default}
        if kinds == {int, float}:
            return list[float]
        return list[kinds.pop()] if len(kinds) == 1 and kinds <= set(_PLAIN) else list[Any]  # type: ignore[misc]
    return Any


def declared(source: str) -> dict[str, Parameter]:
    """Each name that the cell assigns. One with no annotation has the type of its default.

    Types are read from the source, since from Python 3.14 on running a cell no longer fills `__annotations__`.
    """
    namespace: dict[str, Any] = {}
    for statement in _statements(source):
        with suppress(Exception):  # it may need an earlier cell. If it is simply wrong, the kernel will say how.
            exec(ast.unparse(statement), namespace)
    parameters = {}
    for name, statement in _assignments(source):
        default = namespace.get(name)
        parameters[name] = Parameter(default, _type_of(default), is_annotated=False)
        if isinstance(statement, ast.AnnAssign):
            with suppress(Exception):
                parameters[name] = Parameter(default, eval(ast.unparse(statement.annotation), namespace), True)
    return parameters


def with_values(source: str, values: dict[str, Any]) -> str:
    """The cell, with these values in the place of its defaults."""
    lines = source.split("\n")
    assignments = list(_assignments(source))
    starts = [statement.lineno for statement in _statements(source)]
    for name, statement in reversed(assignments):
        if name not in values:
            continue
        annotation = f": {ast.unparse(statement.annotation)}" if isinstance(statement, ast.AnnAssign) else ""
        line = f"{name}{annotation} = {values[name]!r}  # set for this run"
        if starts.count(statement.lineno) > 1:  # it shares its line, as in `a = 1; b = 2`
            lines.append(line)
        else:
            lines[statement.lineno - 1 : statement.end_lineno] = [line]
    return "\n".join(lines)
