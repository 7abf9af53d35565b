"""Another version of this package, to time beside today's."""

import io
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from icl.common.errors import IclError


@contextmanager
def source_of(version: str) -> Iterator[Path]:
    """A folder that holds its `icl`. `version` is such a folder already, or a commit of this repository."""
    if Path(version, "icl").is_dir():
        yield Path(version).absolute()
        return
    archive = subprocess.run(["git", "archive", "--format=zip", version, "icl", "results"], capture_output=True)
    if archive.returncode:
        raise IclError(
            f"git finds no commit {version} here. Run this in a full clone, or give a folder that holds icl."
        )
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
        yield Path(folder)


def engines_of(source: Path) -> str:
    """The package that has the tree engine."""
    return "icl.engines" if (source / "icl/engines").is_dir() else "icl.scoring"
