"""Scoring on a Ray cluster. Each actor holds the model and turns token ids into losses; the driver does all else."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar
from unittest import mock

from huggingface_hub import cached_assets_path

from icl.common.errors import IclError, IclWarning, brief, warn
from icl.common.files import replacing
from icl.prompts.layout import Request
from icl.scoring.checkpoint import Checkpoint, Source
from icl.scoring.options import RunOptions

T = TypeVar("T")
MAX_FAILURES = 3  # times in a row that a batch may lose its worker


def connect(address: str) -> Any:
    """Join a cluster, or start one that listens on 127.0.0.1 alone and contacts nobody. Returns the `ray` module."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # else Ray trades 127.0.0.1 for the machine's own address
    try:
        import ray
    except ImportError as error:
        raise IclError(
            "Ray is not installed. Install this package with its extra: pip install '.[cluster]'."
        ) from error
    if ray.is_initialized():
        return ray
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address != "local":
            ray.init(address, **quiet)
            return ray
        # Even with the dashboard and reporting off, Ray starts an API server that asks cloud metadata addresses where
        # it is. Nothing here needs that server, and no option turns it off.
        with (
            mock.patch("ray._private.node.Node.start_api_server"),
            mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        ):
            ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **quiet)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise IclError(
            f"Cannot reach Ray at {address} ({brief(error)}).\nGive a cluster's HOST:PORT, or 'local'."
        ) from error
    return ray


class Worker:
    def __init__(self, source: Source, fingerprint: str, files: dict[str, Any], options: RunOptions) -> None:
        self._source, self._fingerprint, self._files, self._options = source, fingerprint, files, options
        self._scorer: Any = None

    def _checkpoint(self) -> Checkpoint:
        """The driver's very model: from the Hub, from the same folder, or else from the files that the driver sent."""
        import ray

        with suppress(IclError) if self._files else nullcontext():
            if (checkpoint := Checkpoint(self._source)).fingerprint == self._fingerprint:
                return checkpoint
        if not self._files:
            raise IclError(f"A worker's {self._source.repo} differs from the driver's. Clear it from both Hub caches.")
        folder = cached_assets_path("icl", self._fingerprint)
        for name, content in self._files.items():
            if not (folder / name).is_file():
                with replacing(folder / name) as file:
                    file.write(ray.get(content))
        return Checkpoint(replace(self._source, repo=str(folder)))

    def score(self, number: int, requests: Sequence[Request]) -> tuple[int, list[float], list[str]]:
        from icl.scoring.local import LocalScorer

        with warnings.catch_warnings(record=True) as caught:
            self._scorer = self._scorer or LocalScorer(self._checkpoint(), self._options)
            losses = self._scorer.score(requests)
        return number, losses, [str(warning.message) for warning in caught if warning.category is IclWarning]


class Cluster:
    def __init__(self, checkpoint: Checkpoint, options: RunOptions) -> None:
        if options.device_map:
            raise IclError("Each Ray worker has one GPU, so device_map does not apply. Use one or the other.")
        self._ray = ray = connect(options.ray or "local")
        self.has_gpus = options.device != "cpu" and ray.cluster_resources().get("GPU", 0) >= 1
        is_folder = Path(checkpoint.source.repo).expanduser().is_dir()
        files = {file.name: ray.put(file.read_bytes()) for file in checkpoint.files} if is_folder else {}
        self._arguments = checkpoint.source, checkpoint.fingerprint, files, options
        self._memory = 10**9 + 3 * sum(file.stat().st_size for file in checkpoint.weights)  # one CPU worker's
        self._actors: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        while self._actors:
            self._ray.kill(self._actors.pop())

    def _pool(self) -> Any:
        """A new actor for each GPU that the cluster has now, or else for each core that its memory allows."""
        self.__exit__()
        have = self._ray.cluster_resources()
        size = have.get("GPU", 0) if self.has_gpus else min(have.get("CPU", 0), have.get("memory", 0) // self._memory)
        worker = self._ray.remote(num_cpus=1, num_gpus=int(self.has_gpus), scheduling_strategy="SPREAD")(Worker)
        self._actors = [worker.remote(*self._arguments) for _ in range(max(1, int(size)))]
        return self._ray.util.ActorPool(self._actors)

    def score(self, batches: Iterator[tuple[T, Sequence[Request]]]) -> Iterator[tuple[T, list[float]]]:
        """When a worker is lost, the others finish their batches, and a new pool begins with the lost one."""
        numbered = enumerate(batches)
        unfinished: dict[int, tuple[T, Sequence[Request]]] = {}
        failures: dict[int, int] = {}
        while True:
            pool, lost, queue = self._pool(), None, chain(list(unfinished.items()), numbered)
            while True:
                while not lost and pool.has_free() and (entry := next(queue, None)):
                    number, unfinished[number] = entry
                    pool.submit(lambda actor, n: actor.score.remote(n, unfinished[n][1]), number)
                if not pool.has_next():
                    break
                try:
                    number, losses, notes = pool.get_next_unordered()
                except self._ray.exceptions.RayTaskError as error:
                    raise error.cause from None
                except self._ray.exceptions.RayError as error:
                    lost = error
                    continue
                for note in notes:
                    warn(note)
                yield unfinished.pop(number)[0], losses
            if not unfinished:
                return
            failures = {number: failures.get(number, 0) + 1 for number in unfinished}
            if lost and max(failures.values()) >= MAX_FAILURES:
                raise IclError(
                    f"Ray's workers keep dying ({brief(lost)}).\n"
                    "Check their memory, and that this package is installed on each. What was scored is kept."
                )
