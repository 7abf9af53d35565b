"""An otter plugin, so that marks depend on a student's code and not on where the notebook was saved.

Each autograder.zip names `icl.cli.coursework.plugin.Tidy`, so the class must stay importable under that name.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import nbformat
from otter.plugins import AbstractOtterPlugin
from otter.run.run_autograder.utils import OtterRuntimeError

from icl_tools.course.submissions import assignment_of
from icl_tools.startup import QUICK_START

_INSTALL = re.compile(r"^([ \t]*)(?:[%!](?:python3? -m |uv )?(?:pip3?|conda|mamba)|pip(?= install)) .*$", re.MULTILINE)
_IMPORT = re.compile(r"^(?:import \w|from (?!__future__)[\w.]+ import [\w*])[^(\\\n]*$", re.MULTILINE)
_OPTIONAL = "try:\n    \\g<0>\nexcept ImportError:\n    pass"


class Tidy(AbstractOtterPlugin):  # type: ignore[misc]
    def before_execution(self, submission: nbformat.NotebookNode) -> nbformat.NotebookNode:
        """otter's own test of the assignment's name would also refuse a notebook whose editor has dropped that name."""
        expected, found = self.plugin_config["assignment"], assignment_of(submission)
        if found and found != expected:
            raise OtterRuntimeError(f"This notebook is the assignment {found!r}, and not {expected!r}.")

        submission.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}
        _register_kernel(Path.cwd().parent)
        for cell in submission.cells:
            if cell.cell_type == "code":
                cell.source = _tidied(cell.source)
        # The checks are files in this folder, and those that have not yet run are run last.
        submission.cells.append(nbformat.v4.new_code_cell(f"import os\nos.chdir({os.getcwd()!r})"))
        return submission

    def after_grading(self, results: Any) -> None:
        """otter goes on after a cell fails, and tells nobody."""
        outputs = [output for cell in results.notebook.cells for output in cell.get("outputs", [])]
        errors = [f"{out.ename}: {out.evalue}"[:200] for out in outputs if out.output_type == "error"]
        if errors:
            results.set_output("A cell raised " + "\nA cell raised ".join(list(dict.fromkeys(errors))[:5]))


def _tidied(code: str) -> str:
    """Nothing is installed, and a library that only the student has does not stop the imports that follow it."""
    return _IMPORT.sub(_OPTIONAL, _INSTALL.sub(r"\1pass", code))


def _register_kernel(folder: Path) -> None:
    """Make `python3` this interpreter, whatever kernels are installed. In it no model can be loaded or fetched."""
    kernel = folder / "jupyter" / "kernels" / "python3"
    kernel.mkdir(parents=True, exist_ok=True)
    options = [f"--IPKernelApp.exec_lines={QUICK_START}", "--HistoryManager.enabled=False"]
    specification = {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", *options],
        "display_name": "Python 3",
        "language": "python",
        "env": {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder / "models"), "ICL_CACHE": str(folder / "scores")},
    }
    (kernel / "kernel.json").write_text(json.dumps(specification), encoding="utf-8")
    os.environ["JUPYTER_PATH"] = str(folder / "jupyter")
