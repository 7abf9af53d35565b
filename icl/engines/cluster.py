"""Scoring on a Ray cluster. Each actor holds the model and turns token ids into losses; the driver does all else."""

import logging
import os
import time
import warnings
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import chdir, nullcontext, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar
from unittest import mock

from filelock import FileLock
from huggingface_hub import cached_assets_path

from icl.common.errors import IclError, IclWarning, brief, warn
from icl.common.files import replacing
from icl.engines.dispatch import ITEMS, ITEMS_ON_GPU
from icl.models.checkpoint import Checkpoint
from icl.models.names import Source
from icl.models.options import RunOptions
from icl.scoring import Request

T = TypeVar("T")
MAX_FAILURES = 3  # times in a row that a batch may lose its worker
# Seconds to wait for workers. The first may need a machine to be started, unless other jobs hold all that there are.
WAIT_FOR_FIRST, WAIT_IF_TAKEN, WAIT_FOR_OTHERS = 600, 20, 30
RELEASE = 5  # seconds to wait for ended workers' resources
# Ray puts the working folder first on its workers' path, where a user's icl.py or random.py would hide the real one.
_ABOVE_PACKAGE = Path(__file__).parents[2]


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
            with chdir(_ABOVE_PACKAGE):
                ray.init(address, **quiet)
            return ray
        # Even with the dashboard and reporting off, Ray starts an API server that asks cloud metadata addresses where
        # it is. Nothing here needs that server, and no option turns it off.
        with (
            chdir(_ABOVE_PACKAGE),
            mock.patch("ray._private.node.Node.start_api_server"),
            mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        ):
            ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **quiet)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        if "ray[client]" in str(error):
            raise IclError(
                f"The address {address} needs Ray's client. Install it: pip install 'ray[client]'."
            ) from error
        raise IclError(
            f"Cannot reach Ray at {address} ({brief(error)}).\n"
            "Give a cluster's HOST:PORT or ray://HOST:PORT, or 'local'."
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
        with FileLock(f"{folder}.lock"):  # or a second worker might replace a file that the first is already reading
            for name, content in self._files.items():
                if not (folder / name).is_file():
                    with replacing(folder / name) as file:
                        file.write(ray.get(content))
        return Checkpoint(replace(self._source, repo=str(folder)))

    def start(self) -> None:
        """Returns once the cluster has found a place for this worker."""

    def score(self, number: int, requests: Sequence[Request]) -> tuple[int, list[float], list[str]]:
        from icl.engines.local import LocalScorer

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
        self.batch_size = ITEMS_ON_GPU if self.has_gpus else ITEMS
        fingerprint, source, files = checkpoint.fingerprint, checkpoint.source, {}
        if source.is_folder:
            source = replace(source, repo=str(checkpoint.home.absolute()))
            files = {file.name: ray.put(file.read_bytes()) for file in checkpoint.files}
            checkpoint.confirm_unchanged()
        else:
            source = replace(source, revision=checkpoint.revision)
        self._arguments = source, fingerprint, files, options
        size = sum(file.stat().st_size for file in checkpoint.weights)
        packed = min(size, 10**9)  # a small model may get a second copy of its weights
        self._memory = 10**9 + 3 * size + packed  # one CPU worker's
        self._actors: list[Any] = []
        self._free = 0  # how many workers there was room for, before the present ones began

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Ray frees an actor's resources a moment after its end. The next pool must not count them as taken."""
        for actor in self._actors:
            self._ray.kill(actor)
        expected, deadline = min(self._free, len(self._actors)), time.monotonic() + RELEASE
        self._actors = []
        while self._room(self._ray.available_resources()) < expected and time.monotonic() < deadline:
            time.sleep(0.05)

    def _room(self, resources: dict[str, float]) -> int:
        """How many workers these hold: one for each GPU, or else one for each core that the memory allows."""
        limit = resources.get("GPU", 0) if self.has_gpus else max(1, resources.get("memory", 0) // self._memory)
        return int(min(resources.get("CPU", 0), limit))

    def _pool(self) -> Any:
        """New actors on what is free now. One that another job gets ahead of is left out, or its batch would wait."""
        ray = self._ray
        self.__exit__()
        self._free = self._room(ray.available_resources())
        is_taken = not self._free and self._room(ray.cluster_resources())
        worker = ray.remote(num_cpus=1, num_gpus=int(self.has_gpus), scheduling_strategy="SPREAD")(Worker)
        self._actors = [worker.remote(*self._arguments) for _ in range(max(1, self._free))]
        starts = {actor.start.remote(): actor for actor in self._actors}
        started, _ = ray.wait(list(starts), timeout=WAIT_IF_TAKEN if is_taken else WAIT_FOR_FIRST)
        if not started:
            raise IclError(
                f"The Ray cluster has no free {'GPU' if self.has_gpus else 'CPU'} for a worker.\n"
                "Try again when other jobs have ended, or run without Ray. What was scored is kept."
            )
        started, waiting = ray.wait(list(starts), num_returns=len(starts), timeout=WAIT_FOR_OTHERS)
        for start in waiting:
            ray.kill(starts[start])
        self._actors = [starts[start] for start in started]
        return ray.util.ActorPool(self._actors)

    def score_batches(self, batches: Iterator[tuple[T, Sequence[Request]]]) -> Iterator[tuple[T, list[float]]]:
        """When a worker is lost, the others finish their batches, and a new pool begins with the lost one."""
        numbered = enumerate(batches)
        unfinished: dict[int, tuple[T, Sequence[Request]]] = {}
        failures: Counter[int] = Counter()
        while True:
            queue = chain(list(unfinished.items()), numbered)
            lost = yield from self._score_until_lost(queue, unfinished)
            if not lost:
                return
            failures.update(unfinished.keys())
            if max(failures.values()) >= MAX_FAILURES:
                raise IclError(
                    f"Ray's workers keep dying ({brief(lost)}).\n"
                    "Check their memory, and that this package is installed on each. What was scored is kept."
                )

    def _score_until_lost(
        self,
        queue: Iterator[tuple[int, tuple[T, Sequence[Request]]]],
        unfinished: dict[int, tuple[T, Sequence[Request]]],
    ) -> Generator[tuple[T, list[float]], None, Exception | None]:
        """One pool's work. Returns the error if it lost a worker, whose batch then stays in `unfinished`."""
        pool, lost = self._pool(), None

        def send(actor: Any, number: int) -> Any:
            _, requests = unfinished[number]
            return actor.score.remote(number, requests)

        while True:
            while not lost and pool.has_free() and (entry := next(queue, None)):
                number, batch = entry
                unfinished[number] = batch
                pool.submit(send, number)
            if not pool.has_next():
                return lost
            try:
                number, losses, notes = pool.get_next_unordered()
            except self._ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except self._ray.exceptions.RayError as error:
                lost = error
                continue
            for note in notes:
                warn(note)
            label, _ = unfinished.pop(number)
            yield label, losses
