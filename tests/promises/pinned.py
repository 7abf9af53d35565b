"""Runs whose keys and tokens are pinned. They use public names alone, so that any release can run them."""

import hashlib
import json
from contextlib import contextmanager
from dataclasses import replace

from servers import Handler, serve

import icl

GPT2, CHAT = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
PORT = 28471  # a server's address is part of its key
SERVED = f"{GPT2}@http://127.0.0.1:{PORT}/v1"
VARIANTS = [
    *("none", "gold", "random", "random-authors", "shuffled", "flipped", "true-distribution", "permuted", "ood"),
    *("repeated-input", "english-words", "english-words-gold", "constant-label", "labels-only", "no-labels"),
    *("correct-0", "correct-50", "correct-100"),
]
MOOD = {"name": "mood", "instruction": "Judge each.", "input": "Review: {input}", "words": {"positive": "good"}}


def shouted(demos, rng):
    return [replace(demos[i], input=demos[i].input.upper()) for i in rng.permutation(len(demos))]


def parcels(folder, repeats):
    lines = [f"Parcel {row} came {['late', 'early'][row % 2]}.{' So it was.' * repeats},{row % 2}" for row in range(40)]
    (path := folder / f"parcels-{repeats}.csv").write_text("\n".join(["text,label", *lines]))
    return path


def stored_runs(folder):
    """One cell of each kind that has a rule of its own in the key. `folder` receives a user's files."""
    one = icl.Experiment(tasks="bundled-sentiment", variants="gold", methods="direct", ks=2, seeds=100, n_eval=2)
    return {
        "a built-in variant": one.replace(variants="correct-50"),
        "a manual template": one.replace(templates="manual", protocol="authors"),
        "a short file": one.replace(tasks=parcels(folder, 0)),
        "a long file": one.replace(tasks=parcels(folder, 70), ks=1),
        "an own variant": one.replace(variants=shouted),
        "an own template": one.replace(templates=MOOD),
        "chat": one.replace(models=CHAT, templates="chat"),
        "a served model": one.replace(models=SERVED),
        "a full server": one.replace(models=SERVED, tasks=parcels(folder, 39), ks=20),
        "a server's spare tokens": one.replace(models=SERVED, tasks=parcels(folder, 11), ks=20),
    }


class Completions(Handler):
    """Gives each token a log-probability that follows from its id."""

    def do_POST(self):
        ids = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["prompt"]
        logprobs = [None, *(-1 - token % 7 for token in ids[1:]), -1]
        self.reply(200, {"choices": [{"logprobs": {"token_logprobs": logprobs}}]})


@contextmanager
def server():
    with serve(Completions, PORT):
        yield


def token_digests(experiment):
    """For each variant, a digest of the ids of all its prompts, and of which ones are scored and right."""
    digests = {}
    for variant, rows in experiment.prompts().groupby("variant", sort=False):
        content = rows[["task", "method", "item", "is_gold", "target_tokens", "ids"]].to_json(orient="values")
        digests[variant] = hashlib.sha256(content.encode()).hexdigest()[:12]
    return digests


def prompt_runs(protocol):
    """At k = 64 the window is full, and superglue-cb has examples that are cut."""
    bundled = icl.Experiment(tasks="bundled", variants=VARIANTS, ks=[3, 64], seeds=13, n_eval=2, protocol=protocol)
    real = bundled.replace(ks=16, corpus="bundled", variants=["none", "gold", "random", "english-words"])
    return {
        "minimal": bundled,
        "newlines": bundled.replace(separators="newline", ks=3),
        "manual": bundled.replace(templates="manual", ks=3),
        "chat": bundled.replace(models=CHAT, templates="chat", methods="direct", ks=3),
        "real minimal": real.replace(tasks=["superglue-cb", "medical_questions_pairs", "ai2_arc"]),
        "real manual": real.replace(tasks=["ablation", "financial_phrasebank", "codah"], templates="manual", ks=2),
    }
