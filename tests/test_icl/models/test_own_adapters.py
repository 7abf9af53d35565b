"""The adapters that come with the book."""

import json
from pathlib import Path

import pandas as pd
import pytest

import icl
from icl.models.checkpoint import Checkpoint
from icl.models.names import ADAPTERS, source
from icl.store.published import published

BASE = "HuggingFaceTB/SmolLM2-135M"
SMALL = icl.Experiment(tasks="bundled-sentiment", variants="gold", methods="direct", ks=2, seeds=1, n_eval=2)
pytestmark = [pytest.mark.parametrize("name", ADAPTERS), pytest.mark.filterwarnings("error::icl.IclWarning")]


def test_it_is_small_and_pinned_to_the_published_base_and_its_loss_fell(name):
    assert sum(file.stat().st_size for file in ADAPTERS[name].iterdir()) < 6e6
    settings = json.loads((ADAPTERS[name] / "adapter_config.json").read_text())
    assert settings["base_model_name_or_path"] == BASE
    assert settings["revision"] == published().manifest["models"][BASE]["revision"]
    losses = pd.read_csv(ADAPTERS[name] / "losses.csv")["loss"]
    assert losses.tail(340).mean() < 0.9 * losses.head(340).mean()  # ten rounds of every task and method


@pytest.mark.end_to_end
def test_its_name_scores_the_base_with_the_adapter(name):
    scores = SMALL.replace(models=[name, BASE]).run().groupby("model")["nll"].apply(list)
    assert scores[name] == pytest.approx(SMALL.replace(models=ADAPTERS[name]).run(fresh=True)["nll"].tolist())
    assert scores[name] != pytest.approx(scores[BASE], abs=0.05)
    assert Checkpoint(source(name)).base.source.repo == BASE


def test_a_folder_takes_its_name_only_if_it_holds_a_model(name, save_tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name).mkdir()  # as --out would make it
    assert source(name).repo == str(ADAPTERS[name]) and published().name_of(name) == name
    save_tiny(name)
    assert source(name).repo == name and published().name_of(name) == str(Path(name).resolve())


def test_it_has_no_revisions(name):
    with pytest.raises(icl.IclError, match="Leave out @main"):
        source(f"{name}@main")
