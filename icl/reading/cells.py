"""One cell: as plain text, or as the list or mapping that it is a printed form of."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

# Terminal colour codes, control characters, zero-width spaces and halves of surrogate pairs.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\ufeff\u200b\ud800-\udfff]")
# A whole string or number, and any bare space between it and the next. NumPy prints its arrays with no commas.
_LITERAL = re.compile(r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\d[\d.]*+)(\s+(?=['"\d-]))?""")


def clean(cell: Any) -> str:
    """A cell as text, with each run of spaces or line breaks as one space. `None`, `NA` and `01` stay as they are."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def is_container(cell: Any) -> bool:
    return isinstance(cell, list | dict)


class _WithoutCalls(ast.NodeTransformer):
    """`array(['a'], dtype=object)` and `np.str_('a')` stand for their first arguments."""

    def visit_Call(self, node: ast.Call) -> Any:
        return self.visit(node.args[0]) if node.args else node


def _from_python(text: str) -> Any:
    with_commas = _LITERAL.sub(lambda match: match[1] + ("," if match[2] else ""), text)
    with warnings.catch_warnings(action="ignore"):  # about a backslash in somebody's text
        return ast.literal_eval(_WithoutCalls().visit(ast.parse(with_commas, mode="eval")))


def opened(cell: Any) -> Any:
    """A list or a dictionary, if the cell is one of any sort or was printed from one. Otherwise the cell itself."""
    value = cell
    if isinstance(cell, str):
        text = cell.strip()
        if text[:1] + text[-1:] not in ("[]", "{}") and not text.startswith(("('", '("', "array(")):
            return cell
        for parse in (json.loads, _from_python):
            with suppress(ValueError, SyntaxError, RecursionError, TypeError, MemoryError):
                value = parse(text)
                break
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, list | tuple) else cell
