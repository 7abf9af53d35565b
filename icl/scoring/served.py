"""Scoring through a server's /v1/completions, which must echo the log-probabilities of the prompt's own tokens."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import urllib3

from icl.common.errors import IclError
from icl.prompts.layout import Request
from icl.scoring.address import KEY, Server

CONCURRENCY = 8
TIMEOUT = urllib3.Timeout(connect=5, read=120)
RETRY = urllib3.Retry(
    total=6,
    connect=2,
    redirect=False,  # the key goes to the address that was given, and nowhere else
    allowed_methods=None,
    status_forcelist=[408, 429, 500, 502, 503, 504],
    backoff_factor=0.25,
    backoff_jitter=0.25,
    retry_after_max=120,
    raise_on_status=False,
)
_REMEDY = "It must take token ids with echo=true and logprobs=1, as vLLM and SGLang do."


class ServedScorer:
    def __init__(self, server: Server, trial: Request) -> None:
        """Scores `trial` at once, so that an unfit server is refused before any work."""
        self._server, self._key = server, os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise IclError(f"{KEY} holds a character that cannot be sent. Set it to the key alone.")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        self._http = urllib3.PoolManager(maxsize=CONCURRENCY, headers=headers, timeout=TIMEOUT, retries=RETRY)
        self._nll(trial)

    def score(self, requests: Sequence[Request]) -> list[float]:
        pool = ThreadPoolExecutor(CONCURRENCY)
        try:
            return list(pool.map(self._nll, requests))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _failure(self, cause: str, remedy: str) -> IclError:
        cause = cause.replace(self._key, "…") if self._key else cause  # a server may repeat the key in its complaint
        return IclError(f"The server at {self._server.url} {' '.join(cause.split())[:200]}.\n{remedy}")

    def _nll(self, request: Request) -> float:
        ids = [*request.context, *request.target]
        body = {
            "model": self._server.model,
            "prompt": ids,
            "echo": True,
            "logprobs": 1,
            "max_tokens": 1,
            "temperature": 0,
        }
        try:
            response = self._http.request("POST", self._server.url, body=json.dumps(body), redirect=False)
        except urllib3.exceptions.HTTPError as error:
            cause = type(getattr(error, "reason", None) or error).__name__
            raise self._failure(f"does not answer ({cause})", "Check its address, and that it is running.") from None
        if response.status != 200:
            remedies = dict.fromkeys([401, 403], f"Put a valid key in {KEY}.")
            remedies |= {
                404: "Check the address and the model's name.",
                429: "Try again later: what was scored is kept.",
            }
            cause = f"answered {response.status}: {response.data.decode(errors='replace')}"
            raise self._failure(cause, remedies.get(response.status, _REMEDY))
        try:
            logprobs = list(response.json()["choices"][0]["logprobs"]["token_logprobs"])
            # One for each token of the prompt, the first of them null, and then one for the generated token.
            if len(logprobs) == len(ids) + 1:
                return -sum(map(float, logprobs[len(request.context) : -1]))
        except (ValueError, LookupError, TypeError):
            raise self._failure("returns no log-probabilities for the prompt", _REMEDY) from None
        raise self._failure(f"returns {len(logprobs)} log-probabilities where {len(ids) + 1} are due", _REMEDY)
