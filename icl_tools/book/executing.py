"""Running notebooks under papermill, in kernels of this interpreter, so that a failure or Ctrl-C stops them all."""

import logging
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import papermill
import psutil
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from icl.common.errors import IclError, SectionError, brief
from icl.models.options import FRESH, RAY
from icl_tools.book.pages.html import OUT
from icl_tools.startup import QUICK_START

AT_ONCE, MEMORY = 4, 3 * 10**9  # the most notebooks that run together, and the bytes that each may need
_COMMAND = [
    *(sys.executable, "-P", "-m", "ipykernel", "-f", "{connection_file}", "--log-level=CRITICAL"),
    # The working folder comes last, so that a user's modules import, and an icl.py or a random.py there hides nothing.
    "--InteractiveShellApp.ignore_cwd=True",
    "--IPKernelApp.exec_lines=import os, sys; sys.path.append(os.getcwd())",
    f"--IPKernelApp.exec_lines={QUICK_START}",
]
_NO_WIDGETS = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}

# A kernel that dies is reported below, and one that we stop has not died.
logging.getLogger("papermill").addFilter(lambda record: not record.getMessage().startswith("Kernel died"))


class Run(NamedTuple):
    name: str
    notebook: nbformat.NotebookNode
    parameters: dict[str, Any]


class _Kernel(AsyncKernelManager):
    """Runs one notebook after another, so that torch is imported and a model is loaded once. Variables do not last."""

    kernel_spec = KernelSpec(argv=_COMMAND, language="python")  # whatever kernels are installed

    def __init__(self, environment: dict[str, str]) -> None:
        super().__init__()
        self._environment = environment
        self._killed = False
        self._client: AsyncKernelClient | None = None

    async def start_kernel(self, **arguments: Any) -> None:  # type: ignore[override]
        await super().start_kernel(**arguments, env=os.environ | self._environment)
        if self._killed:
            self.kill()

    def client(self, **arguments: Any) -> AsyncKernelClient:  # type: ignore[override]
        """papermill asks for one with each notebook, and leaves it open if the kernel is not its own."""
        self._client = super().client(**arguments)
        self._client.execute("get_ipython().reset()", silent=True)  # unlike %reset, it numbers cells from 1 again
        return self._client

    def run(self, run: Run) -> nbformat.NotebookNode:
        try:
            return _papermill(run, self)
        finally:
            if self._client:
                self._client.stop_channels()

    async def close(self) -> None:
        await (self.shutdown_kernel() if await self.is_alive() else self.cleanup_resources())

    def kill(self) -> None:
        """From any thread, and also before the process has started."""
        self._killed = True
        if process := getattr(self.provisioner, "process", None):
            process.kill()


def execute(notebooks: Sequence[Run], out: Path | None = None, together: bool = False) -> list[nbformat.NotebookNode]:
    """Each notebook with its parameters. Figures and tables are saved beside `out`, under its name.

    On published scores, notebooks mostly analyse and draw, which takes one core, so a few can run `together`. Others
    take turns: they share cells, and two copies of a model might not fit.
    """
    cores, room = psutil.cpu_count(logical=False) or 1, psutil.virtual_memory().available // MEMORY
    together = together and not os.environ.get(RAY) and not os.environ.get(FRESH)
    at_once = max(1, min(len(notebooks), cores, AT_ONCE, room)) if together else 1
    environment = _NO_WIDGETS | {OUT: str(out.resolve()) if out else ""}
    environment |= {"OMP_NUM_THREADS": str(cores // at_once)} if at_once > 1 else {}
    kernels = [_Kernel(environment) for _ in range(at_once)]
    waiting, executed = iter(list(enumerate(notebooks, 1))), {}  # a list's iterator is safe to share among threads

    def work(kernel: _Kernel) -> None:
        try:
            for number, run in waiting:
                if len(notebooks) > 1:
                    sys.stderr.write(f"[{number}/{len(notebooks)}] {run.name}\n")
                executed[number] = kernel.run(run)
        finally:
            run_sync(kernel.close)()

    # Even one kernel gets a thread, so that Ctrl-C arrives here and not inside nbclient, where it ends in a traceback.
    with ThreadPoolExecutor(at_once) as pool:
        try:
            running = {pool.submit(work, kernel) for kernel in kernels}
            while running:  # in short waits, since on Windows Ctrl-C does not end one
                finished, running = wait(running, timeout=0.1)
                for future in finished:
                    future.result()
        except BaseException:
            for kernel in kernels:
                kernel.kill()
            raise
    return [executed[number] for number in sorted(executed)]


def _papermill(run: Run, kernel: _Kernel) -> nbformat.NotebookNode:
    """Progress goes to the terminal, and not into the page."""
    try:
        notebook: nbformat.NotebookNode = papermill.execute_notebook(
            run.notebook,
            None,
            run.parameters,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            stderr_file=sys.stderr,
            km=kernel,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename in (IclError.__name__, *(kind.__name__ for kind in IclError.__subclasses__())):
            raise IclError(error.evalue) from None
        raise SectionError(f"{run.name} failed.{error}") from None
    except RuntimeError as error:  # the kernel has died
        raise SectionError(f"{run.name} stopped ({brief(error)}). What it had scored is kept.") from None
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook
