"""What a file holds, and whether it has changed."""

import hashlib
from functools import cache
from pathlib import Path

from icl.models.hub import cached_digest


def version(file: Path) -> object:
    """Changes whenever the file is written or replaced, and is quick to find."""
    stat = file.stat()
    return cached_digest(file) or (file.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def sha256(file: Path) -> str:
    return cached_digest(file) or _sha256(file, version(file))


@cache
def _sha256(file: Path, version: object) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
