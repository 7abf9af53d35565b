"""A model behind an OpenAI-compatible server, which must echo the log-probabilities of a prompt's own tokens."""

import ipaddress
import json
import os
import re
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import urllib3

from icl.common.errors import IclError
from icl.models.checkpoint import Checkpoint
from icl.models.names import KEY, SPARE_TOKENS, Server, Source
from icl.models.tokenizer import Tokenizer

HTTP_HOSTS = "ICL_HTTP_HOSTS"  # other machines that may be sent the key unencrypted, with commas between them
CONCURRENCY = 8
LIMIT = 120  # seconds for a whole reply, and the longest wait before a retry
STAND_IN = -1000  # no model gives a log-probability so low, but servers write -9999 for one that they lack
ROUNDING = 0.06  # nats a token, on average. Two bfloat16 kernels differ by about 0.04, and other weights by more.
# A server's weights are known by their losses on this text. Stored trials are of these very words, so never edit them.
TRIAL = (
    "The ferry left before dawn, and by noon we had lost sight of the coast. positive\n"
    "Nobody could say why the second bridge had cost 4,300 more than the first. negative\n"
    "Question: Which gas do plants take from the air? Answer: carbon dioxide\n"
    "def mean(values): return sum(values) / len(values)\n"
    "A dull, overlong film that wastes its fine cast. negative"
)
_NEEDS_ECHO = "It must take token ids with echo=true and logprobs=1, as vLLM and SGLang do."
_BUSY = {408, 429, 502, 503, 504}


class NoAnswer(IclError):
    """The server is not running, or too busy to answer."""


class _Retry(urllib3.Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        """The standard allows whole seconds or a date, but servers also write 0.5."""
        with suppress(ValueError):
            return min(max(0.0, float(retry_after)), LIMIT)
        with suppress(urllib3.exceptions.InvalidHeader):
            return min(super().parse_retry_after(retry_after), LIMIT)
        return 0


RETRY = _Retry(
    total=6,
    connect=2,
    redirect=False,  # the key goes to the address that was given, and nowhere else
    allowed_methods=None,
    status_forcelist=[*_BUSY, 500],
    backoff_factor=0.25,
    backoff_jitter=0.25,
    raise_on_status=False,
)


class _Deadline(urllib3.connection.HTTPConnection):
    """Hangs up on a reply that takes too long. A socket's own timeout starts again with every byte."""

    def getresponse(self) -> Any:
        line, is_late = self.sock, threading.Event()

        def hang_up() -> None:
            is_late.set()
            with suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(LIMIT, hang_up)
        timer.daemon = True
        timer.start()
        try:
            return super().getresponse()
        finally:
            timer.cancel()
            if is_late.is_set():
                raise TimeoutError


class _SecureDeadline(_Deadline, urllib3.connection.HTTPSConnection):
    pass


def may_send_key(url: str) -> bool:
    """Whether the key would be encrypted, stay on this machine, or go to a host that the user has allowed."""
    address = urllib3.util.parse_url(url)
    host = (address.host or "").strip("[]")
    allowed = os.environ.get(HTTP_HOSTS, "").lower().replace(",", " ").split()
    if address.scheme == "https" or host in ("localhost", "0.0.0.0", *allowed):
        return True
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return False


def agree(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two lists of losses a token differ only by rounding. A small window may have cut one short."""
    n = min(len(one), len(other))
    return bool(np.abs(np.subtract(one[:n], other[:n])).mean() <= ROUNDING)


class Client:
    """Making one opens no connection."""

    def __init__(self, server: Server) -> None:
        self._server, self._key = server, os.environ.get(KEY, "").strip()
        try:
            self._address = urllib3.util.parse_url(server.url)
        except urllib3.exceptions.LocationParseError:
            raise IclError(f"{server.url} is not an address. Write MODEL@http://HOST:PORT/v1.") from None
        headers = {"Content-Type": "application/json"}
        if self._key:
            self._check_key()
            headers["Authorization"] = f"Bearer {self._key}"
        timeout = urllib3.Timeout(connect=5, read=LIMIT)
        self._http: Any = urllib3.connection_from_url(
            server.url, maxsize=CONCURRENCY, headers=headers, timeout=timeout, retries=RETRY
        )
        self._http.ConnectionCls = _SecureDeadline if self._address.scheme == "https" else _Deadline

    def _check_key(self) -> None:
        if not (self._key.isascii() and self._key.isprintable()):
            raise IclError(f"{KEY} holds a character that cannot be sent. Set it to the key alone.")
        if not may_send_key(self._server.url):
            host = str(self._address.host).strip("[]")
            raise IclError(
                f"{KEY} would go unencrypted to {host}, which is another machine.\n"
                f"Use https, unset {KEY} if the server needs no key, or allow it with {HTTP_HOSTS}={host}."
            )

    def _failure(self, cause: str, remedy: str, kind: type[IclError] = IclError) -> IclError:
        cause = cause.replace(self._key, "…") if self._key else cause  # a server may repeat the key in its complaint
        return kind(f"The server at {self._server.url} {' '.join(cause.split())[:200]}.\n{remedy}")

    def _ask(self, method: str, endpoint: str, body: str | None = None) -> Any:
        path = str(self._address.path).removesuffix("completions") + endpoint
        try:
            response = self._http.request(method, path, body=body, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            cause = f"does not answer ({type(getattr(error, 'reason', None) or error).__name__})"
            raise self._failure(cause, "Check its address, and that it is running.", NoAnswer) from None
        if response.status in _BUSY:
            raise self._refusal(response)
        return response

    def _refusal(self, response: Any) -> IclError:
        status, complaint = response.status, response.data.decode(errors="replace")
        cause = f"answered {status}: {complaint}"
        if status in _BUSY:
            return self._failure(cause, "It is busy or starting. Try again later: what was scored is kept.", NoAnswer)
        if status in (401, 403):
            return self._failure(cause, f"Put a valid key in {KEY}.")
        if status == 404 or 300 <= status < 400:
            return self._failure(cause, "Check the address and the model's name.")
        if re.search(r"(context|input|model|prompt).(len|window|size)|too long", complaint, re.IGNORECASE):
            return self._failure(cause, "Its window is smaller than the model's. Serve a larger one, or lower ks.")
        if status >= 500:
            return self._failure(cause, "The fault is the server's, so see its log. What was scored is kept.")
        return self._failure(cause, _NEEDS_ECHO)

    def window(self) -> int | None:
        """The `max_model_len` that vLLM and SGLang list. Other servers may not say."""
        response = self._ask("GET", "models")
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            listed = {model["id"]: model for model in response.json()["data"]}
            # SGLang answers to any name, and vLLM lists an adapter with its parent's name in place of a window.
            model = listed.get(self._server.model) or listed[next(iter(listed))]
            return int(model.get("max_model_len") or listed[model["parent"]]["max_model_len"])
        return None

    def losses(self, ids: Sequence[int], first: int = 1) -> list[float]:
        """The loss of each token from the `first` on."""
        settings = {"echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
        response = self._ask("POST", "completions", json.dumps({"model": self._server.model, "prompt": ids} | settings))
        if response.status != 200:
            raise self._refusal(response)
        try:
            # One for each token of the prompt, the first of them null, and then one for the generated token.
            logprobs = list(response.json()["choices"][0]["logprobs"]["token_logprobs"])
            of_prompt = [float(logprob) for logprob in logprobs[1:-1] if logprob is not None]
            losses = [-float(logprob) for logprob in logprobs[first:-1]]
        except (ValueError, LookupError, TypeError):
            raise self._failure("returns no log-probabilities for the prompt", _NEEDS_ECHO) from None
        if len(logprobs) != len(ids) + 1:
            raise self._failure(f"returns {len(logprobs)} log-probabilities where {len(ids) + 1} are due", _NEEDS_ECHO)
        if not any(of_prompt):
            raise self._failure("returns log-probabilities that are all 0", _NEEDS_ECHO)
        for logprob in of_prompt:
            if not STAND_IN < logprob < 0.001:
                raise self._failure(f"returns {logprob:g}, which stands in for a log-probability", _NEEDS_ECHO)
        return losses


class ServedCheckpoint(Checkpoint):
    """Only its configuration and its tokenizer are here. Its weights are known by their losses on a fixed text."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        assert source.server
        self.client = Client(source.server)

    def precision(self, asked: str) -> str:
        """A server has a dtype of its own, and does not tell."""
        return "unknown"

    @cached_property
    def server_window(self) -> int | None:
        with suppress(NoAnswer):  # prompts can be shown without the server
            return self.client.window()
        return None

    @cached_property
    def lost_window(self) -> int:
        """How many tokens of the model's own window the server does not take."""
        own = self._own_tokenizer().window or sys.maxsize
        return max(0, own - self.server_window) if self.server_window else 0

    def _load_tokenizer(self) -> Tokenizer:
        tokenizer = self._own_tokenizer()
        windows = [window for window in (tokenizer.window, self.server_window) if window]
        return tokenizer.with_window(min(windows) - SPARE_TOKENS) if windows else tokenizer

    def _send_trial(self) -> list[float]:
        ids = self.tokenizer.begin + self.tokenizer.encode(TRIAL)
        return self.client.losses(ids[: self.tokenizer.window])

    @cached_property
    def trial(self) -> list[float]:
        """The losses when the run began."""
        return self._send_trial()

    def confirm_unchanged(self) -> None:
        if not agree(self.trial, self._send_trial()):
            raise IclError(
                f"The server of {self.source.repo} has other weights than when the run began, and nothing was stored "
                "from them.\nRun again to score them. If the address leads to several models, give that of one."
            )


def open_checkpoint(source: Source) -> Checkpoint:
    return ServedCheckpoint(source) if source.server else Checkpoint(source)
