"""A model's files on the Hugging Face Hub, and in its cache."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from icl.common.errors import IclError, brief
from icl.common.hub import hub_answers


def fetch(repo: str, revision: str | None, names: Sequence[str], enough: int = 1, also: Sequence[str] = ()) -> Path:
    """The model's folder, with any `names` and `also` that exist. If `enough` names are cached, none is fetched."""
    try:
        found = [huggingface_hub.try_to_load_from_cache(repo, name, revision=revision) for name in names]
        cached = [Path(path) for path in found if isinstance(path, str)]
        if len(cached) < enough and hub_answers():
            wanted = [*names, *also]
            folder = huggingface_hub.snapshot_download(
                repo, revision=revision, allow_patterns=wanted, ignore_patterns="*/*"
            )
            return Path(folder)
        if not cached:
            raise ConnectionError("it is not a folder, and the Hub does not answer")
        return cached[0].parent
    except errors.GatedRepoError as error:
        page = f"{huggingface_hub.constants.ENDPOINT}/{repo}"
        raise IclError(
            f"The model {repo} is gated.\n"
            f"Accept its licence at {page}, then log in with `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise IclError(
            f"The model {repo} has no revision {revision!r}. After the @, give a branch, a tag or a commit."
        ) from error
    except Exception as error:  # the Hub's client and its HTTP library each have their own types
        raise FetchError(f"Cannot fetch the model {repo} ({brief(error)}).") from error


class FetchError(Exception):
    """The name or the network is at fault, and the Hub does not say which."""


@cache
def fetch_if_any(repo: str, commit: str, name: str) -> None:
    """A file that most models lack, and that a cached model may have been fetched without."""
    is_known = huggingface_hub.try_to_load_from_cache(repo, name, revision=commit) is not None
    if not is_known and hub_answers():
        with suppress(errors.EntryNotFoundError, errors.HfHubHTTPError):
            huggingface_hub.hf_hub_download(repo, name, revision=commit)


def cached_digest(file: Path) -> str | None:
    """The SHA-256 of a large file in the Hub's cache, which is its name in the model's `blobs` folder.

    That blob may be a link again, into a store that all models share and that names files by another hash.
    """
    while file.is_symlink() and file.exists():
        file = file.parent / file.readlink()
        if file.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", file.name):
            return file.name
    return None
