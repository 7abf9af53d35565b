"""One notebook through `otter run`, in processes of its own that are stopped if they take too long or too much."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from nbformat import NotebookNode

from icl_tools.course.submissions import Ungraded
from icl_tools.startup import QUICK_START

MEMORY = 2 * 10**9  # bytes for one submission
_FAILURE = re.compile(r"Error at line \d+ in test .*\n.*\n *(?:AssertionError: )?(.*)")  # otter's three lines


@dataclass
class Marks:
    points: dict[str, float]
    out_of: float
    feedback: list[str]  # a line for each check that failed
    errors: str  # what the notebook's own cells raised


@dataclass
class Grader:
    autograder: Path
    seconds: float
    stop: threading.Event = field(default_factory=threading.Event)  # once it is set, every run ends

    def marks(self, notebook: NotebookNode) -> Marks:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            Path(scratch, "submission.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
            status = self._run(Path(scratch))
            if status:
                raise Ungraded("crashed", _cause(Path(scratch, "log").read_text(encoding="utf-8", errors="replace")))
            report = json.loads(Path(scratch, "results.json").read_text(encoding="utf-8"))
        questions = [test for test in report["tests"] if "max_score" in test]
        if not questions:
            raise Ungraded("crashed", f"Its code stopped the checks. {report.get('output', '')}")
        return Marks(
            points={test["name"]: test["score"] for test in questions},
            out_of=sum(test["max_score"] for test in questions),
            feedback=[f"{test['name']}: {text}" for test in questions for text in failures(test["output"])],
            errors=report.get("output", ""),
        )

    def _run(self, scratch: Path) -> int:
        otter = [sys.executable, "-P", "-c", f"{QUICK_START}; import otter.cli; otter.cli.cli()"]
        environment = os.environ | {"TMPDIR": str(scratch), "OMP_NUM_THREADS": "1", "PYTHONUTF8": "1"}
        with (scratch / "log").open("wb") as log:
            process = psutil.Popen(
                [*otter, "run", "--autograder", self.autograder.resolve(), "submission.ipynb"],
                cwd=scratch,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        deadline, family = time.monotonic() + self.seconds, {process}
        try:
            while (status := process.poll()) is None:
                with suppress(psutil.NoSuchProcess):
                    family.update(process.children(recursive=True))  # the kernel is in no process group of ours
                if self.stop.wait(0.25) or time.monotonic() > deadline:
                    raise Ungraded(
                        "timed out", f"Stopped after {self.seconds:g} s. Look for an endless loop, or raise --timeout."
                    )
                if sum(map(_memory, family)) > MEMORY:
                    raise Ungraded("out of memory", f"Stopped at {MEMORY / 10**9:g} GB. Look for an endless loop.")
            return int(status)
        finally:
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


def _memory(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


def failures(summary: str) -> list[str]:
    """The messages in otter's summary of one question, without the lines of the checks that it quotes."""
    return list(dict.fromkeys(_FAILURE.findall(summary)))


def _cause(log: str) -> str:
    if "DeadKernelError" in log:
        return "Its code ended the Python process, as exit() does."
    last_line = log.strip().rpartition("\n")[2]
    return f"The grader failed: {last_line[:200]}"
