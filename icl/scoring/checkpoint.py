"""Finding a model's files, in a folder or on the Hugging Face Hub, and fingerprinting them."""

import difflib
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path

from icl.common.errors import IclError, brief
from icl.common.files import fingerprint
from icl.common.network import hub_answers
from icl.prompts.vocabulary import Vocabulary
from icl.scoring import address, download
from icl.scoring.address import Server


@dataclass(frozen=True)
class Source:
    repo: str  # a Hub id or a folder
    separators: str | None = None  # None: decided by the architecture
    revision: str | None = None
    state_dict: str | None = None  # the address of weights that replace the repository's
    newline_is_eos: bool = False
    server: Server | None = None  # scores in place of weights


_METAICL = "https://dl.fbaipublicfiles.com/MetaICL/{}/hr_to_lr/model.pt"
METAICL_WEIGHTS = {"direct": _METAICL.format("metaicl"), "channel": _METAICL.format("channel-metaicl")}
PAPER_MODELS = {
    "gpt2-large": Source("openai-community/gpt2-large", "space"),
    "metaicl": Source("openai-community/gpt2-large", "newline"),
    "gpt-j": Source("EleutherAI/gpt-j-6b", "newline", revision="float16"),
    "fairseq-6.7b": Source("KoboldAI/fairseq-dense-6.7B", "single-newline", newline_is_eos=True),
    "fairseq-13b": Source("KoboldAI/fairseq-dense-13B", "single-newline", newline_is_eos=True),
}

_SETTINGS = ["config.json", "tokenizer.json", "tokenizer_config.json"]
_OLD_TOKENIZER = ["vocab.*", "merges.txt", "*.model", "special_tokens_map.json", "added_tokens.json"]
_CHAT = "chat_template.jinja"
_WEIGHTS = ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"]


def source(name: str, method: str) -> Source:
    name, server = address.split(name)
    if server:
        return replace(source(name, method), server=server, state_dict=None)
    if name == "metaicl":
        return Source(PAPER_MODELS[name].repo, "newline", state_dict=METAICL_WEIGHTS[method])
    by_repo = (known for known in PAPER_MODELS.values() if known.repo == name)
    return PAPER_MODELS.get(name) or next(by_repo, Source(name))


def hub_id(name: str) -> str:
    """One spelling for a model that has two, such as `gpt2-large`. Any other name stays as it is."""
    if name in PAPER_MODELS and name != "metaicl":  # which shares only its configuration with its repository
        return PAPER_MODELS[name].repo
    return name


class Checkpoint:
    """A model's files. Each is fetched when it is first needed, so that building prompts downloads no weights."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def _fetch(self, names: list[str], enough: int = 1, also: Sequence[str] = ()) -> Path:
        """The model's folder, with any `names` and `also` that exist. If `enough` names are cached, none is fetched."""
        from huggingface_hub import snapshot_download, try_to_load_from_cache

        repo, revision = self.source.repo, self.source.revision
        if (folder := Path(repo).expanduser()).is_dir():
            return folder
        try:
            found = (try_to_load_from_cache(repo, name, revision=revision) for name in names)
            cached = [Path(path) for path in found if isinstance(path, str)]
            if len(cached) < enough and hub_answers():
                wanted = [*names, *also]
                return Path(snapshot_download(repo, revision=revision, allow_patterns=wanted, ignore_patterns="*/*"))
            if not cached:
                raise ConnectionError("it is not a folder, and the Hub does not answer")
            return cached[0].parent
        except Exception as error:  # the Hub's client and its HTTP library each have their own types
            nearest = difflib.get_close_matches(repo, PAPER_MODELS.keys() - {repo}, n=1, cutoff=0.75)
            remedy = f"Did you mean {nearest[0]!r}?" if nearest else "Check its name and the network, or give a folder."
            raise IclError(f"Cannot fetch the model {repo} ({brief(error)}).\n{remedy}") from error

    @cached_property
    def folder(self) -> Path:
        """Holds the configuration and the tokenizer."""
        folder = self._fetch(_SETTINGS, enough=len(_SETTINGS), also=[*_OLD_TOKENIZER, _CHAT])
        if not (folder / "config.json").is_file():
            raise IclError(f"{self.source.repo} has no config.json. Give a model that transformers has saved.")
        return folder

    @property
    def has_weights(self) -> bool:
        """Whether all the weights that scoring needs are on this machine already."""
        if self.source.server:
            return True
        if self.source.state_dict:
            return download.path_of(self.source.state_dict).is_file()
        return any((self.folder / name).is_file() for name in _WEIGHTS)

    @cached_property
    def weights(self) -> list[Path]:
        if self.source.server:
            return []
        if self.source.state_dict:
            return [download.fetch(self.source.state_dict)]
        present = [name for name in _WEIGHTS if (self.folder / name).is_file()]
        for names in (present[:1], _WEIGHTS[:2], _WEIGHTS[2:]):  # what is here; else safetensors; else pickles
            folder = self._fetch(names) if names else self.folder
            for path in (folder / name for name in names if (folder / name).is_file()):
                if path.suffix != ".json":
                    return [path]
                shards = sorted(set(json.loads(path.read_text())["weight_map"].values()))
                return [self._fetch([shard]) / shard for shard in shards]
        raise IclError(f"{self.source.repo} has no weights. Give a model that transformers has saved.")

    @property
    def files(self) -> list[Path]:
        """All that a score depends on: the configuration, the tokenizer and the weights."""
        patterns = _SETTINGS + ([] if (self.folder / "tokenizer.json").is_file() else _OLD_TOKENIZER)
        weights = self.weights
        patterns += ["*.index.json"] if len(weights) > 1 else []
        return self._matching(patterns) + weights

    def _matching(self, patterns: list[str]) -> list[Path]:
        return [file for pattern in patterns for file in sorted(self.folder.glob(pattern))]

    @cached_property
    def fingerprint(self) -> str:
        """Of the files' content, wherever they are. A server's weights cannot be seen, so its address stands in."""
        try:
            return fingerprint(
                [sha256(file) for file in self.files], self.source.newline_is_eos, *self.source.server or ()
            )
        except OSError as error:
            raise IclError(f"Cannot read the model {self.source.repo} ({brief(error)}). Fetch it again.") from error

    @property
    def revision(self) -> str:
        return self.folder.name if self.folder.parent.name == "snapshots" else ""

    @cached_property
    def separators(self) -> str:
        if self.source.separators:
            return self.source.separators
        try:
            is_gpt2 = json.loads((self.folder / "config.json").read_bytes()).get("model_type") == "gpt2"
        except json.JSONDecodeError as error:
            raise IclError(f"The config.json of {self.source.repo} is damaged. Fetch the model again.") from error
        return "space" if is_gpt2 else "newline"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        folder = self.folder
        try:
            return _vocabulary(folder, self.source, *map(sha256, self._matching([*_SETTINGS, *_OLD_TOKENIZER, _CHAT])))
        except Exception as error:  # transformers raises many types for files that it cannot use
            raise IclError(
                f"Cannot load the tokenizer of {self.source.repo} ({brief(error)}).\n"
                "Give a causal language model that transformers has saved, with its tokenizer."
            ) from error

    @cached_property
    def chat_vocabulary(self) -> Vocabulary:
        if not self.vocabulary.tokenizer.chat_template:
            raise IclError(
                f"{self.source.repo} has no chat template. Give an instruction-tuned model, or templates='minimal'."
            )
        return self.vocabulary


@lru_cache(maxsize=4)
def _vocabulary(folder: Path, source: Source, *digests: str) -> Vocabulary:
    """Kept between runs, since a tokenizer takes a second to load. An edited file has another digest."""
    from transformers import AutoConfig, AutoTokenizer

    config = AutoConfig.from_pretrained(folder, trust_remote_code=False).get_text_config()
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    window = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    if window and source.server:
        window -= 1  # a server insists on writing one token
    return Vocabulary(tokenizer, window, source.newline_is_eos)


def sha256(file: Path) -> str:
    file = file.resolve()
    if file.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", file.name):
        return file.name  # the Hub's cache names large files by this digest
    stat = file.stat()
    return _sha256(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@cache
def _sha256(file: Path, *version: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
