"""Time and peak memory of a whole `Experiment.run`, each size in a new process."""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import icl

RUNS = [  # the model, the task and how many items
    ("openai-community/gpt2", "commonsense_qa", 100),
    ("openai-community/gpt2", "commonsense_qa", 1000),
    ("openai-community/gpt2-large", "glue-rte", 8),  # its prompts fill the window
]


def _measure(model: str, task: str, items: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as store:
        os.environ["ICL_CACHE"] = store
        experiment = icl.Experiment(models=model, tasks=task, variants="gold", seeds=100, n_eval=items)
        experiment.replace(n_eval=1, seeds=13, methods="direct").run(fresh=True, device="cpu")  # loading is not timed
        start = time.perf_counter()
        experiment.run(fresh=True, device="cpu")
        seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def report() -> None:
    print("\n| Model | Task | Items | Seconds | Peak memory (GB) |\n| --- | --- | --- | --- | --- |")
    os.environ["TQDM_DISABLE"] = "1"
    for model, task, items in RUNS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak = pool.submit(_measure, model, task, items).result()
        print(f"| {model} | {task} | {items:,} | {seconds:.1f} | {peak:.2f} |", flush=True)
