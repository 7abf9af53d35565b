"""An otter plugin, so that code which passes its checks after Run All on a student's machine passes them here too.

The grader has no model, none of the student's own files, and perhaps fewer libraries. So it runs each statement by
itself: one that needs any of those fails, and the function below it in the same cell is still defined.
"""

import ast
import json
import os
import re
import symtable
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from otter.plugins import AbstractOtterPlugin
from otter.run.run_autograder.utils import OtterRuntimeError

from icl_tools.startup import QUICK_START

_INSTALL = re.compile(r"^([ \t]*)(?:[%!](?:python3? -m |uv )?(?:pip3?|conda|mamba)|pip(?= install)) .*$", re.MULTILINE)
_WRAPPING_MAGIC = re.compile(r"\A\s*%%(?:time|capture)\b.*")
_NEW_STATEMENT = re.compile(r"^(?!else\b|elif\b|except\b|finally\b)(?=[A-Za-z_])", re.MULTILINE)


class RunAll(AbstractOtterPlugin):  # type: ignore[misc]
    """Its one setting is `assignment`, the name that a submission must have if it has any."""

    def before_execution(self, submission: NotebookNode) -> NotebookNode:
        # otter's own test of the name would also refuse a notebook whose editor has dropped it.
        expected, found = self.plugin_config["assignment"], submission.metadata.get("otter", {}).get("assignment_name")
        if found and found != expected:
            raise OtterRuntimeError(f"This notebook is the assignment {found!r}, and not {expected!r}.")

        submission.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}
        _register_kernel(Path.cwd().parent)
        cells = [_Cell.of(cell) for cell in submission.cells if cell.cell_type == "code"]
        submission.cells = [
            new_code_cell(statement, metadata={"may_fail": cell.is_ignored})
            for cell in _needed(cells, _checked_names(Path("tests")))
            for statement in cell.statements
        ]
        # The checks are files in this folder, and those that have not yet run are run last.
        submission.cells.append(new_code_cell(f"import os\nos.chdir({os.getcwd()!r})"))
        return submission

    def after_grading(self, results: Any) -> None:
        """otter goes on after a cell fails, and tells nobody."""
        cells = [cell for cell in results.notebook.cells if not cell.metadata.get("may_fail")]
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        errors = [f"{out.ename}: {out.evalue}"[:200] for out in outputs if out.output_type == "error"]
        if errors:
            results.set_output("A cell raised " + "\nA cell raised ".join(list(dict.fromkeys(errors))[:5]))


@dataclass
class _Cell:
    statements: list[str]
    defines: set[str]
    uses: set[str]
    functions_use: set[str]  # when they are called, which may be after a later cell
    is_ignored: bool  # tagged otter_ignore: an experiment, which takes long or needs a model

    @classmethod
    def of(cls, cell: NotebookNode) -> "_Cell":
        statements = _statements(_INSTALL.sub(r"\1pass", _WRAPPING_MAGIC.sub("", cell.source)))
        symbols, in_functions = _global_symbols(statements)
        return cls(
            statements,
            defines={symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()},
            uses={symbol.get_name() for symbol in symbols if symbol.is_referenced()},
            functions_use={symbol.get_name() for symbol in in_functions},
            is_ignored="otter_ignore" in cell.get("metadata", {}).get("tags", []),
        )


def _needed(cells: list[_Cell], checked: set[str]) -> list[_Cell]:
    """An ignored cell runs after all if it defines a name that a check, a function or a later cell uses."""
    names = checked.union(*(cell.functions_use for cell in cells if not cell.is_ignored))
    kept = []
    for cell in reversed(cells):
        if not cell.is_ignored or cell.defines & names:
            names |= cell.uses | cell.functions_use
            kept.append(cell)
    return kept[::-1]


def _checked_names(folder: Path) -> set[str]:
    """otter gives a check the notebook's variables that its parameters name."""
    nodes = [node for path in folder.glob("*.py") for node in ast.parse(path.read_bytes()).body]
    return {argument.arg for node in nodes if isinstance(node, ast.FunctionDef) for argument in node.args.args}


def _statements(code: str) -> list[str]:
    try:
        tree = ast.parse(TransformerManager().transform_cell(code))  # IPython's % and ! become calls
        return [ast.unparse(statement) for statement in _Lenient().visit(tree).body]
    except Exception:  # it is no Python to this interpreter, though it may be to the student's newer one
        return _NEW_STATEMENT.split(code)


def _global_symbols(statements: list[str]) -> tuple[list[symtable.Symbol], list[symtable.Symbol]]:
    """The notebook's variables that the statements name: outside any function, and inside one."""
    outer = []
    for statement in statements:
        with suppress(Exception):  # the kernel will say what is wrong with it
            outer.append(symtable.symtable(statement, "cell", "exec"))
    inside = []
    waiting = [child for scope in outer for child in scope.get_children()]
    while waiting:
        scope = waiting.pop()
        waiting += scope.get_children()
        inside += [symbol for symbol in scope.get_symbols() if symbol.is_global()]
    return [symbol for scope in outer for symbol in scope.get_symbols()], inside


class _Lenient(ast.NodeTransformer):
    """Lets code import or print what only the student has, also inside a function."""

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        return [_attempt(ast.Import([name]), "ImportError") for name in node.names]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        return node if node.module == "__future__" else _attempt(node, "ImportError")

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        only_shows = isinstance(node.value, ast.Call) and ast.unparse(node.value.func) in ("print", "display")
        return _attempt(node, "NameError") if only_shows else node


def _attempt(statement: ast.stmt, error: str) -> ast.stmt:
    return ast.Try([statement], [ast.ExceptHandler(ast.Name(error), None, [ast.Pass()])], [], [])


def _register_kernel(folder: Path) -> None:
    """Make `python3` this interpreter, whatever kernels are installed. In it no model can be loaded or fetched."""
    kernel = folder / "jupyter" / "kernels" / "python3"
    kernel.mkdir(parents=True, exist_ok=True)
    options = [f"--IPKernelApp.exec_lines={QUICK_START}", "--HistoryManager.enabled=False"]
    specification = {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", *options],
        "display_name": "Python 3",
        "language": "python",
        "env": {
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_CACHE": str(folder / "models"),
            "ICL_CACHE": str(folder / "scores"),
            "MPLBACKEND": "agg",  # nobody sees the figures, so none is drawn
        },
    }
    (kernel / "kernel.json").write_text(json.dumps(specification), encoding="utf-8")
    os.environ["JUPYTER_PATH"] = str(folder / "jupyter")
