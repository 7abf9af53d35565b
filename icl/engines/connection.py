"""Joining a Ray cluster, or starting one on this machine."""

import logging
import os
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest import mock

from icl.common.errors import IclError, brief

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
