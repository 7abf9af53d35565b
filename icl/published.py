"""The scores that come with the book, and the manifest of what they were computed from."""

import json
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from icl.cells import CELL, Cell
from icl.errors import IclError, brief
from icl.files import HOME
from icl.store import STORED, read_table

FOLDER = HOME / "results"


class Published:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / "manifest.json"
        self.manifest: dict[str, Any] = defaultdict(dict, json.loads(path.read_text()) if path.is_file() else {})

    @cached_property
    def scores(self) -> pd.DataFrame:
        try:
            tables = [read_table(self.folder / name) for name in self.manifest["files"]]
        except (OSError, ValueError, KeyError, pa.ArrowException) as error:
            raise IclError(f"The results in {self.folder} are damaged ({brief(error)}). Install them again.") from error
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=STORED)

    @cached_property
    def _rows_of(self) -> dict[Any, Any]:
        return dict(self.scores.groupby(CELL).indices)

    def find(self, cell: Cell) -> pd.DataFrame | None:
        rows = self._rows_of.get(cell) if cell.model in self.manifest["models"] else None
        return None if rows is None else self.scores.take(rows)


def published() -> Published:
    return _open(FOLDER)


_open = cache(Published)
