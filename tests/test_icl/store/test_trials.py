"""Scores of a server that restarts with other weights are never mixed with the earlier ones."""

import json
import random
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pandas as pd
import pytest
from conftest import ROOT
from promises import pinned
from servers import Handler, serve

import icl
from icl.models import server as client

pytestmark = pytest.mark.filterwarnings("error::icl.IclWarning")


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(client, "RETRY", client.RETRY.new(backoff_factor=0, backoff_jitter=0))


@contextmanager
def server(port=0):
    """Its `weights` shift every loss, and its `rounding` is noise. It changes weights after `lasts` requests."""
    state = SimpleNamespace(weights=0, rounding=0, lasts=None, requests=0, window=None)
    chance = random.Random(0)

    class Completions(Handler):
        def do_GET(self):
            self.reply(200, {"data": [{"id": "m", "max_model_len": state.window}]})

        def do_POST(self):
            ids = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["prompt"]
            state.requests += 1
            if state.lasts and state.requests > state.lasts:
                state.weights = 1
            losses = [1 + token % 7 + state.weights + chance.gauss(0, state.rounding) for token in ids[1:]]
            self.reply(200, {"choices": [{"logprobs": {"token_logprobs": [None, *(-loss for loss in losses), -1]}}]})

    with serve(Completions, port) as state.address:
        yield state


def experiment_on(model, state):
    arguments = {"tasks": "bundled-sentiment", "variants": "gold", "methods": "direct", "ks": 2, "seeds": 1}
    return icl.Experiment(models=f"{model}@{state.address}", n_eval=2, **arguments)


def test_other_weights_get_scores_of_their_own(model, scored):
    with server() as state:
        experiment = experiment_on(model, state)
        first = experiment.run()
        state.weights = 0.2
        with pytest.warns(icl.IclWarning, match="other weights"):
            second = experiment.replace(n_eval=4, variants="gold,random").run()
        assert (second["nll"] % 1).tolist() == pytest.approx([0.2] * 16)
        state.weights = 0
        scored.clear()
        assert experiment.run().equals(first) and not scored


def test_rounding_is_no_change_and_the_dtype_is_no_guess(model, scored):
    with server() as state:
        state.rounding = 0.025
        first = experiment_on(model, state).run()
        assert experiment_on(model, state).run(dtype="bfloat16").equals(first) and len(scored) == len(first)
    assert set(first["dtype"]) == {"unknown"}


def test_a_restart_during_a_run_stores_nothing_from_the_new_weights(model, store):
    with server() as state, pytest.raises(icl.IclError, match="other weights than when the run began"):
        state.lasts = 8  # the trial, a cell and its trial, and half of the next cell
        experiment_on(model, state).replace(seeds=[1, 2]).run()
    [stored] = store.rglob("*.parquet")
    assert set(pd.read_parquet(stored)["seed"]) == {1}


def test_the_last_scores_open_without_the_server_and_no_others(model):
    with server() as state:
        experiment = experiment_on(model, state).replace(ks=32)
        experiment.replace(variants="random").run()
        state.weights, state.window = 1, 200
        with pytest.warns(icl.IclWarning):
            last = experiment.run()
    with pytest.warns(icl.IclWarning) as notes:
        assert experiment.run().equals(last)
    assert "does not answer, so these are the scores that were last stored" in str(notes[0].message)
    with pytest.raises(icl.IclError, match="does not answer"):
        experiment.replace(variants="gold,random").run()


@pytest.fixture
def released(store, tmp_path):
    """A served cell that release 7edd11b stored, with no trial."""
    shutil.copytree(ROOT / "tests/stores/7edd11b", store)
    return pinned.stored_runs(tmp_path)["a served model"]


@pytest.mark.parametrize("weights", [0, 0.5])
def test_scores_without_a_trial_are_used_only_if_the_server_still_gives_them(released, scored, weights):
    with server(pinned.PORT) as state:
        state.weights = weights
        scores = released.replace(variants="gold,random").run()
        assert set(scores["nll"] % 1) == {weights} and len(scored) == (8 if weights else 4)
        state.requests = 0
        released.run()
        assert state.requests == 1  # they are checked once


def test_scores_without_a_trial_open_without_the_server_but_are_not_vouched_for(released):
    class Stopped(Handler):
        def do_GET(self):
            self.reply(503)

    with serve(Stopped, pinned.PORT), pytest.warns(icl.IclWarning, match="does not answer"):
        assert set(released.run()["nll"] % 1) == {0}
    with server(pinned.PORT) as state:
        state.weights = 0.5
        assert set(released.run()["nll"] % 1) == {0.5}
