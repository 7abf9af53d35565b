"""One timed `Experiment.run`, by whichever `icl` is on the path. `benchmarks.host` starts this file as a program."""

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

import icl


def make_the_model_free(engines: str) -> None:
    """Everything runs as for a GPU, but for the method that hands tensors to it, which gives random losses."""
    checked, dispatch, local, tree = (
        importlib.import_module(f"{engines}.{name}") for name in ("checked", "dispatch", "local", "tree")
    )
    random = np.random.default_rng(0)
    has_passes = hasattr(tree, "SIZES")

    def walk(scorer: Any, token_tree: Any, passes: Any) -> Any:
        losses = random.random(len(token_tree.asked_at))
        return torch.from_numpy(losses) if has_passes else losses

    tree.TreeScorer._walk = walk
    checked.CheckedScorer._fault = lambda scorer, length: None
    for module in (dispatch, local):
        vars(module)["ITEMS"] = dispatch.ITEMS_ON_GPU
    if has_passes:
        tree.SIZES["cpu"] = tree.SIZES["cuda"]
        tree.sparse.suits = lambda model: False


def main(arguments: dict[str, Any], out: str, free_engines: str | None) -> None:
    if free_engines:
        make_the_model_free(free_engines)
    warm_up = icl.Experiment(models=arguments["models"], tasks="bundled-topic", variants="gold", seeds=0, n_eval=1)
    warm_up.run(device="cpu")  # loading is not timed
    experiment = icl.Experiment(**arguments)
    start, processor = time.perf_counter(), time.process_time()
    scores = experiment.run(fresh=True, device="cpu")
    times = {"seconds": time.perf_counter() - start, "processor": time.process_time() - processor}
    Path(out).write_text(json.dumps(times | {"losses": (scores["nll"] / scores["target_tokens"]).tolist()}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
