"""`icl store`: what is stored for each model, and removing it."""

import os
from functools import cache
from typing import Annotated

import typer
from tqdm import tqdm

from icl.common.errors import IclError, unknown
from icl.common.words import count
from icl.models.names import is_folder, on_hub, source
from icl.store.published import published
from icl.store.scores import ScoreFile, Store


def _identity(model: str) -> object:
    """The same for each spelling of a model."""
    try:
        found = source(model)
    except IclError:  # such as run@, which was a folder when it was stored
        return model
    if server := found.server:
        return _identity(found.repo), found.revision, server.url, on_hub(server.model)
    if is_folder(model) or model.startswith((".", "~")) or os.path.isabs(model):  # the folder may be gone by now
        return os.path.realpath(os.path.expanduser(model))
    return published().name_of(model)


def _by_model(files: list[ScoreFile]) -> dict[object, list[ScoreFile]]:
    identity = cache(_identity)
    groups: dict[object, list[ScoreFile]] = {}
    for file in files:
        groups.setdefault(identity(file.cell.model), []).append(file)
    return groups


def _names(files: list[ScoreFile]) -> str:
    return ", ".join(sorted({file.cell.model for file in files}))


def _amount(files: list[ScoreFile]) -> tuple[str, str]:
    cells = {file.cell._replace(model="") for file in files}
    return count(len(cells), "cell"), tqdm.format_sizeof(sum(file.size for file in files), "B")


def store(
    remove: Annotated[str | None, typer.Option(metavar="MODEL", help="Delete this model's stored scores.")] = None,
) -> None:
    """Show where scores are stored, with the cells and bytes of each model."""
    opened = Store()
    files = opened.files()
    groups = _by_model(files)
    if remove is None:
        print(f"Scores are stored in {opened.root}" + ("" if files else ", which holds none yet."))
        for own in sorted(groups.values(), key=_names):
            cells, size = _amount(own)
            print(f"{cells:>14} {size:>8}  {_names(own)}")
        return
    if not files:
        raise IclError(f"No scores are stored in {opened.root}. If the store is elsewhere, set ICL_CACHE.")
    if not (chosen := groups.get(_identity(remove))):
        raise unknown("stored model", remove, sorted({file.cell.model for file in files}))
    opened.remove(chosen)
    cells, size = _amount(chosen)
    print(f"Removed {cells} ({size}) of {_names(chosen)} from {opened.root}")
