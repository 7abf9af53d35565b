import logging
import platform
import subprocess
import sys
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from conftest import GPT2
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import ARCHITECTURES, tiny
from transformers.activations import NewGELUActivation

import icl
from icl.engines import head, kernels, sparse
from icl.engines.checked import CheckedScorer
from icl.engines.tree import TreeScorer
from icl.engines.trie import grow
from icl.models.checkpoint import Checkpoint, Source
from icl.models.loading import load_model
from icl.models.options import RunOptions
from icl.scoring import PlainScorer, Request

ON_THE_TREE = {"gpt2", "gptj", "xglm", "opt", "llama", "qwen2", "qwen3", "gemma2", "granite", "cohere", "qwen3_moe"}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
ids = st.lists(st.integers(2, 4), min_size=1, max_size=6).map(tuple)  # few tokens, so that requests share much


@st.composite
def request_lists(draw):
    trunk = tuple(draw(st.lists(st.integers(2, 63), max_size=30)))
    return [Request(trunk + c, t) for c, t in draw(st.lists(st.tuples(ids, ids), min_size=1, max_size=10))]


def cell_like(length, seed=0):
    random = np.random.RandomState(seed)

    def some(n):
        return tuple(random.randint(2, 64, n).tolist())

    trunk = some(length - 8)
    return [Request(trunk + item, some(n)) for item in (some(5), some(3), some(4)) for n in (1, 3)]


def assert_same(found, expected, requests, tolerance=1e-4):
    assert (np.abs(np.subtract(found, expected)) / [len(r.target) for r in requests]).max() <= tolerance


@pytest.fixture(scope="module")
def gpt2():
    return tiny("gpt2")


@given(request_lists())
def test_the_tree_holds_each_beginning_once(requests):
    tree = grow(requests)
    inputs = [(r.context + r.target)[:-1] for r in requests]
    paths = [tuple(tree.token[: b + 1][tree.end[: b + 1] > b].tolist()) for b in range(len(tree.token))]
    assert paths == sorted({ids[:n] for ids in inputs for n in range(1, len(ids) + 1)})


@given(
    first=request_lists(), second=request_lists(), chunk=st.integers(1, 40), block=st.integers(1, 20), data=st.data()
)
def test_tree_equals_plain_in_any_order_and_chunk_size(gpt2, first, second, chunk, block, data):
    with patch.object(kernels, "prefers_onednn", lambda: False):
        scorer = TreeScorer(gpt2, chunk, may_skip=data.draw(st.booleans()))
    scorer.block = block
    with (
        patch.object(sparse, "ROWS", data.draw(st.integers(1, 9))),
        patch.object(head, "SLICE", data.draw(st.sampled_from([3, 4, 63, 100]))),
    ):
        for requests in (first, second, first, data.draw(st.permutations(first)), first[:1]):  # A, B, then A again
            assert_same(scorer.score(requests), PlainScorer(gpt2).score(requests), requests)


def test_plain_scoring_is_the_models_own_loss(gpt2):
    ids = torch.tensor([[5, 6, 7, 8, 9]])
    loss = gpt2(ids, labels=torch.tensor([[-100, -100, 7, 8, 9]])).loss.item()
    assert PlainScorer(gpt2).score([Request((5, 6), (7, 8, 9))]) == pytest.approx([3 * loss], abs=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_architecture_equals_plain_scoring(architecture, caplog, monkeypatch):
    model = tiny(architecture)
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        scorer = CheckedScorer(model, architecture, 512)
        for requests in (cell_like(24), cell_like(300) + cell_like(12), cell_like(512)):
            assert_same(scorer.score(requests), PlainScorer(model).score(requests), requests)
    assert (scorer.trusted == 512) == (architecture in ON_THE_TREE)
    assert [w.category for w in caught] == ([] if architecture in ON_THE_TREE else [icl.IclWarning])
    assert "deprecat" not in caplog.text.lower()


def test_the_tree_alone_would_be_wrong_past_a_sliding_window():
    model, requests = tiny("mistral"), cell_like(24)
    assert np.abs(np.subtract(TreeScorer(model).score(requests), PlainScorer(model).score(requests))).max() > 0.01
    with pytest.raises(icl.IclError, match="engine='auto'"):
        CheckedScorer(model, "mistral", 512, fall_back=False).score(requests)


def test_a_fault_of_long_prompts_is_found_though_no_setting_declares_it():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4, "factor": 4.0}
    model = tiny(
        "llama",
        max_position_embeddings=2048,
        rope_parameters=rope | {"original_max_position_embeddings": 400, "rope_theta": 1e4},
    )
    scorer = CheckedScorer(model, "llama", 2048)
    scorer.score(cell_like(200))
    requests = cell_like(450) + cell_like(100)
    with pytest.warns(icl.IclWarning, match="prompts of over 256 tokens"):
        assert_same(scorer.score(requests), PlainScorer(model).score(requests), requests)


def test_logits_exist_only_for_scored_positions_a_block_at_a_time():
    model, rows = tiny("gpt2", vocab_size=262_000), []
    requests = [Request((*range(100), i), tuple(range(20))) for i in range(5)]
    scorer = TreeScorer(model, may_skip=False)
    with model.lm_head.register_forward_hook(lambda layer, inputs, output: rows.append(output.shape[1])):
        found = scorer.score(requests)
    assert sum(rows) == 100 and max(rows) * 262_000 * 4 <= 32e6
    assert_same(found, PlainScorer(model).score(requests), requests)


@pytest.mark.parametrize("architecture", ["gptj", "gemma2", "granite", "cohere"])  # a bias, a cap and two scales
def test_slices_of_the_vocabulary_give_the_losses_of_the_whole(architecture, monkeypatch):
    monkeypatch.setattr(head, "SLICE", 10)
    model, hidden = tiny(architecture), 9 * torch.randn(4, 16, generator=torch.Generator().manual_seed(0))
    tokens = torch.arange(64)
    with torch.inference_mode():
        if model.lm_head.bias is not None:
            model.lm_head.bias.copy_(tokens / 10)
        found, expected = (way(model, hidden, tokens % 4, tokens) for way in (head.losses_by_slices, head.losses))
    assert found.tolist() == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_the_last_mlp_gets_only_scored_positions(architecture):
    model, requests, rows = tiny(architecture), cell_like(300), []
    scorer = CheckedScorer(model, architecture, 512)
    scorer.score(cell_like(300, seed=1))
    mlp = [module for name, module in model.named_modules() if name.endswith(".mlp")][-1]
    with next(mlp.children()).register_forward_hook(lambda layer, inputs, output: rows.append(output.shape[1])):
        scorer.score(requests)
    assert sum(rows) == len(set(grow(requests).asked_at))


def test_a_model_that_our_attention_does_not_suit_keeps_the_tree(gpt2, monkeypatch):
    monkeypatch.setattr(sparse.Attention, "__call__", lambda self, query, *others: query.transpose(1, 2))
    scorer, requests = CheckedScorer(gpt2, "gpt2", 512, fall_back=False), cell_like(300)
    assert_same(scorer.score(requests), PlainScorer(gpt2).score(requests), requests)


@pytest.mark.parametrize("in_trunk", [0, 30, 40])
def test_attention_equals_the_stock_one_when_heads_share_their_keys(in_trunk, monkeypatch):
    monkeypatch.setattr(sparse, "ROWS", 7)
    tree = grow([Request((*range(in_trunk + 5), item), (1, 2, 3, 4, 5)) for item in range(8)])
    node, slot = torch.arange(5, 45)[:, None], torch.arange(45)  # five nodes are in the cache
    mask = torch.where((slot <= node) & (node < torch.from_numpy(tree.end[:45])), 0.0, -torch.inf)
    generator = torch.Generator().manual_seed(0)
    query = torch.randn(1, 40, 6, 8, generator=generator).transpose(1, 2)
    key, value = torch.randn(2, 1, 2, 45, 8, generator=generator)
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)
    torch.testing.assert_close(sparse.Attention(mask, in_trunk)(query, key, value, None), expected.transpose(1, 2))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_one_layers_memory_is_reused_by_the_next():
    program = """
import resource
from icl.models.memory import keep_freed_memory
keep_freed_memory()
for layer in range(20):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    [bytearray(2**24) for tensor in range(6)]
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    first, *later = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert np.median(later) < first / 10  # pages that the system had to supply


@pytest.mark.skipif(not kernels.has_onednn(), reason="needs oneDNN")
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
@pytest.mark.parametrize(("onednn", "packed_up_to"), [(True, 10**9), (True, 0), (False, 10**9)])
def test_either_library_gives_plain_scores(architecture, onednn, packed_up_to, monkeypatch):
    monkeypatch.setattr(kernels, "prefers_onednn", lambda: onednn)
    monkeypatch.setattr(kernels, "PACKED_UP_TO", packed_up_to)
    network, requests = tiny(architecture), cell_like(200)
    assert_same(TreeScorer(network).score(requests), PlainScorer(network).score(requests), requests)


@pytest.mark.skipif(not kernels.has_onednn(), reason="needs oneDNN")
def test_the_fused_gelu_is_gpt2s_own():
    x = torch.linspace(-30, 30, 6001)[:, None]
    expected = NewGELUActivation()(x.double()).float()
    torch.testing.assert_close(
        kernels.onednn_linear(x, torch.ones(1, 1), then_gelu=True), expected, atol=1e-6, rtol=1e-6
    )


@pytest.mark.skipif(not kernels.has_onednn(), reason="needs oneDNN")
@pytest.mark.parametrize("excess", [0, 1])
def test_only_a_small_model_gets_a_packed_copy(excess, monkeypatch):
    network = tiny("gpt2")
    monkeypatch.setattr(kernels, "prefers_onednn", lambda: True)
    monkeypatch.setattr(kernels, "PACKED_UP_TO", network.num_parameters() - excess)
    with kernels.kernels_for(network)():
        assert network.transformer.h[0].mlp.c_proj.forward.keywords["weight"].is_mkldnn == (not excess)


@pytest.mark.parametrize("packed_up_to", [10**9, 0])
def test_weights_keep_their_values_their_memory_and_their_file(model, packed_up_to, monkeypatch):
    monkeypatch.setattr(kernels, "PACKED_UP_TO", packed_up_to)
    monkeypatch.setattr(kernels, "prefers_onednn", kernels.has_onednn)
    file = Path(model, "model.safetensors")
    saved, loaded = file.read_bytes(), load_model(Checkpoint(Source(model)), RunOptions(device="cpu"))
    before = [(weight.data_ptr(), weight.detach().clone()) for weight in loaded.parameters()]
    TreeScorer(loaded), TreeScorer(loaded)
    for weight, (address, values) in zip(loaded.parameters(), before, strict=True):
        assert weight.data_ptr() == address and torch.equal(weight, values)
    assert file.read_bytes() == saved


def test_with_no_demonstrations_seeds_share_their_items_scores(model, monkeypatch):
    asked, score = [], CheckedScorer.score
    monkeypatch.setattr(CheckedScorer, "score", lambda self, requests: asked.extend(requests) or score(self, requests))
    experiment = icl.Experiment(models=model, tasks="bundled-topic", variants="none", seeds=[1, 2, 3], items=[0, 1])
    scores = experiment.run()
    assert len(scores) == 3 * len(asked)
    assert scores.query("seed == 3")["nll"].tolist() == experiment.replace(seeds=3).run(fresh=True)["nll"].tolist()


def test_a_second_batch_does_not_run_the_demonstrations_again(gpt2):
    scorer, requests, lengths = TreeScorer(gpt2), cell_like(300), []
    scorer.score(requests[:4])
    with gpt2.transformer.wte.register_forward_hook(lambda layer, inputs, output: lengths.append(output.shape[1])):
        scorer.score(requests[4:])
    assert sum(lengths) < 10


def test_the_cache_is_no_larger_than_the_longest_prompt(gpt2):
    scorer = TreeScorer(gpt2)
    scorer.score([Request((2,) * 20 + (item,) * 30, (3,)) for item in range(3, 40)])
    assert {slots.shape[2] for layer in scorer._cache.layers for slots in layer.slots} == {50}


def test_a_larger_k_does_not_run_the_smaller_ones_demonstrations_again(model, monkeypatch):
    reused, reuse = [], TreeScorer._reuse
    experiment = icl.Experiment(
        models=model, tasks="bundled-topic", methods="direct", variants="gold", seeds=[1, 2], ks=[4, 8], n_eval=2
    )
    expected = experiment.run(fresh=True, engine="plain")
    experiment.run(fresh=True)  # loads and checks the model
    monkeypatch.setattr(TreeScorer, "_reuse", lambda self, trunk: reused.append(reuse(self, trunk)) or reused[-1])
    assert experiment.run(fresh=True)["nll"].tolist() == pytest.approx(expected["nll"].tolist(), abs=1e-4)
    assert [count > 32 for count in reused] == [False, True, False, True]


ON_APPLE = "MPS backend out of memory (MPS allocated: 9.00 GiB, other allocations: 1.00 MiB, max allowed: 9.32 GiB)."


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError(ON_APPLE)])
def test_running_out_of_memory_halves_the_chunk(gpt2, error):
    def small_device(layer, inputs):
        if inputs[0].shape[1] > 40:
            raise error

    scorer, requests = TreeScorer(gpt2), cell_like(300)
    with gpt2.transformer.h[1].mlp.register_forward_pre_hook(small_device):
        found = scorer.score(requests)
    assert 20 < scorer.chunk <= 40
    assert_same(found, PlainScorer(gpt2).score(requests), requests)


@pytest.mark.parametrize(("message", "raised"), [(ON_APPLE, icl.IclError), ("shape mismatch", RuntimeError)])
def test_a_model_that_never_fits_gets_advice_and_other_errors_pass(model, monkeypatch, message, raised):
    def fail(*arguments):
        raise RuntimeError(message)

    monkeypatch.setattr(TreeScorer, "_walk", fail)
    monkeypatch.setattr(PlainScorer, "nll", fail)
    with pytest.raises(raised, match="bfloat16" if raised is icl.IclError else message):
        icl.Experiment(models=model, tasks="bundled-topic", seeds=1, n_eval=1).run()


def test_the_model_is_stock_again_after_scoring(gpt2):
    TreeScorer(gpt2).score(cell_like(20))
    assert not any("forward" in vars(module) or module._forward_pre_hooks for module in gpt2.modules())
    assert gpt2.config._attn_implementation == "sdpa"


def test_a_bfloat16_checkpoint_is_scored_in_float32(save_tiny, tmp_path):
    folder = save_tiny(tmp_path / "half", dtype=torch.bfloat16)
    assert load_model(Checkpoint(Source(folder)), RunOptions(device="cpu")).dtype == torch.float32


@pytest.mark.parametrize("engine", [TreeScorer, PlainScorer])
def test_log_softmax_is_float32_in_a_half_precision_model(engine):
    losses = torch.tensor(engine(tiny("gpt2").bfloat16()).score([Request((1, 2), (t,)) for t in range(20)]))
    assert (losses != losses.bfloat16().float()).all()


def test_a_soft_capped_model_is_loaded_with_its_cap(save_tiny, tmp_path):
    model = load_model(Checkpoint(Source(save_tiny(tmp_path / "g", "gemma2"))), RunOptions(device="cpu"))
    assert model.config._attn_implementation == "eager"


def test_a_model_spread_by_a_device_map(model, tmp_path):
    from accelerate import dispatch_model

    requests, whole = cell_like(300), load_model(Checkpoint(Source(model)), RunOptions(device="cpu", device_map="auto"))
    expected = PlainScorer(whole).score(requests)
    places = {name: "cpu" for name, _ in whole.transformer.named_children() if name != "h"} | {
        "h.0": "cpu",
        "h.1": "disk",
    }
    places = {f"transformer.{name}": place for name, place in places.items()} | {"lm_head": "cpu"}
    spread = dispatch_model(whole.cpu(), places, main_device="cpu", offload_dir=tmp_path)
    assert_same(CheckedScorer(spread, "spread", 1024, fall_back=False).score(requests), expected, requests)


@pytest.mark.parametrize("name", [GPT2, "HuggingFaceTB/SmolLM2-135M"])
def test_real_models_agree_with_plain_scoring(name):
    experiment = icl.Experiment(models=name, tasks="bundled-questions", variants="gold", ks=6, seeds=100, n_eval=2)
    tree, plain = (experiment.run(fresh=True, engine=engine, device="cpu") for engine in ("tree", "plain"))
    assert ((tree["nll"] - plain["nll"]).abs() / tree["target_tokens"]).max() <= 1e-4


@needs_gpu
@pytest.mark.parametrize("architecture", sorted(ON_THE_TREE))
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.15)])
def test_a_gpu_agrees_with_the_cpu(architecture, dtype, tolerance):
    model, requests = tiny(architecture), cell_like(300)
    expected = PlainScorer(model).score(requests)
    scorer = CheckedScorer(model.to("cuda", dtype), architecture, 512, fall_back=False)
    assert_same(scorer.score(requests), expected, requests, tolerance)


@needs_gpu
def test_a_gpu_is_not_waited_for_once_for_each_option():
    scorer = TreeScorer(tiny("gpt2").cuda())
    requests = [Request((*range(50), i // 60), (i % 60, 1)) for i in range(600)]
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as waits:
            warnings.simplefilter("always")
            scorer.score(requests)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(waits) < 30
