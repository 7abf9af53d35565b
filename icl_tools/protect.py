"""No command overwrites its input."""

import os
from collections.abc import Iterable
from pathlib import Path

from icl.common.errors import IclError


def protect(inputs: Iterable[Path | None], out: Path, written: Iterable[str]) -> None:
    """Refuse to run if a file or folder that matches `written` in `out` is an input, or holds one."""
    targets = [path for pattern in written for path in out.glob(pattern)]
    for given in (path for path in inputs if path and os.path.exists(path)):
        places = [given.resolve(), *given.resolve().parents]
        if any(target.exists() and target.samefile(place) for target in targets for place in places):
            raise IclError(f"{given} is an input, and would be overwritten. Choose another --out.")
