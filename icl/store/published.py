"""The scores that come with the book, and the manifest of what they were computed from."""

import json
import os
from collections import defaultdict
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from icl.cells import CELL, Cell
from icl.common.errors import IclError, brief, warn
from icl.common.files import HOME
from icl.models import names
from icl.models.checkpoint import Checkpoint
from icl.models.names import hub_id, is_folder, on_hub
from icl.store.scores import STORED, read_table

FOLDER = HOME / "results"
Ingredient = tuple[str, str]  # what a cell is computed from: a heading of the manifest, and a name under it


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
    def _by_cell(self) -> tuple[np.ndarray, dict[Any, slice]]:
        """The scores with each cell's rows together, and where. A frame for each cell would be slow to make."""
        rows_of_cell = self.scores.groupby(CELL).indices
        places, start = {}, 0
        for cell, rows in rows_of_cell.items():
            places[cell] = slice(start, start + len(rows))
            start += len(rows)
        order = np.concatenate(list(rows_of_cell.values()))
        records = self.scores.drop(columns=CELL).to_records(index=False)
        return np.asarray(records)[order], places

    def is_hidden(self, model: str) -> bool:
        """Whether the name is a published model's, but stands for a folder with other files."""
        entry = self.manifest["models"].get(on_hub(model))
        if not (entry and is_folder(model)) or os.path.isabs(model):
            return False
        return bool(Checkpoint(names.source(model)).fingerprint != entry["fingerprint"])

    def name_of(self, model: str) -> str:
        """The manifest's spelling of a model. Pinned to the published commit, whole or short, it is that model."""
        if is_folder(model):
            is_copy = on_hub(model) in self.manifest["models"] and not self.is_hidden(model)
            return on_hub(model) if is_copy else hub_id(model)
        name, _, revision = on_hub(model).partition("@")
        commit = self.manifest["models"].get(name, {}).get("revision", "")
        return name if len(revision) >= 7 and commit.startswith(revision) else on_hub(model)

    def source_of(self, model: str, method: str) -> names.Source:
        """Where a model is. The Hub's cache knows a commit only by its whole name, which the manifest has."""
        found, name = names.source(model, method), self.name_of(model)
        if found.revision and name != on_hub(model):
            return replace(found, revision=self.manifest["models"][name]["revision"])
        return found

    def find(self, cell: Cell) -> np.ndarray | None:
        """A record for each of the cell's scores."""
        cell = cell._replace(model=self.name_of(cell.model))
        if cell.model not in self.manifest["models"]:
            return None
        scores, places = self._by_cell
        return scores[places[cell]] if cell in places else None

    def differences(self, fingerprints: dict[Ingredient, str]) -> set[Ingredient]:
        """Which of these are not what the published scores of the same name were computed from."""
        known = {(heading, name): self.manifest[heading].get(name, {}) for heading, name in fingerprints}
        return {one for one, found in fingerprints.items() if known[one].get("fingerprint", found) != found}

    def note_difference(self, heading: str, name: str) -> None:
        revision = self.manifest[heading][name].get("revision")
        remedy = f" To use that one, write {name}@{revision}." if revision else ""
        warn(f"Your {name} is not the one behind the published results, so all its cells are scored here.{remedy}")


def published() -> Published:
    return _open(FOLDER)


_open = cache(Published)
