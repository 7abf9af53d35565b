"""Models of the Hub: revisions, gates, and the cache. The Hub is a stand-in on loopback."""

import hashlib
import json
from pathlib import Path

import pandas as pd
import peft
import pytest
from conftest import GPT2
from servers import against, hub, serve
from transformers import AutoModelForCausalLM

import icl
from icl.models import names
from icl.models.checkpoint import Checkpoint, sha256
from icl.store.published import published

ARGUMENTS = {"tasks": "bundled-sentiment", "variants": "gold", "methods": "direct", "ks": 2, "seeds": 1, "n_eval": 2}
SCRIPT = f"""
from huggingface_hub import constants, snapshot_download
from pathlib import Path
experiment, found = icl.Experiment(**{ARGUMENTS}), {{}}
settings = ["config.json", "tokenizer.json", "tokenizer_config.json"]

# Cached as an earlier release left them: no chat template and no adapter. And `main` has moved on since `old`.
for repo in ("some/chat", "some/adapted"):
    snapshot_download(repo, allow_patterns=settings)
old = Path(snapshot_download("some/moved", revision="old", allow_patterns=settings))
(old.parents[1] / "refs/main").write_text(old.name)

for model in MODELS:
    try:
        scores = experiment.replace(models=model, templates="chat" if "chat" in model else "minimal").run()
        found[model] = [scores["model"][0], scores["nll"].tolist(), scores.attrs["revisions"][model]]
    except icl.IclError as error:
        found[model] = str(error)
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def folders(save_tiny, tmp_path_factory):
    return [Path(save_tiny(tmp_path_factory.mktemp("revision"), seed=seed)) for seed in (1, 2)]


def commit(repo, revision):
    return hashlib.sha1(repr((repo, revision)).encode()).hexdigest()


@pytest.mark.end_to_end
def test_revisions_gates_and_what_an_older_cache_lacks(folders, tmp_path):
    old, new = ({file.name: file.read_bytes() for file in folder.iterdir()} for folder in folders)
    repos = {(repo, "main"): new for repo in ("some/model", "some/moved", "gated/model")}
    repos |= {(repo, "old"): old for repo in ("some/model", "some/moved")}
    repos["some/chat", "main"] = new | {"chat_template.jinja": b"{% for m in messages %}{{ m.content }}:{% endfor %}"}
    settings = peft.LoraConfig(init_lora_weights=False, fan_in_fan_out=True)
    adapted = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(folders[1]), settings)
    adapted.save_pretrained(tmp_path / "adapter")
    adapter = {file.name: file.read_bytes() for file in (tmp_path / "adapter").iterdir()}
    for repo, files, base in [("some/adapted", new, "gone/model"), ("some/adapter", {}, "some/model")]:
        named = json.loads(adapter["adapter_config.json"]) | {"base_model_name_or_path": base}
        repos[repo, "main"] = files | adapter | {"adapter_config.json": json.dumps(named).encode()}
    pinned = f"some/model@{commit('some/model', 'old')}"
    models = [*dict.fromkeys(repo for repo, _ in repos), "some/model@old", pinned, "some/model@v9"]
    with serve(hub(repos, [])) as address:
        found = against(address, tmp_path / "home", SCRIPT.replace("MODELS", str(models)))

    old, new = (icl.Experiment(models=folder, **ARGUMENTS).run(fresh=True)["nll"].tolist() for folder in folders)
    for model, nll in {"some/model": new, "some/model@old": old, pinned: old, "some/moved": old}.items():
        used = commit(model.partition("@")[0], "old" if nll is old else "main")
        assert found[model] == [model, pytest.approx(nll, abs=1e-4), used]
    assert "no revision 'v9'" in found["some/model@v9"]
    assert f"licence at {address}/gated/model" in found["gated/model"] and "hf auth login" in found["gated/model"]
    assert len(found["some/chat"][1]) == 4
    with_adapter = icl.Experiment(models=tmp_path / "adapter", **ARGUMENTS).run()["nll"].tolist()
    for model in ("some/adapted", "some/adapter"):
        assert found[model] == [model, pytest.approx(with_adapter, abs=1e-4), commit(model, "main")]
    assert with_adapter != pytest.approx(new, abs=1e-3)


@pytest.mark.parametrize("length", [40, 7])
def test_the_published_commit_finds_the_published_scores_with_no_model(monkeypatch, length):
    monkeypatch.delattr(Checkpoint, "home")
    pinned = f"{GPT2}@{published().manifest['models'][GPT2]['revision'][:length]}"
    experiment = icl.Experiment(tasks="glue-rte", variants="gold", methods="direct")
    pd.testing.assert_frame_equal(experiment.replace(models=pinned).run(), experiment.run().assign(model=pinned))
    assert f"{GPT2}@{experiment.run().attrs['revisions'][GPT2]}".startswith(pinned)
    assert published().name_of(f"{GPT2}@{'0' * length}") not in published().manifest["models"]


def test_what_a_name_with_an_at_sign_means(tmp_path):
    (folder := tmp_path / "run@500").mkdir()
    assert names.source(str(folder)) == names.Source(str(folder))
    assert names.source("gpt-j@main") == names.Source("EleutherAI/gpt-j-6b", "newline", "main", is_on_hub=True)
    assert names.hub_id("gpt2-large@v1") == "openai-community/gpt2-large@v1"
    served = names.source("some/model@refs/pr/1@http://127.0.0.1:9/v1")
    assert (served.repo, served.revision, served.server.model) == ("some/model", "refs/pr/1", "some/model")
    for name, message in {"some/model@": "ID@REVISION", f"{tmp_path}@v1": "Leave out @v1", "metaicl@v1": "Hub"}.items():
        with pytest.raises(icl.IclError, match=message):
            icl.Experiment(models=name)


@pytest.mark.parametrize("shared", [False, True])
def test_weights_in_the_hubs_cache_are_not_hashed_again(tmp_path, monkeypatch, shared):
    from huggingface_hub.utils import _shared_blobs

    digest = hashlib.sha256(b"weights").hexdigest()
    blob, file = (tmp_path / "models--some--model" / path for path in (f"blobs/{digest}", "snapshots/0/model.bin"))
    for path in (blob, file):
        path.parent.mkdir(parents=True)
    blob.write_bytes(b"weights")
    file.symlink_to(f"../../blobs/{digest}")
    if shared:  # huggingface_hub 2.8 moves a blob to a store for all models, under another hash
        _shared_blobs.publish_blob_to_shared_store(
            blob_path=str(blob), xet_hash="f" * 64, cache_dir=tmp_path, expected_size=7
        )
    assert blob.is_symlink() == shared
    monkeypatch.delattr(hashlib, "file_digest")
    assert sha256(file) == digest
