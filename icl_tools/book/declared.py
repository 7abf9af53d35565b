"""The parameters that a notebook's cell declares. This needs nothing but the standard library."""

import ast
from typing import Any


def declared(source: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The namespace that the cell leaves, and each parameter's type.

    Types are read from the source, since from Python 3.14 on running a cell no longer fills `__annotations__`.
    """
    namespace: dict[str, Any] = {}
    exec(source, namespace)
    types = {}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            types[statement.target.id] = eval(ast.unparse(statement.annotation), namespace)
    return namespace, types
