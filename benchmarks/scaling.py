"""Time and peak memory of a whole `Experiment.run`, each size in a new process."""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import icl


def _measure(items: int, device: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as store:
        os.environ["ICL_CACHE"] = store
        experiment = icl.Experiment(tasks="commonsense_qa", variants="gold", seeds=100, n_eval=items)
        experiment.replace(n_eval=1, seeds=13).run(fresh=True, device=device)  # loading the model is not timed
        start = time.perf_counter()
        experiment.run(fresh=True, device=device)
        seconds = time.perf_counter() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def report(device: str) -> None:
    print("\n| Items of commonsense_qa | Seconds | Peak memory (GB) |\n| --- | --- | --- |")
    os.environ["TQDM_DISABLE"] = "1"
    for items in (100, 1000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak = pool.submit(_measure, items, device).result()
        print(f"| {items:,} | {seconds:.1f} | {peak:.2f} |", flush=True)
