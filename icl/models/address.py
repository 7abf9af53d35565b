"""A model behind an OpenAI-compatible server, written MODEL@ADDRESS, or MODEL@ADDRESS#NAME if it is served as NAME."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from icl.common.errors import IclError

KEY = "ICL_API_KEY"
SPARE_TOKENS = 7  # of the window. Every server insists on writing one token, and SGLang refuses a longer prompt.


class Server(NamedTuple):
    url: str  # of the completions endpoint
    model: str  # the server's name for the model


def split(name: str) -> tuple[str, Server | None]:
    """The model whose tokenizer to use, and the server if there is one."""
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
