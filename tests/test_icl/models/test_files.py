"""A name stands for one model, all of whose files are used and are in its key."""

import io
import json
import shutil
from pathlib import Path

import pytest
import sentencepiece
import torch
from conftest import GPT2
from safetensors.torch import load_file, save_file
from tiny_models import tiny

import icl
from icl import tasks
from icl.models.checkpoint import Checkpoint
from icl.models.names import Source, source
from icl.store.published import published

SMALL = icl.Experiment(tasks="bundled-sentiment", variants="gold", methods="direct", ks=2, seeds=1, n_eval=2)
PUBLISHED = icl.Experiment(tasks="glue-rte", variants="gold", methods="direct", seeds=100, n_eval=1)


@pytest.mark.parametrize("name", ["gpt2-large", "openai-community/gpt2-large", "HuggingFaceTB/SmolLM2-360M"])
def test_a_folder_with_a_published_name_is_that_model_throughout(save_tiny, data, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    folder = save_tiny(tmp_path / name, "llama" if "gpt2" in name else "gpt2")
    own = PUBLISHED.replace(models=folder).run(fresh=True)
    for given in (name, Path(f"./{name}")):
        with pytest.warns(icl.IclWarning, match="is a folder here"):
            scores = PUBLISHED.replace(models=given).run()
        assert scores.drop(columns="model").equals(own.drop(columns="model")) and not scores.attrs["revisions"]
    assert published().name_of(name) not in published().manifest["models"]


def test_other_folders_leave_the_papers_names_alone(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gpt2-large").mkdir()  # as --out would make it
    shutil.copytree(model, "openai-community/gpt2-large")
    assert not source("gpt2-large").is_folder and not source("metaicl").is_folder
    assert published().name_of("gpt2-large") in published().manifest["models"]


@pytest.mark.filterwarnings("error::icl.IclWarning")
def test_a_copy_of_the_published_model_keeps_its_published_scores(tmp_path, monkeypatch, scored):
    files = Checkpoint(Source(GPT2)).files
    monkeypatch.chdir(tmp_path)
    Path(GPT2).mkdir(parents=True)
    for file in files:
        Path(GPT2, file.name).symlink_to(file)
    assert len(PUBLISHED.run()) == 2 and not scored


@pytest.mark.parametrize(
    ("file", "idle", "active"),
    [
        ("added_tokens.json", {"<|endoftext|>": 50256}, [{" neg": 50257}, {" pos": 50257}]),
        ("special_tokens_map.json", {"eos_token": "<|endoftext|>"}, [{"eos_token": "!"}, {"eos_token": "."}]),
    ],
)
def test_a_file_beside_the_tokenizer_is_in_the_key_if_it_changes_it(save_tiny, tmp_path, scored, file, idle, active):
    experiment = SMALL.replace(models=save_tiny(tmp_path / "m", vocab_size=50260))
    size = len(experiment.run())
    for content, runs in [(idle, 1), (active[0], 2), (active[1], 3), (active[0], 3)]:
        (tmp_path / "m" / file).write_text(json.dumps(content))
        experiment.run()
        assert len(scored) == runs * size


def with_extra(model, folder, key):
    weights = load_file(Path(shutil.copytree(model, folder), "model.safetensors"))
    if not key.startswith(("transformer.", "lm_head.")):  # as GPT-2's own files name them
        weights = {name.removeprefix("transformer."): value for name, value in weights.items()}
    save_file(weights | {key: torch.ones(1)}, folder / "model.safetensors")
    return SMALL.replace(models=folder)


@pytest.mark.parametrize(
    "key",
    [
        "transformer.h.0.mlp.c_fc.weight_scale",
        "h.1.attn.c_proj.SCB",
        "transformer.h.0.attn.q_norm.weight",
        "transformer.h.2.ln_1.weight",
        "transformer.wte.scales",
        "lm_head.bias",
    ],
)
def test_a_weight_that_loading_would_drop_is_named(model, tmp_path, store, key):
    with pytest.raises(icl.IclError, match=f"does not use, such as .*{key}"):
        with_extra(model, tmp_path / "m", key).run()
    assert not list(store.rglob("*.parquet"))


def test_scores_stored_without_a_quantised_models_scales_are_not_found(model, tmp_path, stand_in, monkeypatch):
    experiment = with_extra(model, tmp_path / "m", "transformer.h.0.mlp.c_fc.weight_scale")
    config = json.loads((tmp_path / "m/config.json").read_text()) | {"quantization_config": {"quant_method": "new"}}
    (tmp_path / "m/config.json").write_text(json.dumps(config))
    with monkeypatch.context() as as_the_release:  # which gave this model the key of any other, and scored it
        as_the_release.setattr("transformers.quantizers.auto.AUTO_QUANTIZER_MAPPING", {"new": None})
        stand_in(lambda request: float(request.target[-1]))
        stored = experiment.run()
    stand_in(lambda request: request.target[-1] + 0.5)
    assert experiment.run()["nll"].equals(stored["nll"] + 0.5)


@pytest.mark.parametrize(
    "key",
    [
        "h.0.attn.masked_bias",
        "transformer.h.0.attn.bias",
        "transformer.h.0.attn.rotary_emb.inv_freq",
        "transformer.vision_tower.layers.0.weight",
        "v_head.summary.weight",
    ],
)
def test_harmless_extras_still_load(model, tmp_path, key):
    assert with_extra(model, tmp_path / "m", key).run()["nll"].equals(SMALL.replace(models=model).run()["nll"])


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gemma2", "qwen2"])
@pytest.mark.parametrize("settings", [None, "{}"])
def test_a_folder_with_no_tokenizer_says_so(tmp_path, architecture, settings):
    tiny(architecture).save_pretrained(tmp_path / "m")
    if settings:
        (tmp_path / "m/tokenizer_config.json").write_text(settings)
    with pytest.raises(icl.IclError, match="has no tokenizer"):
        SMALL.replace(models=tmp_path / "m").run()


def test_a_sentencepiece_file_alone_is_a_tokenizer(tmp_path):
    texts = [example.input for example in tasks.load("bundled-sentiment").train]
    settings = {"model_type": "bpe", "vocab_size": 400, "byte_fallback": True, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=(file := io.BytesIO()), **settings
    )
    tiny("llama", vocab_size=400).save_pretrained(folder := tmp_path / "m")
    (folder / "tokenizer.model").write_bytes(file.getvalue())
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}')
    own = sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())
    assert list(Checkpoint(Source(str(folder))).tokenizer.encode(texts[0])) == own.encode(texts[0])
    assert SMALL.replace(models=folder).run()["nll"].gt(0).all()
