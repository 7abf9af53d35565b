"""A loopback server that wraps a real model, and misbehaves on request."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest
import torch
from servers import Handler, closed_address, serve

import icl
from icl.experiment import Plan
from icl.models import server as client
from icl.models.checkpoint import Checkpoint
from icl.models.loading import load_model
from icl.models.names import Server, Source
from icl.models.options import RunOptions
from icl.tasks import Task
from icl_tools.estimate import cost

MODEL, KEY = "distilbert/distilgpt2", "secret-key-123"
SMALL = icl.Experiment(models=MODEL, tasks="bundled-questions", variants="gold", ks=1, seeds=1, n_eval=2)


@pytest.fixture(scope="module")
def network(model):
    return load_model(Checkpoint(Source(model)), RunOptions(device="cpu"))


@pytest.fixture(scope="module")
def real_network():
    return load_model(Checkpoint(Source(MODEL)), RunOptions(device="cpu"))


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setenv("ICL_API_KEY", KEY)
    monkeypatch.setattr(client, "RETRY", client.RETRY.new(backoff_factor=0, backoff_jitter=0))


@contextmanager
def server(network, behaviour=lambda n: "vllm"):
    """Yields an experiment on the server, and a log of (time, body, requests in flight)."""
    log, lock, busy = [], threading.Lock(), set()

    class Completions(Handler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            busy.add(self)
            log.append(entry := (time.monotonic(), body, len(busy)))
            how = behaviour(next(i for i, logged in enumerate(log) if logged is entry))
            with lock, torch.inference_mode():
                ids = torch.tensor([body["prompt"]])
                logprobs = network(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0].tolist()
            busy.discard(self)
            assert self.path == "/v1/completions" and self.headers["Authorization"] == f"Bearer {KEY}"
            whole = {"token_logprobs": [None, *logprobs, -1.0]}
            answers = {
                "vllm": whole,
                "sglang": whole | {"text_offset": [-1] * (len(logprobs) + 2)},
                "generated only": {"token_logprobs": [-1.0]},
                "llama.cpp": {"content": [{"token": "a", "logprob": -1.0}]},
                "too few": {"token_logprobs": [*logprobs, -1.0]},
                "nulls": {"token_logprobs": [None] * (len(logprobs) + 2)},
                "none": None,
                "zeros": {"token_logprobs": [None] + [0.0] * (len(logprobs) + 1)},
                "stand-in": {"token_logprobs": [None, *logprobs[:-1], -9999.0, -1.0]},
                "logits": {"token_logprobs": [None, *(p + 20 for p in logprobs), -1.0]},
            }
            if how in answers:
                self.reply(200, {"choices": [{"logprobs": answers[how]}]})
            elif how == "half":
                self.reply(200, b'{"choi', {"Content-Length": 999})
            elif how == "html":
                self.reply(200, b"<html>")
            elif how == "slow":
                time.sleep(0.5)
            elif how in ("trickle", "trickled headers"):
                with suppress(OSError):
                    self.wfile.write(b"HTTP/1.0 200 OK\r\n" + (b"\r\n" if how == "trickle" else b"Slow:"))
                    for _ in range(600):
                        self.wfile.write(b" ")
                        time.sleep(0.05)
            elif how != "drop":
                wait = {"Retry-After": 0.7} if how == 429 else {"Location": "/elsewhere"}
                self.reply(how, {"error": f"prompt must be one string, said the holder of {KEY}"}, wait)

    with serve(Completions) as address:
        yield SMALL.replace(models=f"{MODEL}@{address}/v1"), log


@pytest.mark.end_to_end
def test_served_scores_equal_local_ones_through_faults(real_network, store):
    faults = {2: 429, 4: 500, 5: "drop", 7: "half", 9: 503}
    with server(real_network, lambda n: faults.get(n, ["vllm", "sglang"][n % 2])) as (experiment, log):
        scores = experiment.run()
    for engine in ("plain", "tree"):
        local = SMALL.run(fresh=True, engine=engine)
        assert ((scores["nll"] - local["nll"]).abs() / scores["target_tokens"]).max() <= 1e-4
    assert len(log) == 3 + len(scores) + len(faults)  # a trial first, and one after each batch
    assert 1 < max(busy for _, _, busy in log) <= client.CONCURRENCY
    first, again = (when for when, body, _ in log if body == log[2][1])
    assert again - first >= 0.7  # Retry-After
    assert log[0][1] | {"prompt": 0} == {
        "model": MODEL,
        "prompt": 0,
        "echo": True,
        "logprobs": 1,
        "max_tokens": 1,
        "temperature": 0,
    }
    assert (
        not any(KEY.encode() in file.read_bytes() for file in store.rglob("*.parquet")) and KEY not in scores.to_csv()
    )


@pytest.mark.parametrize(
    ("how", "message"),
    [
        *((how, "no log-probabilities") for how in ("llama.cpp", "nulls", "none", "html")),
        ("generated only", "returns 1 log-probabilities"),
        ("too few", r"returns \d+ log-probabilities where \d+"),
        ("zeros", "all 0"),
        ("stand-in", "-9999, which stands in"),
        ("logits", "stands in"),
        (400, "must be one string"),
        (401, "ICL_API_KEY"),
        (404, "model's name"),
        (307, "answered 307"),
    ],
)
def test_a_server_that_cannot_score_is_refused_before_any_work(network, store, how, message):
    with server(network, lambda n: how) as (experiment, log), pytest.raises(icl.IclError, match=message) as caught:
        Plan([experiment], RunOptions())  # which is all that a dry run does with a server
    assert len(log) == 1 and KEY not in str(caught.value) and not list(store.rglob("*.parquet"))


@pytest.mark.parametrize("how", ["zeros", "stand-in"])
def test_stand_ins_that_come_after_the_trial_are_never_stored(network, store, how):
    with server(network, lambda n: how if n == 3 else "vllm") as (experiment, _), pytest.raises(icl.IclError):
        experiment.run()
    assert not list(store.rglob("*.parquet"))


@contextmanager
def counting_server(window=1024, stall=None, listed=None):
    """Yields its address and the prompts' lengths. It has no model, and refuses long prompts as SGLang does."""
    lengths = []

    class Completions(Handler):
        def do_GET(self):
            self.reply(200 if listed and self.path == "/v1/models" else 404, {"data": listed})

        def do_POST(self):
            ids = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["prompt"]
            lengths.append(len(ids))
            if stall and len(lengths) > 1:
                stall.wait(60)
            elif len(ids) >= window - 1 - 5:
                self.reply(400, {"error": "Input length exceeds the maximum allowed length"})
            else:
                self.reply(200, {"choices": [{"logprobs": {"token_logprobs": [None, *(-1 - i / 9e3 for i in ids)]}}]})

    with serve(Completions) as address:
        yield address, lengths


@pytest.mark.filterwarnings("ignore::icl.IclWarning")
def test_a_full_window_leaves_sglang_its_seven_tokens(model):
    rows = (icl.Example("long " * 2000, "a", ("a", "b")),)
    with counting_server() as (address, lengths):
        SMALL.replace(models=f"{model}@{address}", tasks=Task("t", "multi-choice", rows, rows), methods="direct").run()
    assert max(lengths) == 1024 - 7


@pytest.mark.parametrize("shape", ["alone", "among others", "an adapter", "under another name"])
def test_the_window_is_the_servers_own(model, shape):
    other, own = {"id": "other", "max_model_len": 900}, {"id": model, "max_model_len": 200}
    listed = {
        "alone": [own],
        "among others": [other, own],
        "an adapter": [other, own | {"id": "base"}, {"id": model, "parent": "base", "max_model_len": None}],
        "under another name": [own | {"id": "other"}],
    }
    with counting_server(200, listed=listed[shape]) as (address, lengths):
        experiment = SMALL.replace(models=f"{model}@{address}", tasks="bundled-topic", methods="direct", ks=32)
        with pytest.warns(icl.IclWarning):
            assert 0 < experiment.run()["k_kept"].max() < 32
        assert 150 < experiment.prompts()["ids"].map(len).max() == max(lengths) <= 200 - 7


def test_a_smaller_window_that_is_not_listed_is_named(model):
    with counting_server(200) as (address, _), pytest.raises(icl.IclError, match="window is smaller"):
        SMALL.replace(models=f"{model}@{address}", ks=32).run()


@pytest.mark.filterwarnings("ignore::icl.IclWarning")
@pytest.mark.parametrize("protocol", ["revised", "authors"])
def test_another_window_gives_new_keys_only_to_cells_whose_tokens_change(model, protocol):
    listed = [{"id": model}]
    with counting_server(listed=listed) as (address, _):
        experiment = SMALL.replace(models=f"{model}@{address}", tasks="bundled-topic", protocol=protocol, ks=[2, 32])

        def cells(window):
            listed[0]["max_model_len"] = window
            return [(job.keys, job.prompts.build(range(64))[1]) for job in Plan([experiment], RunOptions()).jobs]

        changes = {(a[0] != b[0], a[1] != b[1]) for a, b in zip(cells(1024), cells(300), strict=True)}
    assert changes == {(True, True), (False, False)}


@pytest.mark.filterwarnings("ignore::icl.IclWarning")
def test_a_dry_run_counts_the_tokens_that_are_sent(model):
    with counting_server() as (address, lengths):
        made = Plan([SMALL.replace(models=f"{model}@{address}", ks=16, n_eval=4)], RunOptions())
        estimate = cost([made])
        made.run()
    assert estimate.tokens == sum(length for length in lengths if length != lengths[0]) > 5000  # less the trials
    assert "server" in str(estimate) and "this machine" not in str(estimate)


@pytest.mark.end_to_end
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_does_not_wait_for_a_stalled_server():
    script = """
import atexit, signal, sys, threading, time
from icl.scoring import Request
from icl.models.names import Server, Source
from icl.models.server import ServedCheckpoint
from icl.engines.served import ServedScorer
signal.signal(signal.SIGINT, signal.default_int_handler)
# The system may hand a signal to any thread. Here it is never the main one, whose wait it would cut short.
threading.Thread(target=time.sleep, args=[60], daemon=True).start()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
atexit.register(signal.pthread_sigmask, signal.SIG_UNBLOCK, [signal.SIGINT])
served = ServedCheckpoint(Source("m", server=Server(sys.argv[1] + "/completions", "m")))
ServedScorer(served).score([Request((1,), (2,))] * 50)
"""
    with counting_server(stall=(stall := threading.Event())) as (address, lengths):
        process = subprocess.Popen([sys.executable, "-c", script, address], stderr=subprocess.DEVNULL)
        try:
            while len(lengths) <= client.CONCURRENCY:
                assert process.poll() is None
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=15) == -signal.SIGINT
        finally:
            process.kill()
            stall.set()


@pytest.mark.parametrize("how", [500, 503, "drop", "slow", "trickle", "trickled headers"])
def test_retries_and_waits_are_bounded(network, monkeypatch, how):
    monkeypatch.setattr(client, "LIMIT", 0.25)
    with server(network, lambda n: how) as (experiment, log), pytest.raises(icl.IclError, match="server at") as caught:
        experiment.run()
    assert len(log) == 7 and log[-1][0] - log[0][0] < 20 and "echo" not in str(caught.value)


@pytest.mark.parametrize(("header", "seconds"), [("0.5", 0.5), ("2", 2), ("1e9", 120), ("nan", 0), ("soon", 0)])
def test_any_retry_after_gives_a_wait(header, seconds):
    assert client.RETRY.parse_retry_after(header) == seconds


@pytest.mark.parametrize(
    ("address", "allowed", "is_sent"),
    [
        *((f"http://{host}:8000", "", True) for host in ("127.0.0.1", "127.0.0.2", "localhost", "[::1]")),
        ("https://gpu.example", "", True),
        *((f"http://{host}", "", False) for host in ("gpu.example", "192.0.2.1", "127.0.0.1.example", "[2001:db8::1]")),
        ("http://GPU.example:8000", "other.example, gpu.example", True),
        ("http://gpu.example", "other.example", False),
    ],
)
def test_the_key_never_leaves_the_machine_unencrypted_unless_allowed(monkeypatch, address, allowed, is_sent):
    """Only the address is looked at: making a client opens no connection."""
    monkeypatch.setenv("ICL_HTTP_HOSTS", allowed)
    server = Server(f"{address}/v1/completions", "m")
    assert client.may_send_key(server.url) == is_sent
    if not is_sent:
        with pytest.raises(icl.IclError, match=r"unencrypted.*\n.*ICL_HTTP_HOSTS"):
            client.Client(server)
        monkeypatch.delenv("ICL_API_KEY")
    client.Client(server)


def test_a_server_that_is_not_there():
    with pytest.raises(icl.IclError, match="does not answer"):
        SMALL.replace(models=f"{MODEL}@{closed_address()}/v1").run()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("http://127.0.0.1:9/v1", "needs a tokenizer"),
        ("m@http://127.0.0.1:9/v1/chat/completions", "chat endpoint"),
        (f"m@http://me:{KEY}@127.0.0.1:9/v1", "ICL_API_KEY"),
        (f"m@http://127.0.0.1:9/v1?key={KEY}", "ICL_API_KEY"),
    ],
)
def test_a_mistaken_address(name, message):
    with pytest.raises(icl.IclError, match=message) as caught:
        icl.Experiment(models=name)
    assert KEY not in str(caught.value)
