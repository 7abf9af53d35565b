"""Raw rows of a dataset, from the folder that `ICL_DATA` names or else from the Hugging Face Hub."""

import csv
import os
import posixpath
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import huggingface_hub
import pyarrow.parquet as pq

from icl.common.errors import IclError, brief

Row = dict[str, Any]
T = TypeVar("T")
TIMEOUT = 5  # seconds

# These four had loading scripts, which `datasets` no longer runs. The Hub keeps a Parquet conversion of each.
CONVERTED = {"RobZamp/sick", "dataset-org/dream", "iamollas/ethos", "CogComp/trec"}
# These two had scripts too, and are read from the archives that those read.
PHRASEBANK, HATE_SPEECH = "takala/financial_phrasebank", "odegiber/hate_speech18"


def hub_answers() -> bool:
    """Whether the Hub can be reached. Its own client retries for half a minute before it says no."""
    with suppress(Exception):  # each HTTP library that the client has used has its own types
        huggingface_hub.get_session().head(huggingface_hub.constants.ENDPOINT, timeout=TIMEOUT)
        return True
    return False


def read_split(task: str, repo: str, config: str, split: str, format_row: Callable[[Row], T]) -> list[T]:
    """Every row of a split, formatted. `task` is the name to give in an error."""
    if folder := os.environ.get("ICL_DATA"):
        source = Path(folder, repo, config, f"{split}.parquet")
        where, remedy = str(source), "Put the dataset there, or unset ICL_DATA to use the Hugging Face Hub."
    else:
        where = f"{repo} on the Hugging Face Hub"
        remedy = "Check the network, set ICL_DATA to a folder that holds the datasets, or use the bundled tasks."
    try:
        rows = pq.read_table(source).to_pylist() if folder else _download(repo, config, split)
        if not rows:
            raise ValueError("it has no rows")
        return [format_row(row) for row in rows]
    except Exception as error:  # the network, the Hub's client, Arrow and a changed schema each have their own types
        cause = {KeyError: f"no column {error}", FileNotFoundError: "not found"}.get(type(error), brief(error))
        raise IclError(f"Cannot load {task} from {where} ({cause}).\n{remedy}") from error


def read_splits(name: str) -> dict[str, Any]:
    """The splits of `OWNER/NAME[:CONFIG]`: each a Parquet file under `ICL_DATA`, or else a `datasets.Dataset`."""
    if not (match := re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[^/\\:]*))?", name)):
        raise IclError(f"{name!r} is not the id of a dataset. Write hf:OWNER/NAME, or hf:OWNER/NAME:CONFIG.")
    repo, config = match.groups()
    if folder := os.environ.get("ICL_DATA"):
        return _splits_in(Path(folder, repo), name, config)
    import datasets

    offline = not hub_answers()
    try:
        with mock.patch.object(datasets.config, "HF_HUB_OFFLINE", offline):
            return dict(datasets.load_dataset(repo, config))
    except Exception as error:  # the network, the Hub's client and Arrow each have their own types
        cause, remedy = brief(error), "Check its id, and that you may read it."
        if offline:
            cause, remedy = "the Hub does not answer", "Check the network, or set ICL_DATA to a folder that holds it."
        elif isinstance(error, ValueError) and (configs := re.search(r"(?:configs|Available): \[(.+)\]", str(error))):
            raise _which_config(repo, re.findall("'(.+?)'", configs[1])) from error
        raise IclError(f"Cannot load {name} from the Hugging Face Hub ({cause}).\n{remedy}") from error


def _which_config(repo: str, configs: list[str]) -> IclError:
    return IclError(f"Choose a configuration of {repo}: {' or '.join(f'hf:{repo}:{one}' for one in configs)}")


def _splits_in(folder: Path, name: str, config: str | None) -> dict[str, Any]:
    configs = sorted({file.parent.name for file in folder.glob("*/*.parquet")})
    if not configs:
        raise IclError(
            f"Cannot load {name} from {folder} (not found).\n"
            "Put its splits there as CONFIG/SPLIT.parquet, or unset ICL_DATA to use the Hugging Face Hub."
        )
    config = config or (configs[0] if len(configs) == 1 else "default")
    if config not in configs:
        raise _which_config(name.partition(":")[0], configs)
    return {file.stem: file for file in sorted((folder / config).glob("*.parquet"))}


def how_to_renew(repo: str) -> str:
    """What a user does to get a dataset's current rows."""
    if folder := os.environ.get("ICL_DATA"):
        return f"download it again into {Path(folder, repo)}, or unset ICL_DATA to use the Hub's"
    return f"run `hf cache rm dataset/{repo}` to download it again. If it still differs, the Hub's copy has changed"


def _download(repo: str, config: str, split: str) -> list[Row]:
    """With no network, whatever an earlier download has left in the cache still serves."""
    import datasets

    offline = not hub_answers()
    fetch = partial(huggingface_hub.hf_hub_download, repo, repo_type="dataset", local_files_only=offline)
    try:
        if repo == PHRASEBANK:
            return _phrasebank(fetch("data/FinancialPhraseBank-v1.0.zip"))
        if repo == HATE_SPEECH:
            return _hate_speech(fetch("data.zip"))
        if repo in CONVERTED:
            file = fetch(f"{config}/{split}/0000.parquet", revision="refs/convert/parquet")
            return list(pq.read_table(file).to_pylist())
        with mock.patch.object(datasets.config, "HF_HUB_OFFLINE", offline):
            return list(datasets.load_dataset(repo, config, split=split).to_list())
    except OSError as error:
        if offline:
            raise ConnectionError("the Hub does not answer") from error
        raise


def _member(archive: zipfile.ZipFile, name: str) -> str:
    """The path of a file in an archive, in whichever folder."""
    for member in archive.namelist():
        if posixpath.basename(member) == name:
            return member
    raise ValueError(f"its archive has no {name}")


def _hate_speech(path: str) -> list[Row]:
    """A table gives the labels and the order, and each text has a file of its own."""
    labels = ["noHate", "hate", "idk/skip", "relation"]
    rows = []
    with zipfile.ZipFile(path) as archive:
        table = _member(archive, "annotations_metadata.csv")
        for row in csv.DictReader(archive.read(table).decode().splitlines(), skipinitialspace=True):
            file = posixpath.join(posixpath.dirname(table), "all_files", f"{row['file_id']}.txt")
            rows.append({"text": archive.read(file).decode(), "label": labels.index(row["label"])})
    return rows


def _phrasebank(path: str) -> list[Row]:
    with zipfile.ZipFile(path) as archive:
        content = archive.read(_member(archive, "Sentences_AllAgree.txt"))
    lines = [line.decode("latin-1").rpartition("@") for line in content.splitlines() if line.strip()]
    labels = ["negative", "neutral", "positive"]
    return [{"sentence": sentence, "label": labels.index(label.strip())} for sentence, _, label in lines]
