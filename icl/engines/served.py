"""Scoring through a server's /v1/completions, which must echo the log-probabilities of the prompt's own tokens."""

import json
import os
from collections.abc import Sequence
from multiprocessing.pool import ThreadPool

import urllib3

from icl.common.errors import IclError
from icl.models.names import KEY, Server
from icl.scoring import Request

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
STAND_IN = -1000  # no model gives a log-probability so low, but servers write -9999 for one that they lack
_REMEDY = "It must take token ids with echo=true and logprobs=1, as vLLM and SGLang do."


class ServedScorer:
    def __init__(self, server: Server) -> None:
        self._server, self._key = server, os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise IclError(f"{KEY} holds a character that cannot be sent. Set it to the key alone.")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        self._http = urllib3.PoolManager(maxsize=CONCURRENCY, headers=headers, timeout=TIMEOUT, retries=RETRY)

    def score(self, requests: Sequence[Request]) -> list[float]:
        with ThreadPool(CONCURRENCY) as pool:  # nothing waits for its threads, so Ctrl-C ends a stalled run at once
            return list(pool.imap(self._nll, requests))

    def _failure(self, cause: str, remedy: str) -> IclError:
        cause = cause.replace(self._key, "…") if self._key else cause  # a server may repeat the key in its complaint
        return IclError(f"The server at {self._server.url} {' '.join(cause.split())[:200]}.\n{remedy}")

    def _ask(self, ids: list[int]) -> urllib3.BaseHTTPResponse:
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
        return response

    def _nll(self, request: Request) -> float:
        ids = [*request.context, *request.target]
        response = self._ask(ids)
        try:
            # One for each token of the prompt, the first of them null, and then one for the generated token.
            logprobs = list(response.json()["choices"][0]["logprobs"]["token_logprobs"])
            of_prompt = [float(logprob) for logprob in logprobs[1:-1] if logprob is not None]
            of_target = [float(logprob) for logprob in logprobs[len(request.context) : -1]]
        except (ValueError, LookupError, TypeError):
            raise self._failure("returns no log-probabilities for the prompt", _REMEDY) from None
        if len(logprobs) != len(ids) + 1:
            raise self._failure(f"returns {len(logprobs)} log-probabilities where {len(ids) + 1} are due", _REMEDY)
        if not any(of_prompt):
            raise self._failure("returns log-probabilities that are all 0", _REMEDY)
        for logprob in of_prompt:
            if not STAND_IN < logprob < 0.001:
                raise self._failure(f"returns {logprob:g}, which stands in for a log-probability", _REMEDY)
        return -sum(of_target)
