"""Models that cannot give a score are refused, and those of unusual shapes are scored."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModel, AutoModelForImageTextToText, AutoTokenizer, PreTrainedTokenizerFast

import icl
from icl.engines.local import load_scorer
from icl.experiment import Plan
from icl.models import architecture
from icl.models.checkpoint import Checkpoint
from icl.models.names import Source
from icl.models.options import RunOptions
from icl_tools.estimate import cost

SMALL = icl.Experiment(tasks="bundled-sentiment", variants="gold", methods="direct", ks=2, seeds=1, n_eval=2)
SMALL = SMALL.replace(separators="space")  # so that a label is one token
SIZE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


def dry_run(experiment):
    return cost([Plan([experiment], RunOptions(), download_weights=False)])


@pytest.fixture
def assert_refused(model, scored):
    def check(folder, message):
        for attempt in (dry_run, icl.run):
            with pytest.raises(icl.IclError, match=message) as caught:
                attempt(SMALL.replace(models=[model, folder]))
            assert len(str(caught.value).splitlines()) == 2 and not scored

    return check


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        *((kind, {}, "masked model") for kind in ("bert", "roberta", "distilbert", "xlm", "bert-generation")),
        ("llama", {"is_causal": False}, "masked model"),
        ("gemma3_text", {"use_bidirectional_attention": True}, "masked model"),
        ("t5", {}, "encoder-decoder"),
        ("bart", {}, "encoder-decoder"),
        ("vit", {}, "does not predict text"),
    ],
)
def test_a_model_that_is_not_causal_is_refused_from_its_configuration(assert_refused, tmp_path, kind, changes, message):
    AutoConfig.for_model(kind, **changes).save_pretrained(tmp_path / "m")
    assert_refused(tmp_path / "m", f"{message}.*\nGive a causal")


def test_a_model_that_sees_ahead_is_refused_whatever_its_configuration_says(save_tiny, tmp_path, store, monkeypatch):
    folder = save_tiny(tmp_path / "m", "llama")
    attend = torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr("torch.nn.functional.scaled_dot_product_attention", lambda q, k, v, **mask: attend(q, k, v))
    with pytest.raises(icl.IclError, match="masked model"):
        SMALL.replace(models=folder).run()
    assert not list(store.rglob("*.parquet"))


@pytest.mark.filterwarnings("error::icl.IclWarning")
def test_an_inexact_first_call_of_tanh_does_not_pass_for_seeing_ahead(model, monkeypatch):
    calls, tanh = [], torch.tanh

    def inexact_at_first(x):
        is_raced = not calls and x.numel() > 1
        calls.append(x.numel())
        return tanh(x) + is_raced

    monkeypatch.setattr(torch, "tanh", inexact_at_first)
    scorer = load_scorer(Checkpoint(Source(model)), RunOptions(device="cpu"))
    assert max(calls) > 1 and scorer.trusted > 0


def test_an_encoder_that_was_made_a_decoder_is_scored(tokenizer, tmp_path):
    config = AutoConfig.for_model("bert", is_decoder=True, vocab_size=len(tokenizer), **SIZE)
    architecture.auto_class(config, "m").from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert SMALL.replace(models=tmp_path).run(engine="plain")["nll"].between(5, 20).all()


def test_a_tokenizer_larger_than_the_embeddings_is_refused_with_both_sizes(assert_refused, save_tiny, tmp_path):
    assert_refused(save_tiny(tmp_path / "m", vocab_size=1000), "50,257 ids.*1,000 embeddings")


@pytest.mark.parametrize("special", [True, False])
def test_only_a_special_token_that_no_prompt_holds_may_lack_an_embedding(assert_refused, model, tmp_path, special):
    folder = shutil.copytree(model, tmp_path / "m")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<image>"], special_tokens=special)
    tokenizer.save_pretrained(folder)
    if special:
        assert dry_run(SMALL.replace(models=folder)).tokens > 0
        (folder / "chat_template.jinja").write_text("{% for m in messages %}<image>{{ m.content }}{% endfor %}")
    assert_refused(folder, "50,258 ids.*50,257 embeddings")


@pytest.mark.filterwarnings("error::icl.IclWarning")
def test_a_multimodal_model_is_estimated_and_scored_by_its_text_part(tokenizer, tmp_path):
    text = SIZE | {"model_type": "mistral", "vocab_size": len(tokenizer), "num_key_value_heads": 1, "head_dim": 8}
    text |= {"max_position_embeddings": 300, "sliding_window": None, "initializer_range": 0.3}
    vision = SIZE | {"model_type": "pixtral", "head_dim": 8, "image_size": 28, "patch_size": 14}
    torch.manual_seed(0)
    config = AutoConfig.for_model("mistral3", text_config=text, vision_config=vision, tie_word_embeddings=True)
    network = AutoModelForImageTextToText.from_config(config).eval()
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)

    experiment = SMALL.replace(models=tmp_path)
    assert dry_run(experiment).seconds > 0 and Checkpoint(Source(str(tmp_path))).tokenizer.window == 300
    assert architecture.text_parameters(network) == AutoModel.from_config(config.text_config).num_parameters()
    ids = torch.tensor(experiment.prompts()["ids"][0])
    own = -network(input_ids=ids[None]).logits[0, -2].log_softmax(-1)[ids[-1]].item()
    assert experiment.run(engine="tree")["nll"][0] == pytest.approx(own, abs=1e-4)


def test_a_byte_level_tokenizer_that_declares_llamas_class_keeps_its_spaces(save_tiny, tmp_path, monkeypatch):
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: i for i, letter in enumerate(letters)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    folder = Path(save_tiny(tmp_path / "m", "llama"))
    PreTrainedTokenizerFast(tokenizer_object=core).save_pretrained(folder)
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "LlamaTokenizerFast"}))
    # As in transformers 5.17, which lacks this look at the file.
    monkeypatch.setattr(PreTrainedTokenizerFast, "_tokenizer_json_has_byte_level", lambda *a, **k: False, raising=False)
    text = "a fine film\n"
    assert AutoTokenizer.from_pretrained(folder).encode(text) != core.encode(text).ids
    assert list(Checkpoint(Source(str(folder))).tokenizer.encode(text)) == core.encode(text).ids
