"""Scores on disk: a folder for each key, and in it a Parquet file for each batch, which is never changed."""

import os
import re
import tempfile
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import platformdirs
import pyarrow as pa
import pyarrow.parquet as pq

from icl.cells import CELL, SCORES, Cell, with_defaults
from icl.common.errors import IclError, brief, warn
from icl.common.files import replacing

FORMAT = 1
STORED = [*SCORES, "rank", "cut"]  # the item's place in its seed's list, and whether its text was cut
_OWN_NAME = re.compile(r"\d+-[0-9a-f]{8}\.parquet")
_SETTINGS = ["dtype", "variant", "method", "separators", "k", "seed", "protocol", "selection"]  # other names may change


def write_table(path: Path, scores: pd.DataFrame | pa.Table, key: str = "") -> None:
    metadata = {"icl.format": str(FORMAT)} | ({"icl.identity": key} if key else {})
    table = pa.table({name: scores[name] for name in STORED}, metadata=metadata)
    with replacing(path) as file:
        pq.write_table(table, file, compression="zstd", write_page_checksum=True)


def read_table(path: Path) -> pd.DataFrame:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        return with_defaults(file.read().to_pandas())[STORED]


def _is_own(path: Path, key: str) -> bool:
    """Whether this package wrote the file for this key. The first release's files name no key."""
    if not _OWN_NAME.fullmatch(path.name):
        return False
    metadata = pq.read_schema(path).metadata or {}
    return b"icl.format" in metadata and metadata.get(b"icl.identity", key.encode()) == key.encode()


def _read_own(path: Path, key: str, cell: Cell, is_built_in: bool) -> pd.DataFrame | None:
    """The file's scores, if this package wrote them for this cell."""
    if not _is_own(path, key):
        return None
    scores = read_table(path)
    settings = [*_SETTINGS, "task"] if is_built_in else _SETTINGS
    is_own = all(set(scores[name].tolist()) == {getattr(cell, name)} for name in settings)
    return scores if is_own else None


class ScoreFile(NamedTuple):
    path: Path
    cell: Cell  # under the names that it had when it was stored
    size: int  # bytes


class Store:
    """Any number of runs may share a store, since none of them ever writes to a file that another one reads."""

    def __init__(self) -> None:
        self.root = Path(os.environ.get("ICL_CACHE") or platformdirs.user_cache_dir("icl")).expanduser()

    def _folder(self, key: str) -> Path:
        return self.root / f"v{FORMAT}" / key

    def has(self, key: str) -> bool:
        return any(self._folder(key).glob("*.parquet"))

    def find(self, key: str, cell: Cell, is_built_in: bool) -> list[pd.DataFrame]:
        """The stored batches, oldest first. `is_built_in` is said of the cell's task."""
        batches = []
        for path in sorted(self._folder(key).glob("*.parquet")):
            try:
                if (scores := _read_own(path, key, cell, is_built_in)) is not None:
                    batches.append(scores)
                else:
                    warn(f"The file {path} holds no scores stored for this cell, and is ignored. Move it elsewhere.")
            except FileNotFoundError:  # another run has just set it aside
                continue
            except PermissionError as error:
                raise self._unusable("read", error) from error
            except (OSError, ValueError, KeyError, pa.ArrowException):
                with suppress(OSError):
                    path.replace(path.with_suffix(".damaged"))
                warn(f"The score file {path} is damaged. It is set aside as .damaged, and its items are scored again.")
        return batches

    def keep(self, key: str, scores: pd.DataFrame | pa.Table) -> None:
        try:
            name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.parquet"
            write_table(self._folder(key) / name, scores, key)
        except OSError as error:
            raise self._unusable("write", error) from error

    def files(self) -> list[ScoreFile]:
        """Every file of scores. One that is damaged, or somebody else's, is left out."""
        files = []
        for path in sorted(self._folder("").glob("*/*.parquet")):
            with suppress(OSError, ValueError, TypeError, pa.ArrowException):
                if _is_own(path, key=path.parent.name):
                    with pq.ParquetFile(path) as file:
                        [cell] = {Cell(**row) for row in file.read(columns=CELL).to_pylist()}
                    files.append(ScoreFile(path, cell, path.stat().st_size))
        return files

    def remove(self, files: Iterable[ScoreFile]) -> None:
        for file in files:
            file.path.unlink(missing_ok=True)
            with suppress(OSError):  # the folder stays if it holds anything else
                file.path.parent.rmdir()

    def check_writable(self) -> None:
        """Fail now, rather than after a model has been loaded and a batch scored."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.root, buffering=0) as file:
                file.write(bytes(4096))
        except OSError as error:
            raise self._unusable("write", error) from error

    def _unusable(self, verb: str, error: OSError) -> IclError:
        return IclError(
            f"Cannot {verb} scores in {self.root} ({error.strerror or brief(error)}).\n"
            "Free some space or set ICL_CACHE to another folder, then run again. What is stored is safe."
        )
