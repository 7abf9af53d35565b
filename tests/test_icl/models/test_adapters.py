"""An adapter is scored as peft computes it, and is never ignored."""

import json
import shutil
from pathlib import Path

import peft
import pytest
import torch
from conftest import python
from safetensors.torch import load_file, save_file
from tiny_models import tiny
from transformers import AutoModelForCausalLM

import icl
from icl.engines import kernels
from icl.engines.head import give_float32

SMALL = icl.Experiment(tasks="bundled-sentiment", variants="gold", ks=2, seeds=1, n_eval=2)
pytestmark = pytest.mark.filterwarnings("error::icl.IclWarning", "ignore::UserWarning:peft")


def save_adapter(base, folder, seed=0, kind=peft.LoraConfig, **settings):
    """Returns the unmerged model. A new adapter changes nothing, so its weights are drawn at random."""
    torch.manual_seed(seed)
    network = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(base), kind(task_type="CAUSAL_LM", **settings))
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.requires_grad:
                parameter.add_(0.2 * torch.randn_like(parameter))
    network.save_pretrained(folder)
    return network.eval()


def distance_from(network, experiment, scores):
    """In nats a token, from the definition."""
    gaps = []
    for row, nll in zip(experiment.prompts().itertuples(), scores["nll"], strict=True):
        ids, n = torch.tensor(row.ids), row.target_tokens
        with torch.no_grad():
            logits = network(input_ids=ids[None]).logits[0, -n - 1 : -1]
        gaps.append(abs(torch.nn.functional.cross_entropy(logits, ids[-n:]).item() - nll / n))
    return max(gaps)


def change(folder, **settings):
    file = Path(folder, "adapter_config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


@pytest.mark.end_to_end
@pytest.mark.parametrize("onednn", [False, True])
@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("gpt2", {"target_modules": "all-linear", "lora_dropout": 0.5}),
        ("gpt2", {"target_modules": ["wte", "c_fc", "lm_head"]}),  # the first and the last share their weights
        ("llama", {"target_modules": "all-linear", "use_dora": True, "modules_to_save": ["lm_head"]}),
        ("llama", {"kind": peft.IA3Config}),
    ],
)
def test_its_losses_equal_the_definition(save_tiny, tmp_path, monkeypatch, architecture, settings, onednn):
    if onednn and not kernels.has_onednn():
        pytest.skip("needs oneDNN")
    monkeypatch.setattr(kernels, "prefers_onednn", lambda: onednn)
    network = save_adapter(save_tiny(tmp_path / "base", architecture), tmp_path / "adapter", **settings)
    experiment = SMALL.replace(models=tmp_path / "adapter")
    scores = experiment.run(engine="tree")
    assert distance_from(network, experiment, scores) < 1e-4
    with network.disable_adapter():
        assert distance_from(network, experiment, scores) > 0.01


def test_beside_its_base_it_is_applied_once_and_shares_its_scores(model, tmp_path, scored):
    beside = shutil.copytree(model, tmp_path / "beside")
    network = save_adapter(model, beside)
    save_adapter(model, tmp_path / "alone")
    experiment = SMALL.replace(models=beside)
    scores = experiment.run()
    assert distance_from(network, experiment, scores) < 1e-4
    assert experiment.replace(models=tmp_path / "alone").run()["nll"].equals(scores["nll"])
    assert len(scored) == len(scores)


def test_base_and_adapter_are_both_in_the_key(save_tiny, tmp_path):
    base, folder = save_tiny(tmp_path / "base"), tmp_path / "adapter"
    seen = [SMALL.replace(models=base).run()["nll"][0]]
    for step in (
        lambda: save_adapter(base, folder),
        lambda: save_adapter(base, folder, seed=1),
        lambda: change(folder, lora_alpha=32),
        lambda: save_tiny(base, seed=1),
    ):
        step()
        seen.append(SMALL.replace(models=folder).run()["nll"][0])
    assert len(set(seen)) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base_model_name_or_path": None}, "does not name its base"),
        ({"base_model_name_or_path": "m@http://127.0.0.1:9"}, "does not name its base"),
        ({"base_model_name_or_path": "adapter"}, "holds an adapter too"),
        ({"base_model_name_or_path": "."}, "base of the adapter.*no config.json"),
        ({"peft_type": "PROMPT_TUNING", "num_virtual_tokens": 4}, "PROMPT_TUNING adapter.*not supported"),
        ({"alora_invocation_tokens": [1]}, "not supported"),
        ({"task_type": "SEQ_CLS"}, "trained for SEQ_CLS"),
        ({"target_modules": ["c_attn", "c_fc"]}, "only one of the two has.*c_fc"),
        ({"layers_to_transform": [0]}, r"only one of the two has.*h\.1"),
        ({"r": 2}, "Cannot apply the adapter"),
    ],
)
def test_one_that_cannot_be_applied_whole_is_refused(model, tmp_path, store, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    save_adapter(model, "adapter")
    change("adapter", **settings)
    with pytest.raises(icl.IclError, match=message):
        SMALL.replace(models="adapter").run()
    assert not list(store.rglob("*.parquet"))


def test_the_weights_beside_it_are_checked_too(model, tmp_path):
    folder = shutil.copytree(model, tmp_path / "m")
    save_adapter(model, folder)
    weights = load_file(folder / "model.safetensors")
    del weights["transformer.ln_f.bias"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(icl.IclError, match=r"lacks weights such as transformer\.ln_f\.bias"):
        SMALL.replace(models=folder).run()


RAY_SCRIPT = """
import shutil, sys, icl
from icl.engines.cluster import Cluster
start = Cluster.score_batches

def elsewhere(self, batches):  # as on another machine: the workers can see neither folder
    for folder in sys.argv[1:]:
        shutil.move(folder, folder + "-moved")
    return start(self, batches)

Cluster.score_batches = elsewhere
experiment = icl.Experiment(models=sys.argv[1], tasks="bundled-sentiment", variants="gold", ks=2, seeds=1, n_eval=2)
print(experiment.run(ray="local", device="cpu")["nll"].tolist())
"""


@pytest.mark.end_to_end
def test_rays_workers_get_the_base_and_the_adapter(save_tiny, tmp_path):
    pytest.importorskip("ray")
    base, folder = save_tiny(tmp_path / "base"), tmp_path / "adapter"
    save_adapter(base, folder)
    here = SMALL.replace(models=folder).run()["nll"].tolist()
    settings = {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}', "RAY_worker_niceness": 0, "HF_ASSETS_CACHE": tmp_path / "w"}
    there = python("-P", "-c", RAY_SCRIPT, folder, base, ICL_CACHE=tmp_path / "other", **settings)
    assert json.loads(there.splitlines()[-1]) == pytest.approx(here, abs=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")  # peft remarks on the tied embeddings
def test_an_adapted_output_layer_gives_float32_too():
    lora = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["lm_head"], init_lora_weights=False)
    adapted = peft.get_peft_model(tiny("llama").to(torch.bfloat16), lora)
    give_float32(adapted)
    logits = adapted(torch.tensor([[1, 2, 3]])).logits
    assert logits.dtype == torch.float32 and not logits.equal(logits.bfloat16().float())
