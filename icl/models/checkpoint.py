"""A model's files: finding them in a folder or on the Hugging Face Hub, and fingerprinting them."""

import difflib
import hashlib
import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import huggingface_hub
import requests
from huggingface_hub import errors
from tqdm import tqdm

from icl.common.errors import IclError, brief
from icl.common.files import fingerprint, replacing
from icl.common.hub import hub_answers
from icl.models.names import PAPER_MODELS, SPARE_TOKENS, Source
from icl.models.tokenizer import Tokenizer

if TYPE_CHECKING:
    from icl.models.server import Client

_SETTINGS = ["config.json", "tokenizer.json", "tokenizer_config.json"]
_OLD_TOKENIZER = ["vocab.*", "merges.txt", "*.model", "special_tokens_map.json", "added_tokens.json"]
_CHAT, _ADAPTER = "chat_template.jinja", "adapter_config.json"
_WEIGHTS = ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"]


class Checkpoint:
    """A model's files. Each is fetched when it is first needed, so that building prompts downloads no weights."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.versions: tuple[object, ...] = ()  # of the files, from just before they were fingerprinted

    def _fetch(self, revision: str | None, names: list[str], enough: int = 1, also: Sequence[str] = ()) -> Path:
        if self.source.is_folder:
            return Path(self.source.repo).expanduser()
        return _from_hub(self.source.repo, revision, names, enough, also)

    def _has(self, name: str) -> bool:
        """Whether the model has a file that most do not."""
        if self.revision and not self.source.is_folder:
            _from_hub_if_any(self.source.repo, self.revision, name)
        return (self.folder / name).is_file()

    @cached_property
    def folder(self) -> Path:
        """Holds the configuration and the tokenizer."""
        folder = self._fetch(self.source.revision, _SETTINGS, len(_SETTINGS), also=[*_OLD_TOKENIZER, _CHAT, _ADAPTER])
        if (folder / "config.json").is_file():
            return folder
        if (folder / _ADAPTER).is_file():
            raise self._adapter_error()
        raise IclError(f"{self.source.repo} has no config.json. Give a model that transformers has saved.")

    @property
    def revision(self) -> str:
        """The commit of a model of the Hub. All its files are of this one, even if its branch has moved on."""
        return self.folder.name if self.folder.parent.name == "snapshots" else ""

    def _adapter_error(self) -> IclError:
        return IclError(
            f"{self.source.repo} holds an adapter ({_ADAPTER}), which is not scored apart from its model.\n"
            "Merge it with peft's merge_and_unload(), save the model and its tokenizer to a new folder, and give that."
        )

    def _listed_in(self, file: Path) -> list[str]:
        """The files that hold the weights: this one, or the shards if it is an index."""
        if file.suffix != ".json":
            return [file.name]
        try:
            return sorted(set(json.loads(file.read_bytes())["weight_map"].values()))
        except (ValueError, LookupError, TypeError) as error:
            raise IclError(f"The {file.name} of {self.source.repo} is damaged. Fetch the model again.") from error

    def _present(self, names: list[str]) -> Path | None:
        return next((self.folder / name for name in names if (self.folder / name).is_file()), None)

    @property
    def has_weights(self) -> bool:
        """Whether all the weights that scoring needs are on this machine already."""
        if self.source.server:
            return True
        if self.source.state_dict:
            return download_path(self.source.state_dict).is_file()
        file = self._present(_WEIGHTS)
        return file is not None and all((self.folder / name).is_file() for name in self._listed_in(file))

    @cached_property
    def weights(self) -> list[Path]:
        if self.source.server:
            return []
        if self.source.state_dict:
            return [download(self.source.state_dict)]
        for names in (_WEIGHTS[:2], _WEIGHTS[2:]):  # safetensors, or else pickles
            if not self._present(_WEIGHTS):
                self._fetch(self.revision, names)
        if not (file := self._present(_WEIGHTS)):
            raise IclError(f"{self.source.repo} has no weights. Give a model that transformers has saved.")
        return [self._fetch(self.revision, [name]) / name for name in self._listed_in(file)]

    def _matching(self, patterns: list[str]) -> list[Path]:
        return [file for pattern in patterns for file in sorted(self.folder.glob(pattern))]

    @property
    def _fingerprinted(self) -> list[Path]:
        """All that a score depends on: the configuration, the tokenizer and the weights."""
        old_tokenizer = [] if (self.folder / "tokenizer.json").is_file() else _OLD_TOKENIZER
        index = ["*.index.json"] if len(self.weights) > 1 else []
        return self._matching([*_SETTINGS, *old_tokenizer, *index]) + self.weights

    @property
    def files(self) -> list[Path]:
        """All that loading needs, which includes the index of a single shard."""
        return list(dict.fromkeys(self._fingerprinted + self._matching(["*.index.json"])))

    @cached_property
    def fingerprint(self) -> str:
        """Of the files' content, wherever they are. A server's weights cannot be seen, so its address stands in."""
        try:
            self.versions = tuple(map(_version, self._fingerprinted))
            digests = [sha256(file) for file in self._fingerprinted]
        except OSError as error:
            raise IclError(f"Cannot read the model {self.source.repo} ({brief(error)}). Fetch it again.") from error
        return fingerprint(digests, self.source.newline_is_eos, *self.source.server or ())

    def confirm_unchanged(self) -> None:
        """Scores are stored under the fingerprint, so the files must still be the ones that it was made from."""
        if self.source.server:
            return self._confirm_same_weights()
        with suppress(IclError, OSError):
            now = Checkpoint(self.source) if self.source.is_folder else self  # other files may have taken their place
            if tuple(map(_version, now._fingerprinted)) == self.versions:
                return
        raise IclError(
            f"The files of {self.source.repo} have changed since the run began, and nothing was stored from the new "
            "ones.\nRun again to score them. If they are still being written, give a copy."
        )

    @cached_property
    def separators(self) -> str:
        if self.source.separators:
            return self.source.separators
        try:
            is_gpt2 = json.loads((self.folder / "config.json").read_bytes()).get("model_type") == "gpt2"
        except json.JSONDecodeError as error:
            raise IclError(f"The config.json of {self.source.repo} is damaged. Fetch the model again.") from error
        return "space" if is_gpt2 else "newline"

    def precision(self, asked: str) -> str:
        """What the `dtype` column says. A server has its own, and does not tell."""
        return "unknown" if self.source.server else asked

    def _load_tokenizer(self) -> Tokenizer:
        from icl.models.loading import load_tokenizer

        if self._has(_ADAPTER) and not self.source.server:
            raise self._adapter_error()
        files = self._matching([*_SETTINGS, *_OLD_TOKENIZER, _CHAT])
        return load_tokenizer(self.source, self.folder, *map(sha256, files))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """No prompt is built without it, so this is where a model that cannot be scored is refused."""
        return self._narrowed(self._load_tokenizer())

    @cached_property
    def chat_tokenizer(self) -> Tokenizer:
        tokenizer = self._narrowed(self._load_tokenizer()) if self._has(_CHAT) else self.tokenizer
        if not tokenizer.backend.chat_template:
            raise IclError(
                f"{self.source.repo} has no chat template. Give an instruction-tuned model, or templates='minimal'."
            )
        return tokenizer

    # A served model has only its configuration and its tokenizer here.

    @cached_property
    def client(self) -> "Client":
        from icl.models.server import Client

        assert self.source.server
        return Client(self.source.server)

    @cached_property
    def server_window(self) -> int | None:
        from icl.models.server import NoAnswer

        with suppress(NoAnswer):  # prompts can be shown without the server
            return self.client.window()
        return None

    def _narrowed(self, tokenizer: Tokenizer) -> Tokenizer:
        if not self.source.server or not (tokenizer.window or self.server_window):
            return tokenizer
        return tokenizer.with_window(min(filter(None, [tokenizer.window, self.server_window])) - SPARE_TOKENS)

    @cached_property
    def lost_window(self) -> int:
        """How many tokens of the model's own window the server does not take."""
        if not self.server_window:
            return 0
        return max(0, (self._load_tokenizer().window or sys.maxsize) - self.server_window)

    def _send_trial(self) -> list[float]:
        from icl.models.server import TRIAL

        ids = self.tokenizer.begin + self.tokenizer.encode(TRIAL)
        return self.client.losses(ids[: self.tokenizer.window])

    @cached_property
    def trial(self) -> list[float]:
        """The server's losses on a fixed text, when the run began."""
        return self._send_trial()

    def _confirm_same_weights(self) -> None:
        from icl.models.server import agree

        if not agree(self.trial, self._send_trial()):
            raise IclError(
                f"The server of {self.source.repo} has other weights than when the run began, and nothing was stored "
                "from them.\nRun again to score them. If the address leads to several models, give that of one."
            )


# Fetching files.


def _from_hub(repo: str, revision: str | None, names: Sequence[str], enough: int = 1, also: Sequence[str] = ()) -> Path:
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
        nearest = difflib.get_close_matches(repo, PAPER_MODELS.keys() - {repo}, n=1, cutoff=0.75)
        remedy = "Check its name and the network, or give a folder. A private model needs `hf auth login`."
        if nearest:
            remedy = f"Did you mean {nearest[0]!r}?"
        raise IclError(f"Cannot fetch the model {repo} ({brief(error)}).\n{remedy}") from error


@cache
def _from_hub_if_any(repo: str, commit: str, name: str) -> None:
    """A file that most models lack, and that a cached model may have been fetched without."""
    is_known = huggingface_hub.try_to_load_from_cache(repo, name, revision=commit) is not None
    if not is_known and hub_answers():
        with suppress(errors.EntryNotFoundError, errors.HfHubHTTPError):
            huggingface_hub.hf_hub_download(repo, name, revision=commit)


def download_path(url: str) -> Path:
    return huggingface_hub.cached_assets_path("icl") / f"{fingerprint(url)}.pt"


def download(url: str) -> Path:
    """Weights that are published at a plain address rather than on the Hub."""
    path = download_path(url)
    if not path.is_file():
        try:
            with requests.get(url, stream=True, timeout=(5, 60)) as response:
                response.raise_for_status()
                with replacing(path) as file:
                    file.writelines(tqdm(response.iter_content(2**20), desc="Downloading", unit="MB", leave=False))
        except OSError as error:  # includes every error of requests
            raise IclError(
                f"Cannot download {url} ({brief(error)}).\nCheck the network and the disk, or save the file as {path}."
            ) from error
    return path


# What a file holds, and whether it has changed.


def _cached_digest(file: Path) -> str | None:
    """The SHA-256 of a large file in the Hub's cache, which is its name in the model's `blobs` folder.

    That blob may be a link again, into a store that all models share and that names files by another hash.
    """
    while file.is_symlink() and file.exists():
        file = file.parent / file.readlink()
        if file.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", file.name):
            return file.name
    return None


def _version(file: Path) -> object:
    """Changes whenever the file is written or replaced, and is quick to find."""
    stat = file.stat()
    return _cached_digest(file) or (file.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def sha256(file: Path) -> str:
    return _cached_digest(file) or _sha256(file, _version(file))


@cache
def _sha256(file: Path, version: object) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
