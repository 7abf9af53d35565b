"""A model's files: finding them in a folder or on the Hugging Face Hub, and fingerprinting them."""

import difflib
import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import huggingface_hub
import requests
from huggingface_hub import errors
from tqdm import tqdm

from icl.common.errors import IclError, brief
from icl.common.files import fingerprint, replacing
from icl.common.hub import hub_answers
from icl.models.names import ADAPTERS, PAPER_MODELS, Source, separators_for, source
from icl.models.tokenizer import Tokenizer

_CONFIG, _TOKENIZER = "config.json", ["tokenizer.json", "tokenizer_config.json"]
_VOCABULARY = ["vocab.*", "merges.txt", "*.model"]
_OTHER_VOCABULARY = ["tekken.json", "tokenizer.model.*", "tokenizer.*.json", "*.codes", "*.spm"]
_SIDE_FILES = [*_VOCABULARY, "special_tokens_map.json", "added_tokens.json", *_OTHER_VOCABULARY]  # a key has this order
_CHAT = ["chat_template.jinja", "chat_template.json"]
_WEIGHTS = ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"]
_ADAPTER, _ADAPTER_WEIGHTS = "adapter_config.json", ["adapter_model.safetensors", "adapter_model.bin"]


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
        return (self.home / name).is_file()

    def _present(self, names: list[str]) -> Path | None:
        return next((self.home / name for name in names if (self.home / name).is_file()), None)

    def _matching(self, patterns: list[str]) -> list[Path]:
        return [file for pattern in patterns for file in sorted(self.home.glob(pattern))]

    def _settings(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.home / name).read_bytes()))
        except (ValueError, TypeError) as error:
            raise IclError(f"The {name} of {self.source.repo} is damaged. Fetch the model again.") from error

    @cached_property
    def home(self) -> Path:
        """The folder that the name stands for."""
        home = self._fetch(self.source.revision, [_CONFIG, *_TOKENIZER], 3, also=[*_SIDE_FILES, *_CHAT, _ADAPTER])
        if not ((home / _CONFIG).is_file() or (home / _ADAPTER).is_file()):
            raise IclError(f"{self.source.repo} has no config.json. Give a model that transformers has saved.")
        return home

    @property
    def folder(self) -> Path:
        """Holds the configuration, which for an adapter is its base's."""
        return self.base.home

    @property
    def revision(self) -> str:
        """The commit of a model of the Hub. All its files are of this one, even if its branch has moved on."""
        return self.home.name if self.home.parent.name == "snapshots" else ""

    # An adapter, alone or beside the weights of its base.

    @cached_property
    def adapter(self) -> dict[str, Any] | None:
        """The settings of the adapter, if there is one."""
        return self._settings(_ADAPTER) if self._has(_ADAPTER) else None

    @property
    def _is_whole(self) -> bool:
        if not self._present([_CONFIG]):
            return False
        if self.source.is_folder or self.source.server:
            return bool(self.source.server or self._present(_WEIGHTS))
        return bool(self._present(_WEIGHTS) or _on_hub(self.source.repo, self.revision) & {*_WEIGHTS})

    @cached_property
    def base(self) -> "Checkpoint":
        """The model that has the configuration and the weights: this one, unless it is an adapter alone."""
        if self.adapter is None or self._is_whole:
            return self
        name, revision = self.adapter.get("base_model_name_or_path"), self.adapter.get("revision")
        remedy = f"Give its folder or its Hub id as base_model_name_or_path in {_ADAPTER}."
        if not (name and isinstance(name, str)) or "://" in name:
            raise IclError(f"The adapter {self.source.repo} does not name its base model.\n{remedy}")
        found = source(name)
        base = Checkpoint(replace(found, revision=revision or found.revision))
        try:
            if base.adapter is not None:
                raise IclError(f"{name} holds an adapter too, and only one can be applied")
        except IclError as error:
            raise IclError(
                f"Cannot use the base of the adapter {self.source.repo}: {brief(error)}.\n{remedy}"
            ) from error
        return base

    @cached_property
    def adapter_files(self) -> list[Path]:
        if self.adapter is None or self.source.server:
            return []
        for name in _ADAPTER_WEIGHTS:
            if self._has(name):
                return [self.home / _ADAPTER, self.home / name]
        raise IclError(f"The adapter {self.source.repo} has no {_ADAPTER_WEIGHTS[0]}. Save it with peft again.")

    # The weights, and the fingerprint of all the files.

    def _listed_in(self, file: Path) -> list[str]:
        """The files that hold the weights: this one, or the shards if it is an index."""
        if file.suffix != ".json":
            return [file.name]
        if not isinstance(shard_of := self._settings(file.name).get("weight_map"), dict):
            raise IclError(f"The {file.name} of {self.source.repo} is damaged. Fetch the model again.")
        return sorted(set(shard_of.values()))

    @property
    def has_weights(self) -> bool:
        """Whether all the weights that scoring needs are on this machine already."""
        if self.source.server:
            return True
        if self.source.state_dict:
            return download_path(self.source.state_dict).is_file()
        if self.adapter is not None and not self._present(_ADAPTER_WEIGHTS):
            return False
        file = self.base._present(_WEIGHTS)
        return file is not None and all((self.folder / name).is_file() for name in self.base._listed_in(file))

    @cached_property
    def weights(self) -> list[Path]:
        """Those of the base, if there is an adapter."""
        if self.source.server:
            return []
        if self.base is not self:
            return self.base.weights
        if self.source.state_dict:
            return [download(self.source.state_dict)]
        for names in (_WEIGHTS[:2], _WEIGHTS[2:]):  # safetensors, or else pickles
            if not self._present(_WEIGHTS):
                self._fetch(self.revision, names)
        if not (file := self._present(_WEIGHTS)):
            raise IclError(f"{self.source.repo} has no weights. Give a model that transformers has saved.")
        return [self._fetch(self.revision, [name]) / name for name in self._listed_in(file)]

    @property
    def _tokenizer_owner(self) -> "Checkpoint":
        """An adapter may bring a tokenizer of its own."""
        return self if self._has_vocabulary else self.base

    @property
    def _has_vocabulary(self) -> bool:
        return bool(self._matching([_TOKENIZER[0], *_VOCABULARY, *_OTHER_VOCABULARY]))

    @property
    def _tokenizer_files(self) -> list[Path]:
        """Most files beside a tokenizer.json only repeat it. They count if the tokenizer differs without them."""
        owner = self._tokenizer_owner
        main, side = owner._matching(_TOKENIZER), owner._matching(_SIDE_FILES)
        if not (side and owner._present(_TOKENIZER[:1])):
            return main + side
        from icl.models.loading import is_given_by

        tokenizer = self._own_tokenizer()
        if tokenizer.backend.is_fast and side == owner._matching(_VOCABULARY):  # which such a tokenizer never reads
            return main
        return main if is_given_by(tokenizer, tuple(main), self.folder, self.base.source.repo) else main + side

    @property
    def _fingerprinted(self) -> list[Path]:
        """All that a score depends on: the configuration, the tokenizer, the weights and any adapter."""
        index = self.base._matching(["*.index.json"]) if len(self.weights) > 1 else []
        return [self.folder / _CONFIG, *self._tokenizer_files, *index, *self.weights, *self.adapter_files]

    @property
    def files(self) -> list[Path]:
        """All that loading needs, which includes the index of a single shard. Put in one folder, they are the model."""
        return list(dict.fromkeys(self._fingerprinted + self.base._matching(["*.index.json"])))

    @cached_property
    def fingerprint(self) -> str:
        """Of the files' content, wherever they are. A server's weights cannot be seen, so its address stands in."""
        try:
            self.versions = tuple(map(_version, self._fingerprinted))
            digests = [sha256(file) for file in self._fingerprinted]
        except OSError as error:
            raise IclError(f"Cannot read the model {self.source.repo} ({brief(error)}). Fetch it again.") from error
        # Release 7edd11b scored such a model without its scales. Those scores must not spare it the check at loading.
        marks = ["every weight"] if self.weights and self._is_in_unknown_format else []
        return fingerprint(digests, self.base.source.newline_is_eos, *self.source.server or (), *marks)

    @property
    def _is_in_unknown_format(self) -> bool:
        if not (settings := self.base._settings(_CONFIG).get("quantization_config")):
            return False
        from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING

        return settings.get("quant_method") not in [*AUTO_QUANTIZER_MAPPING, "bitsandbytes", None]

    def confirm_unchanged(self) -> None:
        """Scores are stored under the fingerprint, so the files must still be the ones that it was made from."""
        with suppress(IclError, OSError):
            in_folder = self.source.is_folder or self.base.source.is_folder
            now = Checkpoint(self.source) if in_folder else self  # other files may have taken their place
            if tuple(map(_version, now._fingerprinted)) == self.versions:
                return
        raise IclError(
            f"The files of {self.source.repo} have changed since the run began, and nothing was stored from the new "
            "ones.\nRun again to score them. If they are still being written, give a copy."
        )

    def precision(self, asked: str) -> str:
        """What the `dtype` column says."""
        return asked

    # What a prompt needs.

    @cached_property
    def separators(self) -> str:
        if named := self.source.separators or self.base.source.separators:
            return named
        return separators_for(self.base._settings(_CONFIG).get("model_type"))

    def _own_tokenizer(self) -> Tokenizer:
        from icl.models import adapters
        from icl.models.loading import load_tokenizer

        if self.adapter is not None and not self.source.server:
            adapters.check(self.adapter, self.source.repo)
        owner = self._tokenizer_owner
        files = [self.folder / _CONFIG, *owner._matching([*_TOKENIZER, *_SIDE_FILES, *_CHAT])]
        named = replace(self.base.source, server=self.source.server)
        return load_tokenizer(named, self.folder, owner.home, owner._has_vocabulary, *map(sha256, files))

    def _load_tokenizer(self) -> Tokenizer:
        """A server may narrow its window."""
        return self._own_tokenizer()

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """No prompt is built without it, so this is where a model that cannot be scored is refused."""
        return self._load_tokenizer()

    @cached_property
    def chat_tokenizer(self) -> Tokenizer:
        tokenizer = self.tokenizer
        if any(map(self._tokenizer_owner._has, _CHAT)):
            tokenizer = self._load_tokenizer()
        if not tokenizer.backend.chat_template:
            raise IclError(
                f"{self.source.repo} has no chat template. Give an instruction-tuned model, or templates='minimal'."
            )
        return tokenizer


# Fetching files.


def _from_hub(repo: str, revision: str | None, names: Sequence[str], enough: int = 1, also: Sequence[str] = ()) -> Path:
    """The model's folder, with any `names` and `also` that exist. If `enough` names are cached, none is fetched."""
    in_cache = partial(huggingface_hub.try_to_load_from_cache, repo, revision=revision)
    try:
        cached = [Path(path) for path in map(in_cache, names) if isinstance(path, str)]
        if len(cached) < enough and hub_answers():
            wanted = [*names, *also]
            folder = huggingface_hub.snapshot_download(
                repo, revision=revision, allow_patterns=wanted, ignore_patterns="*/*"
            )
            return Path(folder)
        if not cached and isinstance(adapter := in_cache(_ADAPTER), str):
            return Path(adapter).parent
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
        nearest = difflib.get_close_matches(repo, {*PAPER_MODELS, *ADAPTERS} - {repo}, n=1, cutoff=0.75)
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


@cache
def _on_hub(repo: str, commit: str) -> set[str]:
    """The names of a model's files, with none of them fetched."""
    with suppress(errors.HfHubHTTPError):
        if hub_answers():
            return set(huggingface_hub.list_repo_files(repo, revision=commit))
    return set()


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
