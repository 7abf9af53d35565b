"""`icl store`."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import GPT2, ROOT

import icl
from icl.store.published import published

SMALL = icl.Experiment(tasks="bundled-sentiment", variants="gold", methods="direct", ks=2, seeds=[1, 2], n_eval=2)
SERVED = f"{GPT2}@http://127.0.0.1:28471/v1"


@pytest.fixture
def released(store):
    """Scores of GPT-2, of the same behind a server, and of a chat model."""
    return shutil.copytree(ROOT / "tests/stores/7edd11b", store)


def models_in(store):
    return {pd.read_parquet(file)["model"][0] for file in store.glob("v1/*/*.parquet")}


def test_it_says_where_the_store_is_and_what_each_model_has(cli, store, model, stand_in):
    assert cli("store")[:2] == (0, f"Scores are stored in {store}, which holds none yet.\n") and not store.exists()
    stand_in(lambda request: float(request.target[-1]))
    SMALL.replace(models=model).run()
    SMALL.replace(models=f"{model}/", n_eval=4).run()  # more files, but no more cells
    size = sum(file.stat().st_size for file in store.rglob("*.parquet"))
    where, line = cli("store")[1].splitlines()
    assert str(store) in where and line.split() == ["2", "cells", f"{size / 1000:.1f}kB", f"{model},", f"{model}/"]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (GPT2, GPT2),
        (f"{GPT2}@{published().manifest['models'][GPT2]['revision'][:7]}", GPT2),
        (f"{GPT2}@http://127.0.0.1:28471", SERVED),
    ],
)
def test_it_removes_one_model_under_any_spelling(cli, released, typed, stored):
    before = models_in(released)
    status, out, _ = cli("store", "--remove", typed)
    assert status == 0 and stored in out and models_in(released) == before - {stored} != before


def test_a_name_from_the_paper_and_a_folder_that_is_gone(cli, store, model, stand_in, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_in(lambda request: float(request.target[-1]))
    for name, seed in {"gpt2-large": 1, "./run": 2}.items():
        shutil.copytree(model, name)
        with pytest.warns(icl.IclWarning) if name == "gpt2-large" else monkeypatch.context():
            SMALL.replace(models=name, seeds=seed).run()
        shutil.rmtree(name)
    assert cli("store", "--remove", "openai-community/gpt2-large")[0] == 0 and models_in(store) == {"./run"}
    assert cli("store", "--remove", tmp_path / "run")[0] == 0 and not list(Path(store, "v1").iterdir())


def test_it_never_removes_a_foreign_file(cli, released):
    own = next(file for file in released.glob("v1/*/*") if pd.read_parquet(file)["model"][0] == GPT2)
    export, damaged, note = (own.with_name(name) for name in ("1-0123abcd.parquet", "2-0123abcd.parquet", "notes.txt"))
    pd.read_parquet(own).to_parquet(export)
    damaged.write_bytes(b"PAR1")
    note.write_text("mine")
    (released / "v1/backup").mkdir()
    copies = [Path(shutil.copy(own, to)) for to in (own.with_name("copy.parquet"), released / "v1/backup")]
    assert cli("store", "--remove", GPT2)[0] == 0
    assert not own.exists() and all(file.exists() for file in [export, damaged, note, *copies])


@pytest.mark.parametrize("typed", ["openai-community/gpt", "", "*", "a@"])
def test_an_unknown_name_is_refused_with_the_nearest(cli, released, typed):
    before = list(released.rglob("*"))
    status, _, error = cli("store", "--remove", typed)
    assert status == 2 and "Unknown stored model" in error and GPT2 in error and list(released.rglob("*")) == before
