"""What a model's name stands for: a Hub id with or without @REVISION, a folder, a short name, or a server."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from icl.common.errors import IclError
from icl.common.files import HOME

KEY = "ICL_API_KEY"
SPARE_TOKENS = 7  # of the window. Every server insists on writing one token, and SGLang refuses a longer prompt.


class Server(NamedTuple):
    url: str  # of the completions endpoint
    model: str  # the server's name for the model


@dataclass(frozen=True)
class Source:
    repo: str  # a Hub id or a folder
    separators: str | None = None  # None: decided by the architecture
    revision: str | None = None
    state_dict: str | None = None  # the address of weights that replace the repository's
    newline_is_eos: bool = False
    server: Server | None = None  # scores in place of weights
    is_on_hub: bool = False  # even if a folder has the name of its repository

    @property
    def is_folder(self) -> bool:
        return not self.is_on_hub and is_folder(self.repo)


_METAICL = "https://dl.fbaipublicfiles.com/MetaICL/{}/hr_to_lr/model.pt"
METAICL_WEIGHTS = {"direct": _METAICL.format("metaicl"), "channel": _METAICL.format("channel-metaicl")}
PAPER_MODELS = {
    "gpt2-large": Source("openai-community/gpt2-large", "space"),
    "metaicl": Source("openai-community/gpt2-large", "newline"),
    "gpt-j": Source("EleutherAI/gpt-j-6b", "newline", revision="float16"),
    "fairseq-6.7b": Source("KoboldAI/fairseq-dense-6.7B", "single-newline", newline_is_eos=True),
    "fairseq-13b": Source("KoboldAI/fairseq-dense-13B", "single-newline", newline_is_eos=True),
}
ADAPTERS = {name: HOME / "results" / "adapters" / name for name in ["smollm2-meta", "smollm2-control"]}


def separators_for(model_type: str | None) -> str:
    """Of a model that is not among the paper's, which gives GPT-2 spaces and most others newlines."""
    return "space" if model_type == "gpt2" else "newline"


def is_folder(name: str) -> bool:
    """A folder comes before the Hub, as in transformers. It takes a short name only if it holds a model."""
    folder = Path(os.path.expanduser(name))
    return os.path.isdir(folder) and (name not in {*PAPER_MODELS, *ADAPTERS} or any(folder.glob("*config.json")))


def split_address(name: str) -> tuple[str, Server | None]:
    """The model whose tokenizer to use, and any server: MODEL@ADDRESS, or MODEL@ADDRESS#NAME if served as NAME."""
    match = re.fullmatch(r"(.*?)@?(https?://.*)", name)
    if not match:
        return name, None
    model, address = match[1], urlsplit(match[2])
    if "@" in address.netloc or address.query:  # the address is not repeated here, since it may hold a secret
        raise IclError(f"A server's address may not hold a password or a query. Put the key in {KEY}.")
    if not (model and address.hostname):
        raise IclError("A served model needs a tokenizer and an address. Write MODEL@http://HOST:PORT/v1.")
    path = address.path.rstrip("/").removesuffix("/completions") or "/v1"
    if path.endswith("/chat"):
        raise IclError("A chat endpoint cannot score a prompt. Give the server's /v1 address.")
    return model, Server(f"{address.scheme}://{address.netloc}{path}/completions", address.fragment or model)


def split_revision(name: str) -> tuple[str, str | None]:
    """A folder's name may hold an @, and a server's address follows one."""
    if "@" not in name or is_folder(name) or split_address(name)[1]:
        return name, None
    model, _, revision = name.rpartition("@")
    if not (model and revision):
        raise IclError(f"The model {name!r} has nothing on one side of its @. Write ID@REVISION, or the id alone.")
    if is_folder(model) or model in ("metaicl", *ADAPTERS):
        raise IclError(f"Only a model of the Hub has revisions, and {model} is none. Leave out @{revision}.")
    return model, revision


def source(name: str, method: str = "direct") -> Source:
    name, server = split_address(name)
    name, revision = split_revision(name)
    if name in ADAPTERS and not is_folder(name):
        name = str(ADAPTERS[name])
    by_repo = (known for known in PAPER_MODELS.values() if known.repo == name)
    known = None if is_folder(name) else PAPER_MODELS.get(name) or next(by_repo, None)
    found = replace(known, is_on_hub=True) if known else Source(name)
    if revision:
        found = replace(found, revision=revision)
    if server:  # a revision pins the tokenizer, and is no part of the name that the server knows
        return replace(found, server=server._replace(model=server.model.removesuffix(f"@{revision}")))
    return replace(found, state_dict=METAICL_WEIGHTS[method]) if name == "metaicl" else found


def hub_id(name: str) -> str:
    """One spelling for a model that has several: `gpt2-large` becomes its id, and a folder its whole path."""
    if is_folder(name):
        return os.path.realpath(os.path.expanduser(name))
    return on_hub(name)


def on_hub(name: str) -> str:
    """The Hub's id for a name from the paper. Any other name stays as it is."""
    model, at, revision = name.partition("@")
    if model in PAPER_MODELS and model != "metaicl":  # which shares only its configuration with its repository
        return PAPER_MODELS[model].repo + at + revision
    return name
