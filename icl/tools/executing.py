"""Running notebooks under papermill, in kernels of this interpreter, so that a failure or Ctrl-C stops them all."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from subprocess import Popen
from threading import Event
from typing import Any, NamedTuple

import nbformat
import papermill
import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from icl.errors import IclError, SectionError, brief
from icl.pages.html import OUT
from icl.scoring.options import RAY

AT_ONCE, MEMORY = 4, 3 * 10**9  # the most notebooks that run together, and the bytes that each may need
_KERNEL = [
    *(sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"),
    "--IPKernelApp.exec_lines=import gc; gc.set_threshold(100_000)",  # collecting is a quarter of importing torch
]
_NO_WIDGETS = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}


class Job(NamedTuple):
    notebook: Path
    parameters: dict[str, Any]
    out: Path  # for figures and tables


def execute(jobs: Sequence[Job], ray: str = "") -> list[nbformat.NotebookNode]:
    """With their defaults, notebooks mostly import and draw, which takes one core, so a few run at once.

    With other parameters they take turns: they share cells, and two copies of a model might not fit.
    """
    cores, light = psutil.cpu_count(logical=False) or 1, not ray and not any(job.parameters for job in jobs)
    at_once = max(1, min(len(jobs), cores, AT_ONCE, psutil.virtual_memory().available // MEMORY)) if light else 1
    environment = _NO_WIDGETS | ({RAY: ray} if ray else {})
    environment |= {"OMP_NUM_THREADS": str(cores // at_once)} if at_once > 1 else {}
    kernels: list[Popen[bytes]] = []
    stopped = Event()

    def run(job: Job) -> nbformat.NotebookNode:
        if len(jobs) > 1:
            sys.stderr.write(f"[{jobs.index(job) + 1}/{len(jobs)}] {job.notebook.stem}\n")
        out = {OUT: str(job.out.resolve() / job.notebook.stem)}

        class ThisInterpreter(AsyncKernelManager):
            kernel_spec = KernelSpec(argv=_KERNEL, language="python", env=environment | out)  # whatever is installed

            async def start_kernel(self, **arguments: Any) -> None:  # type: ignore[override]
                await super().start_kernel(**arguments)
                kernels.append(process := self.provisioner.process)  # type: ignore[union-attr]
                if stopped.is_set():
                    process.kill()

        return _papermill(job, ThisInterpreter)

    # Even one notebook gets a thread. In the main one, nbclient takes Ctrl-C for itself, and ends in a traceback.
    with ThreadPoolExecutor(at_once) as pool:
        try:
            futures = [pool.submit(run, job) for job in jobs]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)
            for kernel in kernels:
                kernel.kill()
            raise
    return [future.result() for future in futures]


def _papermill(job: Job, manager: type[AsyncKernelManager]) -> nbformat.NotebookNode:
    """Progress goes to the terminal, and not into the page."""
    try:
        notebook: nbformat.NotebookNode = papermill.execute_notebook(
            job.notebook,
            None,
            job.parameters,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            stderr_file=sys.stderr,
            kernel_manager_class=manager,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == IclError.__name__:
            raise IclError(error.evalue) from None
        raise SectionError(f"{job.notebook.stem} failed.{error}") from None
    except RuntimeError as error:  # the kernel has died
        raise SectionError(f"{job.notebook.stem} stopped ({brief(error)}). What it had scored is kept.") from None
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook
